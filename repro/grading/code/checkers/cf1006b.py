"""1006B, Polycarp's Practice: cut the list into k days so that the sum of their maxima is greatest."""

from itertools import accumulate, pairwise

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    problems, days, *difficulties = map(int, given)
    output.exactly(answer[0])
    lengths = output.integers(days, 1, problems)
    require(sum(lengths) == problems, "the days don't cover the problems")
    profit = sum(max(difficulties[start:end]) for start, end in pairwise(accumulate(lengths, initial=0)))
    require(profit == int(answer[0]), "the days don't give the stated profit")
