"""Splits text into sentences and clauses without cutting a formula, and finds the one that concludes a reply."""

import re
from collections.abc import Callable, Iterator

from repro.grading.reply import GROUP, MAX_ANSWER
from repro.grading.words import ANSWER, CONCLUSION, DOUBT, NEGATION, REASON, RETRACTION, SECOND_THOUGHT

FORMULA = "█"
"""Stands for each character of a formula in a masked text."""
BOLD = re.compile(r"(?<![\d*])\*\*(?=\S)(.+?)\*\*")

_LATEX = re.compile(
    r"\$\$.+?\$\$|\\\[.+?\\\]|\\\(.+?\\\)|\\begin\{(\w+)\}.+?\\end\{\1\}"
    # A dollar sign may be money, so a formula between two has no word, and no digit after it.
    rf"|(?<!\\)\$(?:\\[A-Za-z]++(?:{GROUP})?|\\.|(?![A-Za-z]{{4}}| [a-z]{{2,3}} )[^$\n])++\$(?!\d)"
    rf"|\\[A-Za-z]++(?:{GROUP})*+|\\[^\n]",
    re.DOTALL,
)
_STOP_INSIDE = re.compile(r"\.\s*(?:\$+|\\[\])])$")
_END = re.compile(
    r"(?<!\b[a-z]\.[a-z])(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?<!\bsq)[.!?]+[*\"”]*(?=\s|$)|[。！？।؟]+|\n"
)
_FINISHED = re.compile(r"(?:[.!。！।][*\"”$]*|\\\]|\$\$|\*\*|\.\s*\\\))\W{0,3}$")
_LABELLED = re.compile(rf"[^\d:：]{{1,40}}[:：][ *]*(?:{FORMULA}+|[-$]?\d[\d.,/]*%?(?: ?[^\W\d_]+)?)[ *]*")
_CLAUSE = re.compile(r"[,;](?= )|[，；、]| (?=but\b)")
_CONDITION = re.compile(r"^[Ii]f [^=]*?, (?=.*\d[ %]*= ?\$?\d)")
"""Before a sum, a condition only repeats what is given: 'If she eats 3, she has 17 - 3 = 14'."""
_COURTESY = re.compile(r"\bhope\b|\blet me know\b", re.IGNORECASE)
_INTERJECTION = rf"(?:{SECOND_THOUGHT.pattern}|\b(?:but|however|hmm+|oh|no|perdón)\b)\W++"
_IT_IS = r"it(?: is|['’]s| should be) "
_VALUE = r"(?=\W*(?:\d|(?-i:[A-Z])\b(?! [a-z])))"
_HEDGE = rf"(?:but|or|(?:al)?though) (?:maybe|perhaps|it (?:might|could|may)(?: also)? be) {_VALUE}.*"
"""It takes its line with it, so that neither answer is left."""
_AFTERTHOUGHT = re.compile(
    rf"(?:[.!,;(。！，—\n]| - )\W*+(?:(?P<retraction>(?:{_INTERJECTION}){{0,4}}(?:{RETRACTION.pattern})"
    rf"|(?:but )?(?:{SECOND_THOUGHT.pattern})\W+no(?=[,:.!—])|{_HEDGE})"
    rf"|(?:but )?(?:{SECOND_THOUGHT.pattern})(?: ?[,:!，—]|(?= {_IT_IS}))|I meant? "
    rf"|(?:but {_IT_IS}|no, (?:{_IT_IS})?){_VALUE})[ ,:.!，。—]*(?:{_IT_IS}|I meant? )?",
    re.IGNORECASE,
)


def masked(text: str) -> str:
    """Of the same length, with each formula blanked out except for a full stop at its end."""
    return _LATEX.sub(
        lambda found: FORMULA * (len(found[0]) - 1) + ("." if _STOP_INSIDE.search(found[0]) else FORMULA),
        text,
    )


def sentences(text: str) -> list[str]:
    return [sentence for sentence in map(str.strip, _split(text, _END)) if sentence.strip("*-_#>` ")]


def _split(text: str, after: re.Pattern[str]) -> Iterator[str]:
    start = 0
    for end in after.finditer(masked(text)):
        yield text[start : end.end()]
        start = end.end()
    yield text[start:]


def claim(sentence: str, has_answer: Callable[[str], object]) -> str:
    """The part of a sentence that asserts something, without its reasons and the answers that it denies.

    Empty for a question or a supposition.
    """
    if re.search(r"[?？؟]\W*$", sentence):
        return ""
    if (reason := REASON.search(sentence)) and has_answer(sentence[: reason.start()]):
        sentence = sentence[: reason.start()]
    if (steps := list(CONCLUSION.finditer(masked(sentence)))) and has_answer(sentence[steps[-1].end() :]):
        if DOUBT.search(_CONDITION.sub("", sentence)):
            return ""
        sentence = sentence[steps[-1].end() :].lstrip(", ")
    if DOUBT.search(sentence := _CONDITION.sub("", sentence)):
        return ""
    kept = ""
    for clause in _split(sentence, _CLAUSE):
        if not NEGATION.search(clause):
            kept += clause
        elif not has_answer(clause):
            return ""
    return kept


def afterthought(text: str, start: int, is_only_answer: Callable[[str], object]) -> tuple[str, bool]:
    """What follows a 'Wait,' or a 'That is wrong' after the answer at `start`, and whether it withdraws it.

    Only a retraction that comes straight after the answer does, since a later one may be about something else.
    """
    found = _AFTERTHOUGHT.search(text, start, start + MAX_ANSWER)
    if not found:
        return "", False
    before, rest = text[start : found.start()].strip(), text[found.end() :]
    if found["retraction"] and "\n" not in before and is_only_answer(before):
        return rest[-2 * MAX_ANSWER :], True
    about_itself = not found["retraction"] or SECOND_THOUGHT.search(found[0]) or "I " in found[0]
    return rest if about_itself and len(rest) <= MAX_ANSWER else "", False


def last_claim(text: str, has_answer: Callable[[str], object]) -> str:
    """What the last sentence asserts, unless the reply breaks off in it.

    A closing remark is passed over if it is a courtesy, or if the sentence before it announces an answer.
    """
    text = text.rstrip()
    tail = text[-2 * MAX_ANSWER :]
    found = sentences(tail)[len(tail) < len(text) :]
    passed_over = False
    for sentence in reversed(found[-3:]):
        announced = ANSWER.search(sentence) or any(map(has_answer, BOLD.findall(sentence)))
        finished = _FINISHED.search(sentence)
        if has_answer(sentence):
            whole = announced or (not passed_over and (finished or _LABELLED.fullmatch(masked(sentence))))
            return claim(sentence, has_answer) if whole and len(sentence) <= MAX_ANSWER else ""
        if not _COURTESY.search(sentence):
            if not finished or NEGATION.search(sentence) or DOUBT.search(sentence):
                break
            passed_over = True
    return ""
