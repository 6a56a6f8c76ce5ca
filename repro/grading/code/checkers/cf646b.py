"""646B, Error in the network: a message that, sent twice with an overlap, gives the text received."""

from repro.grading.code.checkers.reader import Reader, require


def check(given: list[str], answer: list[str], output: Reader) -> None:
    output.exactly(answer[0])
    if answer[0] == "NO":
        return
    text, message = given[0], output.word()
    require(len(message) < len(text) < 2 * len(message), "the copies must overlap, and not wholly")
    require(text.startswith(message) and text.endswith(message), "the copies don't give the text")
