"""Loads a user's file of problems, in any layout, and says how it was read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from repro.core.console import say
from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.files import digest
from repro.core.records import Dataset, Problem
from repro.core.tables import cells
from repro.core.tables.decimals import with_clear_decimals
from repro.core.tables.faults import BadRows, RowError, rows_named
from repro.core.tables.reading import Row, read_blocks, rows_of
from repro.problems import choices
from repro.problems.columns import shown
from repro.problems.conversion import Conversion, LeftOut
from repro.problems.hub import file_of
from repro.problems.layout import COMMON, header_for, known_columns
from repro.problems.rows import distinct, problem_shape, shuffled
from repro.problems.source import ProblemSource

FIRST_ROWS = 20
"""Those from which the layout is told."""
MOST_IGNORED = 8

_SPLIT = re.compile(r"(?:train|test|val|validation|dev)\d*(?:-\d+-of-\d+.*)?")
_FORMATS = {
    "plain": "each answer as it stands",
    "latex": "each answer as LaTeX",
    "boxed": "each answer from the last \\boxed{}",
    "after-hashes": "each answer from after ####",
    "label": "each answer as an option's label",
    "index0": "each answer as an index from 0",
    "index1": "each answer as an index from 1",
    "text": "each answer as an option's text",
    "first": "the first option as the right one",
}


def load_user_problems(given: Path | ProblemSource) -> Dataset:
    """A data set named after the file. Every row that can't be asked or judged is refused or reported here."""
    source = ProblemSource(source=str(given)) if isinstance(given, Path) else given
    path = file_of(source)
    shape = problem_shape("a problem file", [], sorted(known_columns(source)))
    with BadRows() as bad:
        blocks = read_blocks(path, replace(shape, header_for=header_for), bad.add)
        top = next(blocks)
        conversion = Conversion(source, list(islice(rows_of(top), FIRST_ROWS)), top.headers)
        loading = _Loading(source, conversion, _key(source, path, conversion), bad)
        problems = loading.problems(row for block in chain([top], blocks) for row in conversion.rows(block))
    left_out = [f"Left out {rows_named(rows)}, because {why}." for why, rows in loading.left_out.items()]
    if not problems:
        raise ReproError(" ".join([f"{path} has no problem that the kit can judge.", *left_out]))
    say("\n  ".join([f"{path}: {loading.account(len(problems), top.headers)}", *left_out]))
    return Dataset(loading.key, "user", tuple(problems), {path.name: digest(path)})


def _key(source: ProblemSource, path: Path, conversion: Conversion) -> str:
    stem = source.name or path.name.partition(".")[0]
    key = re.sub(r"[^\w-]+", "-", stem.lower()).strip("-") or "problems"
    if _SPLIT.fullmatch(key) and not (source.name or conversion.own or conversion.layout.key == COMMON):
        return f"{conversion.layout.key}-{key}"
    return f"own-{key}" if key in DATASETS else key  # or its results would be compared with the paper's


