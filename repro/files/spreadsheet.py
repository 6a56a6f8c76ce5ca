"""Keeps a spreadsheet from running a cell's text as a formula, in a way that can be undone."""

import re

# Text that only looks guarded is guarded again, so that removing one apostrophe always gives the original.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+\-@＝＋－＠])")


def guarded(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
