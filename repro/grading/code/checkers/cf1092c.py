"""1092C, Prefixes and Suffixes: mark each piece as a prefix or a suffix of one hidden string."""

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    length, pieces, marks = int(given[0]), given[1:], output.word()
    require(sorted(marks) == sorted("PS" * (length - 1)), "half of the marks must be P, and half S")
    prefixes, suffixes = (
        sorted((piece for piece, mark in zip(pieces, marks, strict=True) if mark == kind), key=len)
        for kind in "PS"
    )
    hidden = prefixes[-1] + suffixes[-1][-1]
    sizes = range(1, length)
    require(
        prefixes == [hidden[:size] for size in sizes] and suffixes == [hidden[-size:] for size in sizes],
        "no string has these prefixes and suffixes",
    )
