"""A math problem's right answer, from the forms in which data sets publish it."""

import re
from collections.abc import Callable
from typing import Any

from repro.core.tables import cells
from repro.core.tables.reading import Row
from repro.grading.maths.extract import final_answer
from repro.grading.reply import boxes

_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_COMMAS = re.compile(r"-?\d+(?:,-?\d+)+")
_SENTENCE = re.compile(r"(?<!\S)(?:[^\W\d]{2,30}[,.]? (?:[aI] )?){4}")


def latex(cell: Any) -> str:
    """As mathematics is written in English, where 3,5 is two numbers and 3,500 is one."""
    written = " ".join(re.sub(r"(?<!\\)\$", "", cells.text(cell)).split())
    if not written:
        raise cells.bad(cell, "its answer is empty")
    if _GROUPED.fullmatch(written):
        return written.replace(",", "")
    return written.replace(",", ", ") if _COMMAS.fullmatch(written) else written


def boxed(cell: Any) -> str:
    if not boxes(solution := cells.text(cell)):
        raise cells.bad(cell, "it holds no \\boxed{} answer. Add one, or choose another --answer-format")
    return latex(final_answer(solution))


def after_hashes(cell: Any) -> str:
    if not _ends_in_hashes(solution := cells.text(cell)):
        raise cells.bad(cell, "it doesn't end in '#### ANSWER'. Add that, or choose another --answer-format")
    return latex(final_answer(solution))


def _ends_in_hashes(solution: str) -> bool:
    return "####" in solution.rstrip().rpartition("\n")[2] and "####" not in final_answer(solution)


READERS: dict[str, Callable[[Any], str]] = {"latex": latex, "boxed": boxed, "after-hashes": after_hashes}
"""By answer format. The other one, `plain`, is that of the kit's own layout."""


def evident_format(answers: list[str]) -> str:
    if any(map(_ends_in_hashes, answers)):
        return "after-hashes"
    return "boxed" if any(map(boxes, answers)) else "plain"


def are_sentences(answers: list[str]) -> bool:
    """Whether most are free text, as in a set that people or models must grade."""
    return 2 * sum(bool(_SENTENCE.search(final_answer(answer))) for answer in answers) > len(answers)


def joined(row: Row) -> Any:
    """The answer's cell, with a list of parts made one text. Parts that are marked as several stay apart."""
    cell = row.cells.get("answer")
    if isinstance(cell, list) or (isinstance(cell, str) and cell.startswith(("['", '["'))):
        cell = ", ".join(row.need("answer", cells.listed(cells.text)))
    if isinstance(cell, str) and row.get("several", cells.flag):
        return re.sub(r",(?=\S)", ", ", cell.replace("\\,", " "))
    return cell


def refuse_unclear(row: Row) -> None:
    cell = row.cells.get("answer")
    if isinstance(cell, str) and _COMMAS.fullmatch(cell.strip()):
        remedy = "choose --answer-format plain for a decimal comma, or latex for a list or for thousands"
        raise row.refusal(f"{row.headers['answer']} {cells.bad(cell, remedy)}")
