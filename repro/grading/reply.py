"""The parts of a reply that graders look at. Every scan here is linear in the reply's length."""

import re
from typing import NamedTuple

from repro.grading.words import ALTERNATIVE, CONCLUSION, CORRECTION, NEGATION

MAX_ANSWER = 400
"""Characters read as one answer. This also bounds the work for each place that may hold one."""
MAX_PLACES = 50
"""How many boxes or statements are tried, from the end of a reply."""

ANSWER_IS = (
    r"[Aa](?<!\w.)(?i:nswer(?<!this answer)(?<!wrong answer)(?<!incorrect answer)"
    r"(?: (?:to|for) [^.?:\n]{1,60}?)?[* \"]{0,3}(?:[:=]|\b(?:is|would be|must be)\b))"
)
"""The lead of a stated answer, such as 'the answer to the question is', and not of a remark about one."""

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?: ?\{| (\w{1,20}))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"
"""A command's argument, which may hold braces of its own."""
_STYLE = re.compile(
    r"\\(?:text(?:bf|it|rm|sf|tt|normal)?|math(?:bf|it|rm|sf|tt)|mbox|boldsymbol|bm|emph|underline|boxed)"
    rf" ?{GROUP}"
)
_MARKUP = re.compile(
    r"(?<!\\)(?:\$|\\[()\[\]!])|\*\*|__|`|\\(?:displaystyle|left|right|bf|rm|[lL]arge|LARGE|[hH]uge)(?![a-z])"
    r"|\\(?:text)?color\{\w+\}|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]"  # ticks, arrows and other emoji
)
_SPACE = re.compile(r"(?:\s|(?<!\\)\\[ ,;:]|\\q?quad|~)+")
_DOUBT = re.compile(
    r"(?:\b(?:if|whether|unless|maybe|perhaps|suppose|assum\w+|check|thought)|(?:not|n['’]t) (?:think|sure))\b"
    r"[^.!?\n,;:]*$",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"(?:\b(?:not(?: be)?|rather than|instead of|nicht|pas|no es|не)|n['’]t(?: be)?|不是)[ $*]*(?:\\[(\[])? ?$"
)
_BUILDS_ON = re.compile(
    r"(?i)\b(?:but|final|the (?:answer|sum|total|remainder)|correct\w*|should|after|re[cdev]\w{4,}(?:ing|ed))\b"
    r"|^=|^\W*is$|\w ?\+ ?\w+ ?(?:=|is)$"
)


class Span(NamedTuple):
    """Somewhere that a reply may give its answer."""

    start: int
    end: int
    content: str


def boxes(text: str) -> list[Span]:
    """The last boxes that are closed, hold something and are not denied. Of nested boxes, the inner one counts."""
    found = []
    for opening in list(_BOX.finditer(text))[-MAX_PLACES:]:
        end = opening.end() if opening[1] else _closing(text, opening.end())
        content = opening[1] or text[opening.end() : max(end - 1, 0)]
        denied = _DENIED.search(text, max(0, opening.start() - 20), opening.start())
        if plain(content) and not _BOX.search(content) and not denied:
            found.append(Span(opening.start(), end, content))
    return found


def _closing(text: str, start: int) -> int:
    """Just past the brace that closes a group, or 0 where it is never closed."""
    depth = 1
    for brace in _BRACE.finditer(text, start, start + MAX_ANSWER + len("}")):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return brace.end()
    return 0


def joined(text: str, found: list[Span], at: int, several: bool = False) -> list[Span]:
    """The box at `at` with those just before it that make one answer with it: a list or a hedge.

    Boxes in one sentence do, unless the later one corrects the earlier or follows from it. Where the answer
    has `several` parts, they may also be in sentences of their own.
    """
    first = at
    while first and _joins(text[found[first - 1].end : found[first].start], several):
        first -= 1
    return found[first : at + 1]


def _joins(between: str, several: bool) -> bool:
    if len(between) > 160:
        return False
    words = plain(re.sub(r"\n *\d+[.)] ", "\n", between))
    if CORRECTION.search(words):
        return False
    if len(words) <= 60 and ALTERNATIVE.search(words):
        return True
    if CONCLUSION.search(words) or NEGATION.search(words) or _BUILDS_ON.search(words):
        return False
    apart = re.search(r"[.!?](?: |$)|[。！？]", words) or ("\n" in between and re.search(r"\w{4}", words))
    return several or not apart


def statements(text: str, lead: re.Pattern[str], start: int = 0) -> list[Span]:
    """The line after each of the last matches of `lead`, other than in a question or a supposition.

    Each span ends where its line starts.
    """
    found = []
    for match in list(lead.finditer(text, start))[-MAX_PLACES:]:
        at, content = match.end(), ""
        for line in text[at : at + len(" ") + MAX_ANSWER].split("\n"):
            if content := plain(line).lstrip(":*_ "):
                break
            at += len(line) + 1
        doubted = re.match(r"[^.!:)]*\?", content) or _DOUBT.search(
            text, max(0, match.start() - 40), match.start()
        )
        if content and (match[0].endswith(":") or not doubted):
            found.append(Span(match.start(), at, content))
    return found


def edge_lines(text: str) -> tuple[str, str]:
    """The first and last lines, without markup; empty where one is too long to be an answer."""
    text = text.strip().removesuffix("\\]").removesuffix("$$").rstrip()
    first, last = text.partition("\n")[0], text.rpartition("\n")[2]
    return plain(first) if len(first) <= MAX_ANSWER else "", plain(last) if len(last) <= MAX_ANSWER else ""


def plain(text: str) -> str:
    """Without the Markdown and LaTeX that only change how an answer looks."""
    changed = 1
    while changed:
        text, changed = _STYLE.subn(r" \1 ", text)
    return _SPACE.sub(" ", _MARKUP.sub("", text)).replace("−", "-").strip()
