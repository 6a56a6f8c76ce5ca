"""820B, Mister B and Angle in Polygon: three vertices whose angle is closest to the one wanted."""

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    sides, wanted = map(int, given)
    vertices = output.integers(3, 1, sides)
    require(len(set(vertices)) == 3, "the vertices are not distinct")
    best = _miss(sides, wanted, *map(int, answer))
    require(_miss(sides, wanted, *vertices) <= best, "another angle is closer")


def _miss(sides: int, wanted: int, first: int, apex: int, last: int) -> int:
    """The error in degrees, times `sides` to keep it exact. Each side that the angle faces adds 180/sides."""
    faced = abs((first - apex) % sides - (last - apex) % sides)
    return abs(180 * faced - wanted * sides)
