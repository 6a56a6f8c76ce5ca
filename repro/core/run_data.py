"""What the store hands to the analysis."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class RunData:
    samples: pd.DataFrame
    """One row a sample, without its text.

    `sample_id` int64; `model`, `effort`, `dataset`, `problem_id`, `probe` and `scale` categorical (`scale` is
    "" for a solve); `cue` (0 for none) and `trial` small integers; `rating`, `correct`, `correct_authors`,
    `thinking_tokens` and `answer_tokens` float32, NaN where unknown; `cut` and `truncated` bool.
    `correct_published`, like `correct`, is the verdict that the sample's publisher gave; the column may be absent.
    So may `label_mass` (float32, NaN where it was not measured) and `redrawn` (int16), which are as in `Reply`.
    A vote that was decided early has fewer rows than the protocol's eight, and the same winner.
    """
    problems: pd.DataFrame
    """`dataset`, `problem_id` and the benchmark's `rating` (NaN if none), in the order that runs take them."""
    paper_datasets: frozenset[str]
    """Data sets that hold the paper's problems, and not the mini set or a user's file."""
    imported: bool = False
    paper_protocol: bool = True
    """False when the trial counts or cue wordings are not the paper's, so no number is comparable."""
    substitutes: dict[str, str] = field(default_factory=dict)
    """Model key to the paper's model that it stands in for."""
    rehearsal: bool = False
    """Some replies came from a stand-in server, so nothing gets a verdict, claims included."""
    demonstration: bool = False
    """The smoke profile: it shows the pipeline, so nothing gets a verdict, claims included."""
    training: dict[str, Any] = field(default_factory=dict)
    """What Appendix C's models were trained on, and their losses; empty for an imported table."""
    unfinished: Sequence[tuple[str, str, str, str, str, str, int, int]] = ()
    """Samples that were begun and are not stored: `model`, `effort`, `dataset`, `problem_id`, `probe`, `scale`,
    `cue` and `trial`."""
    texts: Callable[[Sequence[int]], Iterable[tuple[int, str | None, str | None]]] = lambda ids: ()
    """Streams (`sample_id`, thinking, response) for those of the given samples that have text."""
    trials: int | None = None
    ratings: int | None = None
    """With `trials`, how many of each the run asks for on a problem. An imported table doesn't say."""
    budgets: dict[tuple[str, str], int] = field(default_factory=dict)
    """Thinking budgets, by model and effort, where they are known."""
    unanswered: Callable[[], Sequence[int]] = tuple
    """Gives the `sample_id`s of the solutions in which the grader found no answer or program."""
    overran: Callable[[], Sequence[int]] = tuple
    """Gives those of the solutions whose answer closes a thinking block, so that it thought past its budget."""
    lengths: Callable[[], Mapping[tuple[str, str], int]] = dict
    """Gives the characters of each known problem's statement, by data set and problem id."""

    @property
    def no_verdicts(self) -> str:
        """Why nothing in the run gets a verdict, claims included; empty if it may."""
        if self.demonstration:
            return "This run shows the pipeline, not the paper."
        return "Some replies came from a stand-in server." if self.rehearsal else ""
