"""The one kind of error that users are meant to see."""

from repro.core.redaction import redact


class ReproError(Exception):
    """Bad input or a missing prerequisite. The message names the cause and the remedy; the command exits 2."""

    def __str__(self) -> str:
        return redact(super().__str__())
