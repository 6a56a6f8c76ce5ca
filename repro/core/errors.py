"""The one kind of error that users are meant to see."""


class ReproError(Exception):
    """Bad input or a missing prerequisite. The message names the cause and the remedy; the command exits 2."""
