"""60C, Mushroom Strife: numbers on the lawns that give each road its GCD and LCM."""

from itertools import batched
from math import gcd, lcm

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    output.exactly(answer[0])
    if answer[0] == "NO":
        return
    lawns, _, *roads = map(int, given)
    mushrooms = output.integers(lawns, 1, 10**18)
    for one, other, divisor, multiple in batched(roads, 4, strict=True):
        ends = mushrooms[one - 1], mushrooms[other - 1]
        require((gcd(*ends), lcm(*ends)) == (divisor, multiple), f"the road {one}-{other} is not met")
