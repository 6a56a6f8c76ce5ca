"""Tells when two texts are one program, so that it is judged once."""

import ast
import hashlib
import re
from contextlib import suppress

from repro.grading.code.parts import SOURCE_NAME

SEES_ITS_TEXT = re.compile(r"lineno|trace|inspect|frame|warn|monitoring|__code__|coding[:=]")
"""Such a program can tell where its lines are, or is read in an encoding that one of its comments names."""


def identity(program: str) -> bytes:
    """The same for programs that differ only in comments and layout."""
    form = f"text {program}"
    if not SEES_ITS_TEXT.search(program):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            form = ast.dump(ast.parse(program, SOURCE_NAME))
    return hashlib.sha256(form.encode(errors="replace")).digest()