class _Loading:
    """The steps that need all of a file's rows."""

    def __init__(self, source: ProblemSource, conversion: Conversion, key: str, bad: BadRows) -> None:
        self._source, self._conversion, self._bad = source, conversion, bad
        self.key = key
        self.left_out: dict[str, list[int]] = defaultdict(list)
        self._positions: dict[int, int] = {}
        self._formats: list[str] = []
        self._remarks: list[str] = []

    def problems(self, rows: Iterable[Row]) -> list[Problem]:
        problems = self._shuffled_options(self._identified(self._answered(list(self._converted(rows)))))
        if self._conversion.own:
            return problems
        # Published files are often sorted, and a study may take only the first problems.
        self._remarks.append("The problems are taken in a seeded random order.")
        return shuffled(problems)

    def account(self, count: int, headers: Sequence[str]) -> str:
        layout, places = self._conversion.layout, self._conversion.places
        has = {field: found for field, found in places.items() if found[0][0] in headers}
        mapping = ", ".join(f"{field}={shown(found)}" for field, found in has.items())
        formats = ", and " + " or ".join(_FORMATS[name] for name in self._formats) if self._formats else ""
        kind = f"{self._conversion.kind} " if self._conversion.kind else ""
        read = f"{count:,} {kind}problem{'s' * (count != 1)} in {layout.name} layout, as the data set '{self.key}'."
        used = {place[0] for found in has.values() for place in found}
        others = [header for header in headers if header and header not in used]
        ignored = [f"Ignored {', '.join(others[:MOST_IGNORED])}{' and more' * (len(others) > MOST_IGNORED)}."]
        return " ".join([read, f"Read {mapping}{formats}.", *(ignored if others else ()), *self._remarks])

    def _fields(self, rows: Iterable[Row]) -> Iterator[Row]:
        for position, row in enumerate(rows, 1):
            self._positions[row.number] = position
            try:
                yield self._conversion.fields(row)
            except (LeftOut, RowError) as fault:
                self._note(row, fault)

    def _converted(self, rows: Iterable[Row]) -> Iterator[tuple[Row, Problem]]:
        """Each row keeps only what the later steps read."""
        conversion = self._conversion
        numbers = ["rating", "answer"] if conversion.doubts_points else ["rating"]
        for row in with_clear_decimals(self._fields(rows), numbers, self._bad.add):
            try:
                given = row.need if self._owns_ids() else row.get
                problem = conversion.problem(row, self.key, given("id", cells.name) or "")
            except (LeftOut, RowError) as fault:
                self._note(row, fault)
            else:
                yield replace(row, cells={"answer": row.cells.get("answer")}), problem

    def _note(self, row: Row, fault: LeftOut | RowError) -> None:
        if isinstance(fault, RowError):
            self._bad.add(fault)
        else:
            self.left_out[str(fault)].append(row.number)

    def _answered(self, found: list[tuple[Row, Problem]]) -> list[tuple[Row, Problem]]:
        if any(problem.kind == "math" for _, problem in found):
            self._formats.append(self._conversion.math_format)
        if not (questions := [(row, problem) for row, problem in found if problem.choices]):
            return found
        self._formats.append(answer_format := self._conversion.choice_format(questions))
        for at, (row, problem) in enumerate(found):
            try:
                if problem.choices:
                    answers = choices.right_options(row, problem.choices, answer_format)
                    found[at] = row, replace(problem, answers=answers)
            except RowError as fault:
                self._bad.add(fault)
        return found

    def _owns_ids(self) -> bool:
        """Whether the user chose the column, which must then be right. One that was inferred need not be."""
        return "id" in self._source.columns or (self._conversion.own and "id" in self._conversion.places)

    def _identified(self, found: list[tuple[Row, Problem]]) -> list[Problem]:
        if self._owns_ids() or len({problem.id.casefold() for _, problem in found if problem.id}) == len(
            found
        ):
            return distinct(found, self._bad.add)
        cause = "The ids repeat or have gaps, so each" if "id" in self._conversion.places else "Each"
        self._remarks.append(f"{cause} problem's id is its position in the file.")
        return [replace(problem, id=str(self._positions[row.number])) for row, problem in found]

    def _shuffled_options(self, problems: list[Problem]) -> list[Problem]:
        first = "first" in self._formats or choices.always_first(problems)
        wanted = self._source.shuffle
        if wanted is None:  # the kit's own layout is asked as the user wrote it
            wanted = first and (not self._conversion.own or "first" in self._formats)
        if first:
            remedy = "so the options are shuffled with a seed" if wanted else "which --shuffle would mend"
            self._remarks.append(f"The right option always comes first, {remedy}.")
        if wanted and (kept := sum(map(choices.names_its_options, problems))):
            self._remarks.append(
                f"In {kept:,} of the questions an option names others, so their order stays."
            )
        return list(map(choices.with_shuffled_options, problems)) if wanted else problems
