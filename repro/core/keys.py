"""Reading a key from the environment."""

import os
import re

from repro.core.errors import ReproError


def read_key(variable: str) -> str:
    """Empty if it is not set. Space and line ends around it, as from a Windows file, are dropped."""
    key = os.environ.get(variable, "").strip()
    if stray := re.search(r"[^!-~]", key):  # an HTTP library would quote the key in its error
        raise ReproError(f"{variable} holds the character {stray[0]!a}, which no key has. Set it again.")
    return key
