"""A profile: which models meet which problems, under which settings."""

from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.resources import ROOT
from repro.core.settings import AnyCase, checked, read_settings
from repro.problems.source import ProblemSource, spread_settings
from repro.protocol.prompts import Rating, Wording, wording
from repro.protocol.recordings import all_recordings

FOLDER = ROOT / "paper_targets" / "profiles"
PAPER_BUDGETS = (0, 1024, 8192)
PAPER_MAX_TOKENS = 40_000
PAPER_TRIALS, PAPER_RATINGS = 4, 8


class RatingPrompt(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    text: str = Field(min_length=1)
    labels: tuple[Annotated[str, BeforeValidator(str), Field(min_length=1, max_length=100)], ...] | None = (
        Field(None, min_length=5, max_length=5)
    )
    """From level 1 to level 5. None keeps the paper's."""

    @field_validator("labels")
    @classmethod
    def _told_apart(cls, labels: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for one, other in permutations(labels or (), 2):
            if other.startswith(one):
                raise ValueError(f"'{other}' begins with '{one}', so a reply can't tell them apart")
        return labels


class Profile(BaseModel):
    """The defaults are the paper's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    description: str = ""
    models: tuple[Annotated[str, BeforeValidator(str)], ...] = ()
    """Keys in `paper_targets/models/`, Hugging Face repositories, folders, `openai:NAME` or `gemini:NAME`."""
    engine: Annotated[Literal["embedded", "vllm"] | None, AnyCase] = None
    """What runs open weights. None takes vLLM on a machine with an NVIDIA GPU, else the embedded engine."""
    endpoints: dict[str, str] = {}
    """Base URLs by model. A model that the kit doesn't know is then reached through Chat Completions."""
    substitutes: dict[str, str] = {}
    """For a model of the paper's, the model to run in its place."""
    revisions: dict[str, str] = {}
    """By model: a commit, branch or tag of open weights, or the snapshot that an API must serve."""
    data: Annotated[str, BeforeValidator(str)] = "upstream"
    """`upstream`, `mini`, or a folder of the data sets' files."""
    problems: tuple[ProblemSource, ...] = ()
    """The user's own problems, which replace the data sets."""
    datasets: tuple[Annotated[str, AnyCase], ...] = Field(tuple(DATASETS), min_length=1)
    share: float = Field(1.0, gt=0, le=1)
    """The part of each data set to take."""
    per_dataset: int | None = Field(None, ge=1)
    """Most problems to take from each data set."""
    budgets: tuple[Annotated[int, Field(ge=0)], ...] = Field(PAPER_BUDGETS, min_length=1, max_length=16)
    max_tokens: int = Field(PAPER_MAX_TOKENS, ge=16)
    trials: int = Field(PAPER_TRIALS, ge=1, le=256)
    ratings: int = Field(PAPER_RATINGS, ge=1, le=64)
    cues: tuple[str, ...] | None = Field(None, min_length=5, max_length=5)
    """Five sentences, from very easy to very hard, in place of the paper's."""
    rating_prompts: dict[
        Literal["difficulty", "confidence", "difficulty_after"],
        dict[Literal["word", "numeric"], RatingPrompt],
    ] = {}
    """By probe and scale, in place of the paper's."""
    system_prompt: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = Field(None, ge=0)
    """These three hold at every budget. None takes the paper's values, and a `top_k` of 0 sets no limit."""
    seed: int = 0
    demonstration: bool = False
    """The run shows the pipeline, and gets no verdicts."""
    rehearsal: bool = False
    """API models are played by stand-in servers on this machine."""
    recording: Annotated[str | None, AnyCase] = None
    """A key in `paper_targets/recordings/`. Nothing is drawn then, and `data` may name a clone of its source."""
    finetune: dict[str, Any] = {}
    """Changes to Appendix C's recipe."""

    _spread = model_validator(mode="before")(spread_settings)

    @field_validator("budgets", "datasets", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @field_validator("models", mode="before")
    @classmethod
    def _one(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | Path) else given

    @field_validator("cues", mode="before")
    @classmethod
    def _lines(cls, given: Any) -> Any:
        """A path names a file with one cue a line."""
        if not isinstance(given, Path):
            return given
        try:
            return [line.strip() for line in given.read_text("utf-8-sig").splitlines() if line.strip()]
        except (OSError, UnicodeDecodeError) as error:
            raise ValueError(f"{given} can't be read as UTF-8 text: {error}") from error

    @field_validator("budgets")
    @classmethod
    def _ascending(cls, budgets: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(budgets)))

    @field_validator("datasets")
    @classmethod
    def _known(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(keys) - set(DATASETS):
            raise ValueError(f"there is no data set '{min(unknown)}'; choose from {', '.join(DATASETS)}")
        return tuple(key for key in DATASETS if key in keys)

    @property
    def default_folder(self) -> Path:
        return Path("runs") / self.name

    @property
    def billed(self) -> bool:
        """Whether its API models cost real money."""
        return not self.rehearsal

    @model_validator(mode="after")
    def _draws_nothing(self) -> Profile:
        if self.recording is None:
            return self
        if self.recording not in all_recordings():
            raise ValueError(
                f"there is no recording '{self.recording}'; choose from {', '.join(all_recordings())}"
            )
        if changed := self.model_dump(
            exclude_defaults=True, exclude={"name", "description", "recording", "data"}
        ):
            raise ValueError(
                f"this profile's samples are recorded, so '{min(changed)}' can't be set. Leave it out"
            )
        return self

    @property
    def data_folder(self) -> Path | None:
        """`data` as a path, unless it was left as it is by default."""
        return None if self.data == "upstream" else Path(self.data)

    @property
    def paper_protocol(self) -> bool:
        return (self.trials, self.ratings, self.wording()) == (PAPER_TRIALS, PAPER_RATINGS, wording())

    def wording(self) -> Wording:
        paper = wording()
        ratings = {probe: dict(scales) for probe, scales in paper.ratings.items()}
        for probe, scales in self.rating_prompts.items():
            for scale, own in scales.items():
                ratings[probe][scale] = Rating(
                    text=own.text, labels=own.labels or ratings[probe][scale].labels
                )
        changes = {"cues": self.cues or paper.cues, "ratings": ratings, "system": self.system_prompt or None}
        return paper.model_copy(update=changes)


def profile_names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.toml"))


def load_profile(name: str | None, /, **changes: Any) -> Profile:
    """A bundled profile, or the user's own TOML file, with the changes that are not None.

    With no name it is `smoke`, or `own` if the changes name models.
    """
    name = name or ("own" if changes.get("models") else "smoke")
    if name.lower() in profile_names():
        profile = read_settings(FOLDER / f"{name.lower()}.toml", Profile, name=name.lower())
    elif Path(name).is_file():
        profile = _anchored(read_settings(Path(name), Profile, name=Path(name).stem), Path(name).parent)
    else:
        raise ReproError(
            f"There is no profile '{name}'. Name a TOML file, or one of: {', '.join(profile_names())}."
        )
    changes = {field: value for field, value in changes.items() if value is not None}
    if "datasets" in changes and changes.get("problems", profile.problems):
        raise ReproError(
            "--datasets chooses among the paper's data sets, which --problems replaces. Give one of them."
        )
    return checked(Profile, profile.model_dump() | changes, "The settings given")


def _anchored(profile: Profile, folder: Path) -> Profile:
    """Paths in a profile file start from the file's folder."""
    named = profile.data.lower() in ("upstream", "mini")
    paths = {
        "models": tuple(f"{folder}/{m}" if Path(f"{folder}/{m}").is_dir() else m for m in profile.models),
        "data": profile.data.lower() if named else str(folder / profile.data),
        "problems": tuple(source.anchored(folder) for source in profile.problems),
        "finetune": {k: str(folder / str(v)) if k == "solutions" else v for k, v in profile.finetune.items()},
    }
    return profile.model_copy(update=paths)
