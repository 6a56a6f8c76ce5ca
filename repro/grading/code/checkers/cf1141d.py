"""1141D, Colored Boots: as many pairs of a left and a right boot with compatible colours as can be."""

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    boots, left, right = int(given[0]), given[1], given[2]
    output.exactly(answer[0])
    pairs = [output.integers(2, 1, boots) for _ in range(int(answer[0]))]
    for side in (0, 1):
        require(len({pair[side] for pair in pairs}) == len(pairs), "a boot is used twice")
    for one, other in pairs:
        colours = {left[one - 1], right[other - 1]} - {"?"}
        require(len(colours) < 2, f"the boots {one} and {other} don't match")
