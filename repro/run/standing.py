"""The `standing` column: why a sample doesn't count as the paper's. It survives an export and an import."""

from typing import Any

from repro.files import cells
from repro.problems.problem import Origin
from repro.run.provenance import Setup

_SUBSTITUTE = "substitute for "
_ORIGINS: dict[str, Origin] = {"mini problems": "mini", "own problems": "user"}
_PLAIN = ("rehearsal", "demonstration", "changed protocol", *_ORIGINS)


def standing_of(setup: Setup, model: str, settings: dict[str, Any], dataset: str) -> str | None:
    """`settings` are the variant's, and empty for one that was imported."""
    stands_for = settings.get("stands_for") or setup.substitutes.get(model)
    applies = {
        f"{_SUBSTITUTE}{stands_for}": stands_for,
        "rehearsal": settings.get("rehearsal") or setup.rehearsal,
        "demonstration": setup.demonstration,
        "changed protocol": not setup.paper_protocol,
    } | {mark: setup.origins.get(dataset) == origin for mark, origin in _ORIGINS.items()}
    return "; ".join(mark for mark, true in applies.items() if true) or None


def read_marks(cell: Any) -> tuple[str, ...]:
    marks = tuple(filter(None, (mark.strip() for mark in cells.text(cell).lower().split(";"))))
    if not all(mark in _PLAIN or mark.startswith(_SUBSTITUTE) for mark in marks):
        known = ", ".join((f"{_SUBSTITUTE}MODEL", *_PLAIN))
        raise cells.CellError(f"standing {cells.bad(cell, f'leave it empty, or use: {known}')}")
    return marks


def apply_marks(setup: Setup, model: str, dataset: str, marks: tuple[str, ...]) -> None:
    setup.rehearsal |= "rehearsal" in marks
    setup.demonstration |= "demonstration" in marks
    setup.paper_protocol &= "changed protocol" not in marks
    for mark in marks:
        if mark in _ORIGINS:
            setup.origins[dataset] = _ORIGINS[mark]
        elif mark.startswith(_SUBSTITUTE):
            setup.substitutes[model] = mark.removeprefix(_SUBSTITUTE)
