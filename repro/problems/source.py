"""Where a user's problems come from, and how they are to be read."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from repro.core.settings import AnyCase

AnswerFormat = Literal[
    "plain", "latex", "boxed", "after-hashes", "label", "index0", "index1", "text", "first"
]

HUB_PREFIX = "hf://datasets/"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_NAME = re.compile(r".*\.[a-z]{2,7}", re.IGNORECASE)

SETTINGS = {
    "layout": "layout",
    "columns": "columns",
    "answer_format": "answer_format",
    "shuffle": "shuffle",
    "problems_name": "name",
    "config": "config",
    "split": "split",
    "problems_revision": "revision",
}
"""The settings that stand beside `problems`, each with the field of a source that it sets."""


def _mapping(columns: Any) -> Any:
    if isinstance(columns, Mapping):
        return {field: "+".join(map(str, _listed(column))) for field, column in columns.items()}
    if not isinstance(columns, str):
        return columns
    pairs = [pair.partition("=") for pair in columns.split(",") if pair.strip()]
    if not all(column.strip() for _, _, column in pairs):
        raise ValueError("write FIELD=COLUMN,FIELD=COLUMN, such as question=Prompt,answer=Gold")
    return {field.strip().lower(): column for field, _, column in pairs}


class ProblemSource(BaseModel):
    """What is left as None is inferred."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: Annotated[str, BeforeValidator(str)]
    """A file, a data set's folder, its OWNER/NAME on the hub, or one of its files there after `HUB_PREFIX`."""
    name: str | None = None
    """The data set's key."""
    layout: Annotated[str | None, AnyCase] = None
    columns: Annotated[dict[str, str], BeforeValidator(_mapping)] = {}
    """For a field of a problem, the column that holds it."""
    answer_format: Annotated[AnswerFormat | None, AnyCase] = None
    shuffle: bool | None = None
    """Whether each question's options are shuffled."""
    config: str | None = None
    split: str | None = None
    revision: str | None = None
    """These three are as the `datasets` library takes them."""

    @property
    def in_repository(self) -> bool:
        return Path(self.source).is_dir() or self._on_hub(Path())

    def _on_hub(self, folder: Path) -> bool:
        """A mistyped path such as data/set.jsonl is not looked for there."""
        named = _HUB_NAME.fullmatch(self.source) and not _FILE_NAME.fullmatch(self.source)
        return self.source.startswith(HUB_PREFIX) or bool(named and not (folder / self.source).exists())

    def anchored(self, folder: Path) -> ProblemSource:
        """With a relative path starting from `folder`."""
        return self if self._on_hub(folder) else self.model_copy(update={"source": str(folder / self.source)})


def spread_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Moves the settings beside `problems` into its sources. Each has one value, or one for each source."""
    sources = [
        dict(s) if isinstance(s, Mapping) else {"source": s} for s in _listed(given.get("problems") or [])
    ]
    for setting, field in SETTINGS.items():
        if given.get(setting) is None:
            continue
        values, option = _listed(given[setting]), f"--{setting.replace('_', '-')}"
        if not sources:
            raise ValueError(f"{option} is for your own problems. Name them with --problems")
        if len(values) not in (1, len(sources)):
            raise ValueError(f"give {option} once, or once for each --problems, in the same order")
        for source, value in zip(sources, values * len(sources), strict=False):
            source |= {} if value == "" else {field: value}
    return {key: value for key, value in given.items() if key not in SETTINGS} | {"problems": sources}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
