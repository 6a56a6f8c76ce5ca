"""892D, Gluttony: a permutation whose sum differs from the array's on every proper, non-empty subset."""

from collections import Counter

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    size, *array = map(int, given)
    permuted = output.integers(size, 0, 10**9)  # distinct values always have a solution, so -1 is wrong
    require(sorted(permuted) == sorted(array), "it is not a permutation of the array")
    gaps = [old - new for old, new in zip(array, permuted, strict=True)]
    left, right = _subset_sums(gaps[: size // 2]), _subset_sums(gaps[size // 2 :])
    balanced = sum(count * right[-total] for total, count in left.items())
    require(balanced == 2, "a subset has the same sum in both")  # the empty and the whole set always do


def _subset_sums(values: list[int]) -> Counter[int]:
    sums = [0]
    for value in values:
        sums += [total + value for total in sums]
    return Counter(sums)
