"""The options that say how a model is asked: its sampling settings and the study's wording."""

from pathlib import Path
from typing import Annotated, Any

from repro.cli.options import option
from repro.core.errors import ReproError


def asking_settings(
    temperature: Annotated[
        float | None, option("--temperature", "T", "[default: 0.6 with thinking, else 0.7]")
    ] = None,
    top_p: Annotated[float | None, option("--top-p", "P", "[default: 0.95 with thinking, else 0.8]")] = None,
    top_k: Annotated[int | None, option("--top-k", "K", "0 sets no limit. [default: 20]")] = None,
    system_prompt: Annotated[
        str | None, option("--system-prompt", "TEXT", "Goes before every problem.")
    ] = None,
    cues: Annotated[Path | None, option("--cues", "FILE", "Five cues, one a line, easiest first.")] = None,
    rating_prompt: Annotated[
        list[str] | None,
        option("--rating-prompt", "[RATING=]TEXT", "Rewords a rating. [default RATING: difficulty.word]"),
    ] = None,
    rating_labels: Annotated[
        list[str] | None,
        option("--rating-labels", "[RATING=]A,B,C,D,E", "A reworded rating's labels, from level 1 to 5."),
    ] = None,
) -> dict[str, Any]:
    """Under the names that a profile has for them."""
    reworded: dict[str, dict[str, dict[str, Any]]] = {}
    for field, given in (("text", rating_prompt), ("labels", rating_labels)):
        for item in given or ():
            name, equals, value = item.partition("=")
            probe, _, scale = name.lower().partition(".")
            if not equals or " " in name.strip():  # the sign, if any, is part of the text
                probe, scale, value = "difficulty", "word", item
            own = reworded.setdefault(probe, {}).setdefault(scale or "word", {})
            if field == "labels" and "text" not in own:
                raise ReproError("--rating-labels needs a --rating-prompt that asks for those labels.")
            own[field] = value if field == "text" else value.split(",")
    return {
        "temperature": temperature,
        "top_p": top_p,
        "top_k": top_k,
        "system_prompt": system_prompt,
        "cues": cues,
        "rating_prompts": reworded or None,
    }
