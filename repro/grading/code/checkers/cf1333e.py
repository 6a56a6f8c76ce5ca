"""1333E, Road to 1600: number a board so that a greedy rook teleports less often than a greedy queen."""

from collections import defaultdict

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    if answer == ["-1"]:
        output.exactly("-1")
        return
    side = int(given[0])
    board = output.integers(side * side, 1, side * side)
    require(len(set(board)) == len(board), "a number is used twice")
    squares = [divmod(square, side) for square in sorted(range(len(board)), key=board.__getitem__)]
    rook = [[("row", row), ("column", column)] for row, column in squares]
    diagonals = [[("rising", row + column), ("falling", row - column)] for row, column in squares]
    queen = [straight + slanted for straight, slanted in zip(rook, diagonals, strict=True)]
    require(_teleports(rook) < _teleports(queen), "the rook does not pay less than the queen")


def _teleports(lines_through: list[list[tuple[str, int]]]) -> int:
    """Squares are named by their numbers, from 0. A piece reaches every square on the lines through its own."""
    board = ("board", 0)
    unvisited = defaultdict(list)  # for each line, with the lowest square last
    for square in reversed(range(len(lines_through))):
        for line in (*lines_through[square], board):
            unvisited[line].append(square)
    visited, here, teleports = {0}, 0, 0

    def lowest(line: tuple[str, int]) -> list[int]:
        while unvisited[line] and unvisited[line][-1] in visited:
            unvisited[line].pop()
        return unvisited[line][-1:]

    while anywhere := lowest(board):
        reachable = [square for line in lines_through[here] for square in lowest(line)]
        teleports += not reachable
        here = min(reachable or anywhere)
        visited.add(here)
    return teleports
