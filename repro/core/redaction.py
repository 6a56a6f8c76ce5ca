"""Keeps keys out of whatever is stored or shown.

Text passes `redact` where it leaves the process, which is the store and stderr. A server's complaint passes
`excerpt` first, because a key that has been cut short can no longer be recognised.
"""

import json
import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, TextIO
from urllib.parse import quote, unquote

MARK = "[key]"
KEY_VARIABLE = re.compile(
    r"(API_?KEY|(ACCESS|ADMIN|SECRET)_KEY|TOKEN|SECRET|PASSWORD)$|^REPRO_ENDPOINT_KEY", re.IGNORECASE
)
FRAGMENT = 12
"""So many characters in a row give a key away. Fewer could be a common prefix, such as `sk-proj-`."""

_HEADER = r"(?i:bearer(?:\s|%20|\+)+|x-goog-api-key\W{1,6})"
_IN_COMPLAINTS = re.compile(
    rf"({_HEADER})(?!token\b|auth)[\w%+/=.~-]+|(://)[^\s/@]+(?=@)|(?<![\w-])[\w-]+\*{{3,}}[\w-]+"
)
"""Whatever stands in a key's header, the login of a URL, and a key's two ends around asterisks."""


def redact(text: str) -> str:
    """The text without any key of the environment, be it whole, cut short or escaped.

    A placeholder such as `EMPTY` could be part of a reply, so it is removed only from an echoed header.
    """
    spans = sorted(span for key in _keys() for span in _places(key, text))
    pieces: list[str] = []
    end = 0
    for start, stop in spans:
        if not pieces or start > end:
            pieces += [text[end:start], MARK]
        end = max(end, stop)
    return "".join([*pieces, text[end:]])


def redact_all(value: Any) -> Any:
    """A JSON value with every text in it redacted."""
    if isinstance(value, dict):
        return {redact_all(name): redact_all(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def excerpt(complaint: str | bytes, length: int = 400) -> str:
    """A server's or a library's complaint as one short line. It is no reply, so it loses doubtful words too."""
    text = redact(complaint.decode(errors="replace") if isinstance(complaint, bytes) else complaint)
    text = _IN_COMPLAINTS.sub(lambda found: (found[1] or found[2] or "") + MARK, text[: 20 * length])
    for key in _keys():
        if len(key) >= 4:
            text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", MARK, text)
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:length].rstrip(".")


def holds_key(url: str) -> bool:
    """Whether a URL gives a key away. Any long value of a variable that is named like a key counts."""
    plain = unquote(url)
    named = (value.strip() for name, value in os.environ.items() if "KEY" in name.upper())
    return redact(plain) != plain or any(
        len(key) >= 20 and "://" not in key and key in plain for key in named
    )


class RedactedStream:
    """Stands in for stderr, so that tracebacks and other libraries' logs are redacted too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _keys() -> set[str]:
    values = [os.environ[name] for name in os.environ if _names_key(name)]
    # OpenAI's SDK sends these headers, and a gateway's key may be among them.
    headers = os.environ.get("OPENAI_CUSTOM_HEADERS", "")
    values += re.findall(r"(?im)^[^:\n]*(?:auth|key|token)[^:\n]*: *(?:bearer )?(.*)", headers)
    return {value.strip() for value in values} - {""}


@cache
def _names_key(variable: str) -> bool:
    return bool(KEY_VARIABLE.search(variable))


def _places(key: str, text: str) -> Iterator[tuple[int, int]]:
    whole, fragments = _signs(key)
    yield from (found.span(1) for found in whole.finditer(text))
    for fragment in fragments:
        start = -1
        while (start := text.find(fragment, start + 1)) >= 0:
            yield start, start + FRAGMENT


@lru_cache(64)
def _signs(key: str) -> tuple[re.Pattern[str], frozenset[str]]:
    """A pattern for the whole key under any escaping, and the fragments that give it away."""
    whole = "".join(map(_escapes, key))
    if _ordinary(key):
        return re.compile(rf"(?:Bearer |[Xx]-[Gg]oog-[Aa]pi-[Kk]ey\W{{1,6}})({whole})(?!\w)"), frozenset()
    forms = {key, quote(key, safe="", errors="replace"), json.dumps(key)[1:-1].replace("/", r"\/")}
    fragments = {form[at : at + FRAGMENT] for form in forms for at in range(len(form) - FRAGMENT + 1)}
    return re.compile(f"({whole})"), frozenset(part for part in fragments if not _ordinary(part))


def _escapes(character: str) -> str:
    """A character as JSON, a URL or HTML may spell it, once or twice over."""
    if character.isalnum():
        return character
    code = ord(character)
    return (
        rf"(?i:\\{{1,4}}u{code:04x}|%(?:25)?{code:02x}|&#x?0*(?:{code}|{code:x});|&[a-z]{{2,4}};"
        rf"|\\{{0,4}}{re.escape(character)})"
    )


def _ordinary(text: str) -> bool:
    """Whether a model could write this by itself: it is short, a word or two, a number or a run like `abcdef`."""
    in_order = sum(abs(ord(first) - ord(second)) <= 1 for first, second in pairwise(text))
    words = re.fullmatch(r".{,7}|[a-zA-Z_ -]{,11}|[A-Za-z][a-z]{,14}|[A-Z]{,15}|[\d.]{,19}", text)
    return bool(words) or in_order >= 0.8 * (len(text) - 1)
