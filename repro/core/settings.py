"""TOML settings files, checked against a record."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from repro.core.errors import ReproError

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def read_settings[Record: BaseModel](path: Path, record: type[Record], **given: Any) -> Record:
    """Top-level keys may be in any letter case. `given` holds the fields that are not in the file."""
    try:
        found = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ReproError(f"{path} can't be read as TOML in UTF-8: {error}") from error
    return checked(record, {key.lower(): value for key, value in found.items()} | given, str(path))


def checked[Record: BaseModel](record: type[Record], fields: dict[str, Any], where: str) -> Record:
    try:
        return record.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            known = ", ".join(record.model_fields)
            raise ReproError(f"{where}: there is no setting '{field}'. Choose from: {known}.") from error
        cause = first["msg"].removeprefix("Value error, ")
        raise ReproError(f"{where}: {field + ': ' if field else ''}{cause}.") from error
