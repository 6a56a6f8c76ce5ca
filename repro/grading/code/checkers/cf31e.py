"""31E, TV Game: split the digits between two players so that their numbers have the greatest sum."""

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    digits, moves = given[1], output.word()
    require(sorted(moves) == sorted("HM" * int(given[0])), "each player must make half of the moves")
    require(_prize(digits, moves) >= _prize(digits, answer[0]), "the prize is not the greatest")


def _prize(digits: str, moves: str) -> int:
    return sum(
        int("".join(digit for digit, move in zip(digits, moves, strict=True) if move == player))
        for player in "HM"
    )
