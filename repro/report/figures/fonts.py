"""Lets a name in any script be drawn: in an installed font that has its letters, or else in Latin letters."""

import unicodedata
from functools import cache

from anyascii import anyascii
from matplotlib.font_manager import FontProperties, fontManager, get_font

USUAL = "DejaVu Sans"
"""It comes with matplotlib, and covers Latin, Greek and Cyrillic among others."""


def families_for(text: str) -> list[str]:
    return list(dict.fromkeys([USUAL, *filter(None, map(_family_with, sorted(set(text))))]))


def drawable(text: str) -> str:
    return "".join(letter if _family_with(letter) else anyascii(letter) for letter in text)


@cache
def _family_with(letter: str) -> str | None:
    if ord(letter) in _letters(USUAL):
        return USUAL
    if (
        unicodedata.category(letter)[0] not in "LMNP"
    ):  # an emoji's font holds pictures, which a PDF can't take
        return None
    # matplotlib warns of a family without a regular face, and its last resort has only a box for each script.
    regular = {font.name for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400)}
    families = sorted(
        family for family in regular if not family.lstrip(".").replace(" ", "").startswith("LastResort")
    )
    return next((family for family in families if ord(letter) in _letters(family)), None)


@cache
def _letters(family: str) -> frozenset[int]:
    file = fontManager.findfont(FontProperties(family=[family]))
    return frozenset(get_font(file).get_charmap())
