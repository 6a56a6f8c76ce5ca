"""Leaves out a reply's thinking, whichever markers its model writes."""

import re

from repro.core.markers import known_markers

_NAME = r"(?:[a-z]{1,12}[:_])?(?:think(?:ing)?|thoughts?|reasoning|scratchpad)"
_MARKERS = (
    (rf"<(?i:{_NAME})>", rf"</(?i:{_NAME})>"),  # <think>, <seed:think>, <thought> and the like
    (r"\[THINK(?:ING)?\]", r"\[/THINK(?:ING)?\]"),  # Magistral
    (r"◁think▷", r"◁/think▷"),  # Kimi
    (rf"<\|(?i:(?:begin_of|start)_{_NAME})\|>", rf"<\|(?i:end_(?:of_)?{_NAME})\|>"),  # OpenThinker, Command
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|channel\|>(?:analysis|commentary)", r"<\|channel\|>final(?s:.{0,40}?)<\|message\|>"),  # gpt-oss
    *(
        (re.escape(each.opener), re.escape(each.closer + each.answer_header))
        for each in known_markers().values()
    ),
)
"""Each pair opens and closes thinking. Text from elsewhere has more kinds than the kit can run a model with."""
OPENING, CLOSING = (re.compile("|".join(dict.fromkeys(side))) for side in zip(*_MARKERS, strict=True))
_END_OF_TURN = re.compile(r"(?:(?:<[|｜][\w▁]+[|｜]>(?:user)?|</s>|<end_of_turn>|<turn\|>)\s*)+$")


def visible_answer(response: str) -> str:
    """What follows the thinking. Thinking that never closed leaves nothing after it."""
    # The usual markers are looked for first, since a plain search is many times quicker than a pattern.
    _, closed, visible = response.rpartition("</think>")
    if closed:
        visible = visible.removeprefix(".\n")  # the paper's early stop puts a full stop after the marker
    visible = CLOSING.split(visible.partition("<think>")[0])[-1]
    if (
        re.match(r"analysis[A-Z\\]", visible) or "assistantfinal" in visible
    ):  # gpt-oss without its special tokens
        visible = visible.partition("assistantfinal")[2]
    end = OPENING.search(visible) or _END_OF_TURN.search(visible, max(0, len(visible) - 80))
    return visible[: end.start()] if end else visible
