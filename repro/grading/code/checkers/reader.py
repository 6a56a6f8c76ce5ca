"""Reads a program's output for a checker, so that no output can make a checker crash."""

import re

TOKEN = re.compile(r"\S+")
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Rejected(Exception):
    """The output is wrong, for the reason given."""


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise Rejected(fault)


class Reader:
    def __init__(self, output: str) -> None:
        self._tokens = TOKEN.finditer(output)

    def word(self) -> str:
        if token := next(self._tokens, None):
            return token[0]
        raise Rejected("the output ends too soon")

    def exactly(self, expected: str) -> None:
        word = self.word()
        require(word == expected, f"it prints {word[:40]!r}, not {expected!r}")

    def integer(self, low: int, high: int) -> int:
        word = self.word()
        if INTEGER.fullmatch(word) and low <= int(word) <= high:
            return int(word)
        raise Rejected(f"{word[:40]!r} is not an integer from {low} to {high}")

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def end(self) -> None:
        require(next(self._tokens, None) is None, "the output goes on after the answer")
