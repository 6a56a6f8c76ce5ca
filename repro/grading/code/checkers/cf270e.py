"""270E, Flawed Flow: direct the edges so that flow is conserved, leaves vertex 1 and has no cycle."""

from graphlib import CycleError, TopologicalSorter
from itertools import batched

from repro.grading.code.checkers.reader import Reader, Rejected, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    vertices, _, *edges = map(int, given)
    surplus = [0] * (vertices + 1)
    order: TopologicalSorter[int] = TopologicalSorter()
    for tail, head, volume in batched(edges, 3, strict=True):
        if output.integer(0, 1):
            tail, head = head, tail
        require(head != 1, "an edge enters the source")
        surplus[tail] -= volume
        surplus[head] += volume
        order.add(head, tail)
    require(not any(surplus[2:vertices]), "the flow is not conserved")
    try:
        order.prepare()
    except CycleError:
        raise Rejected("the edges form a cycle") from None
