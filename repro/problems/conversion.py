"""Turns the rows of one file into problems, as its layout and the user's settings say."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from repro.core.errors import ReproError
from repro.core.records import Kind, Problem
from repro.core.tables import cells
from repro.core.tables.faults import RowError
from repro.core.tables.reading import Row, rows_of
from repro.core.tables.shape import Block
from repro.grading.reply import MAX_ANSWER
from repro.problems import choices, functions, golds, testcases
from repro.problems.codeforces import NEEDS_CHECKER
from repro.problems.columns import Place, cell_at, is_filled, locate, named_in, shown
from repro.problems.implied import LETTER, implied_options
from repro.problems.layout import COMMON, OWN, Field, all_layouts, choose_layout
from repro.problems.rows import options, prose, with_options
from repro.problems.source import ProblemSource
from repro.problems.user import plain_answer, read_kind, read_rating, with_tests

_LIKE_AN_OPTION = re.compile(r"(?:op|opt|option|choice|answer|ending|sol|distractor)_?[a-j0-9]")


class LeftOut(Exception):
    """The row is as it was published, and can't be asked or judged. Its message follows the word 'because'."""


class Conversion:
    def __init__(self, source: ProblemSource, first: Sequence[Row], headers: Sequence[str]) -> None:
        self.layout = choose_layout(source, first, headers)
        self.own = self.layout.key == OWN
        self._path, self._headers = first[0].path, headers
        self.places = self._places(source, first)
        """For each field that the file has, its columns."""
        self._names = {field: shown(places) for field, places in self.places.items()}
        remapped = not source.layout and "answer" in source.columns
        self._stated = source.answer_format or (None if remapped else self.layout.answer_format)
        self._implied = None if self._stated else self._implied_options(first)
        self.kind = self._kind()
        """None where each row gives its own."""
        if self.kind == "choice" and "answer" in self.places and not is_filled(self.places["answer"], first):
            remedy = "A test split often hides them, so take another, as with --split validation"
            raise self._refusal("has no answers in its first rows", remedy)
        self.math_format = self._math_format(first)
        # A semicolon file comes from a country of decimal commas, whatever was published. Only the user can
        # settle a comma that this makes decimal and the layout doesn't, or the other way round.
        local, plain = first[0].separator == ";", self.math_format == "plain"
        inferred = not (self.own or source.answer_format)
        self._doubts_commas = inferred and bool(first[0].separator) and local != plain
        self.doubts_points = self.kind in (None, "math") and (plain or (local and inferred))

    def choice_format(self, questions: Sequence[tuple[Row, Problem]]) -> str:
        if self._stated in (*choices.READINGS, "first"):
            return str(self._stated)
        return "label" if self.own else choices.evident_format(questions)

    def rows(self, block: Block) -> Iterator[Row]:
        """The columns were chosen from the first block, and JSON lets later rows have others."""
        usable = set().union(*map(named_in, self.layout.fields.values()))
        if not self.own and (late := usable.intersection(block.headers).difference(self._headers)):
            raise self._refusal(
                f"has the column '{min(late)}' only in later rows", "Give it to the first row too"
            )
        return rows_of(block)

    def fields(self, row: Row) -> Row:
        """The row under the names of a problem's fields. Its messages still name the file's columns."""
        for omission in self.layout.leave_out:
            cell = row.cells.get(omission.column)
            if omission.matches.search("" if cell is None else str(cell)):
                raise LeftOut(omission.because)
        found = {field: self._cell(field, row) for field in self.places}
        renamed = Row(row.path, row.number, found, row.separator, self._names)
        return self._implied(renamed) if self._implied else renamed

    def problem(self, row: Row, dataset: str, id_: str) -> Problem:
        """From a row of `fields`. A question with options gets its answers later, once all rows are known."""
        kind = self.kind or row.need("kind", read_kind)
        parts = (row.get("context", prose) or "").strip(), row.need("question", prose).strip()
        question = self.layout.statement.format(question="\n\n".join(filter(None, parts)))
        problem = Problem(dataset, id_, kind, question, rating=row.get("rating", self._rating))
        if kind == "math":
            return replace(problem, answers=(self._gold(row),))
        if kind == "code":
            return self._code(problem, row)
        if not self.own and row.need("choices", choices.is_single):
            raise LeftOut("the question has only one option")
        listed = row.need("choices", options)
        listed = listed if self.own else choices.without_repeated_labels(listed)
        return replace(problem, question=with_options(question, listed), choices=listed)

    def _places(self, source: ProblemSource, first: Sequence[Row]) -> dict[str, tuple[Place, ...]]:
        places: dict[str, tuple[Place, ...]] = {}
        for field, expression in source.columns.items():
            if absent := [part for part in expression.split("+") if not locate(part, first, self._headers)]:
                raise self._refusal(f"has no column '{absent[0].strip()}'", "Mend --columns")
            places[field] = locate(expression, first, self._headers)
        taken = {place for found in places.values() for place in found}
        # A file can have a layout's columns by chance, and must not lose its passage for that.
        answered = not self.own and self.layout.fields.keys() & {"answer", "choices"}
        usual: dict[Field, str] = {"context": all_layouts()[COMMON].fields["context"]} if answered else {}
        for field, expression in (usual | self.layout.fields).items():
            # In the kit's own layout, a column may first appear far down a file of mixed kinds.
            found = locate(expression, first, [*self._headers, expression] if self.own else self._headers)
            if found and field not in source.columns and (self.layout.needs or taken.isdisjoint(found)):
                places[field] = found
        if self.own and "id" not in {*self._headers, *source.columns}:
            del places["id"]
        return places

    def _implied_options(self, first: Sequence[Row]) -> Callable[[Row], Row] | None:
        has = self.places.keys()
        if not has >= {"question", "answer"} or has & {"kind", "choices", "tests", "checks"}:
            return None
        return implied_options(self._texts("question", first), self._texts("answer", first))

    def _texts(self, field: str, rows: Sequence[Row]) -> list[str]:
        """A field's cells, before any row is checked."""
        return ["\n".join(str(cell_at(row, at) or "") for at in self.places[field]).strip() for row in rows]

    def _kind(self) -> Kind | None:
        has = self.places.keys()
        answered = "answer" in has or self._stated == "first"
        if "question" not in has or not (answered or has & {"tests", "checks"}):
            lacking = "the answer or the tests" if "question" in has else "the question"
            example = "--columns question=COLUMN,answer=COLUMN"
            raise self._refusal(f"has no column that is known to hold {lacking}", f"Name it, as in {example}")
        if "kind" in has:
            return None
        has_options = self._implied or "choices" in has
        kind: Kind = "code" if has & {"tests", "checks"} else "choice" if has_options else "math"
        formats = {"math": ["plain", *golds.READERS], "choice": [*choices.READINGS, "first"]}.get(kind, [])
        if self._stated and self._stated not in formats:
            remedy = f"Choose from: {', '.join(formats)}" if formats else "Leave it out"
            raise self._refusal(
                f"holds {kind} problems, which --answer-format {self._stated} is not for", remedy
            )
        return kind

    def _math_format(self, first: Sequence[Row]) -> str:
        if self._stated in ("plain", *golds.READERS):
            return str(self._stated)
        if self.kind != "math":
            return "plain"
        answers = self._texts("answer", first)
        if all(map(LETTER.fullmatch, answers)) or any(map(_LIKE_AN_OPTION.fullmatch, self._headers)):
            remedy = "Name them with --columns choices=COLUMN+COLUMN, or choose --answer-format plain"
            raise self._refusal(
                "seems to be multiple choice, but no column is known to hold the options", remedy
            )
        if golds.are_sentences(answers):
            remedy = (
                "Name a column of short answers with --columns answer=COLUMN, or choose --answer-format plain"
            )
            raise self._refusal("has sentences for answers, which a reply must match word for word", remedy)
        return golds.evident_format(answers)

    def _refusal(self, cause: str, remedy: str) -> ReproError:
        columns = ", ".join(filter(None, self._headers[:50]))[:1000]
        return ReproError(f"{self._path} {cause}. {remedy}. Its columns are: {columns}.")

    def _cell(self, field: str, row: Row) -> Any:
        if len(places := self.places[field]) == 1:
            return cell_at(row, places[0])
        parts = Row(row.path, row.number, {shown([place]): cell_at(row, place) for place in places})
        if field == "tests":
            found = (pair for column in parts.cells for pair in parts.get(column, testcases.pairs) or ())
            return [{"input": given, "output": wanted} for given, wanted in found]
        if field == "checks":
            return [line for column in parts.cells for line in parts.get(column, functions.statements) or ()]
        filled = [column for column, cell in parts.cells.items() if not cells.is_empty(cell)]
        if field == "choices":  # a question may have fewer options than the file has columns, but no gap
            return [parts.need(column, prose) for column in list(parts.cells)[: len(filled)]]
        return "\n\n".join(parts.need(column, prose) for column in filled)

    def _rating(self, cell: Any) -> float | None:
        if self.layout.ratings:
            words = {word.lower(): rating for word, rating in self.layout.ratings.items()}
            with suppress(cells.CellError):
                return words.get(str(cell).strip().lower()) or cells.real(cell)
            return None
        rating = read_rating(cell)
        return None if rating == self.layout.unrated else rating

    def _gold(self, row: Row) -> str:
        if not self.own:
            row.cells["answer"] = golds.joined(row)
        if self._doubts_commas:
            golds.refuse_unclear(row)
        if self.math_format == "plain":
            return plain_answer(row)
        if len(gold := row.need("answer", golds.READERS[self.math_format])) > MAX_ANSWER:
            raise LeftOut(f"the answer has more than {MAX_ANSWER} characters")
        return gold

    def _code(self, problem: Problem, row: Row) -> Problem:
        shown_code = [(row.get("starter", prose) or "").strip()]
        if "checks" in self.places and "entry_point" not in self.places:
            shown_code += _name_the_function(row)
        if self.layout.usual_imports:
            row.cells.setdefault("setup", functions.USUAL_IMPORTS)
        blocks = [f"```python\n{code}\n```" for code in shown_code if code]
        if examples := row.get("example", functions.statements):  # the others stay hidden
            blocks.append(f"Your code should pass this test:\n```python\n{examples[0].strip()}\n```")
        problem = replace(problem, question="\n\n".join([problem.question, *blocks]))
        try:
            problem = with_tests(problem, row, self.layout.call_format)
            if not problem.testable:
                raise row.refusal(f"{self._names['tests']} is an empty list. Give at least one test")
        except RowError as fault:
            if self.layout.scraped:
                raise LeftOut("the tests are missing or malformed") from fault
            raise
        if self.layout.scraped and not problem.function and NEEDS_CHECKER.search(problem.question):
            raise LeftOut("the statement allows several outputs or is interactive")
        return problem


def _name_the_function(row: Row) -> list[str]:
    """Completes checks that lean on the reference solution. Returns its classes, which the model must see."""
    reference = row.get("reference", functions.runnable) or ""
    checks = row.need("checks", functions.runnable)
    imports, classes = functions.borrowed(checks, reference)
    named_by = "example" if row.get("example", functions.statements) else "checks"
    name = row.need(named_by, lambda cell: functions.tested_name(functions.runnable(cell), reference))
    row.cells.update(entry_point=name, checks="\n".join([imports, classes, checks]).lstrip())
    return [classes]
