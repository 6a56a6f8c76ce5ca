"""The report's first words: the headline, and one line for each target."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from repro.analysis.compare import ROUGH
from repro.analysis.results import Claim, TargetResult
from repro.report.record import Report
from repro.report.text_tables import counted, listed, qualifiers

SECTIONS = {
    "reproduced": "Reproduced",
    "mismatch": "Not reproduced",
    "undecided": "Could not be decided",
    "shown": "Shown, with nothing to judge",
    "absent": "Could not be computed",
}
MOST_QUOTED = 4
_OWN_TITLES = {
    "reproduced": "The paper's findings hold here",
    "mismatch": "Some of the paper's findings do not hold here",
    "undecided": "Undecided whether the paper's findings hold here",
}
_NOT_THE_PAPERS = (
    "It has none of the paper's models on the paper's problems, so it is no test of the paper itself."
)
_VERDICT_WORDS = {"match": "matching", "mismatch": "mismatched", "not_comparable": "not comparable"}


@dataclass(frozen=True)
class Headline:
    title: str
    text: str
    commands: tuple[tuple[str, str], ...] = ()
    """What to run for a real reproduction, each with what it needs."""
    points: tuple[str, ...] = ()
    """Findings to list under the text."""


def headline(report: Report) -> Headline:
    description, selected = report.description, report.selected
    if description.setup.demonstration or description.rehearsal:
        kind = "rehearsal" if description.rehearsal else "smoke run"
        goal = f"make reproduce-{selected[0].target.name if len(selected) == 1 else 'all'}"
        return Headline(
            f"This {kind} checks the pipeline, not the paper",
            "For a verdict on the paper, run one of these:",
            (
                ("make reproduce-takeaway3 PROFILE=authors", "no GPU: an author's outputs"),
                (f"{goal} PROFILE=reviewer", "one 24 GB GPU, part of the study"),
                (f"{goal} PROFILE=open", "the four open models, in full"),
            ),
        )
    top = _verdict(report)
    if report.own_only:
        return replace(top, title=_OWN_TITLES[report.outcome], text=f"{top.text} {_NOT_THE_PAPERS}")
    return replace(top, text=f"{top.text} {description.recording.summary}") if description.recording else top


def _verdict(report: Report) -> Headline:
    selected = report.selected
    titles = {key: [r.target.title for r in selected if section_of(r) == key] for key in SECTIONS}
    if report.outcome == "mismatch":
        return Headline(
            "Not reproduced", f"This run disagrees with the paper on {listed(titles['mismatch'])}."
        )
    if report.outcome == "reproduced":
        text = f"This run agrees with the paper on {listed(titles['reproduced'])}.{_limits(selected)}"
        if lacking := len(titles["undecided"] + titles["absent"]):
            text += f" It lacks the samples to judge {counted(lacking, 'other target')}."
        if open_ := [
            claim.statement for claim in report.claims if claim.place and claim.verdict == "undecided"
        ]:
            text += f" It can't decide {counted(len(open_), 'claim')}: {' '.join(open_)}"
        return Headline("Reproduced", text)
    if not titles["reproduced"]:
        return _undecided(report.claims)
    return Headline(
        "Undecided",
        f"This run agrees with the paper on {listed(titles['reproduced'])} and contradicts it nowhere, "
        f"but can't decide {listed(titles['undecided'] + titles['absent'])}.{_limits(selected)}",
    )


def _limits(results: Iterable[TargetResult]) -> str:
    """What the reproduced targets leave unconfirmed, so that the headline claims no more than they do."""
    reproduced = [result for result in results if result.outcome == "reproduced"]
    rough = [result for result in reproduced if any(ROUGH in value.marks for value in result.values)]
    sentences = list(dict.fromkeys(result.notes[0] for result in rough))
    rough_names = {result.target.name for result in rough}
    covering: dict[str, list[str]] = {}
    for result in reproduced:
        if result.covers and result.target.name not in rough_names:
            covering.setdefault(result.covers, []).append(result.target.title)
    sentences += [f"The verdict on {listed(titles)} covers {models}." for models, titles in covering.items()]
    if excused := [
        f"{count} of the {len(result.numbers)} in {result.target.title}"
        for result in reproduced
        if result.target.name not in rough_names and (count := sum(value.excused for value in result.numbers))
    ]:
        sentences.append(f"Some of the paper's numbers could not be checked: {listed(excused)}.")
    return "".join(f" {sentence}" for sentence in sentences)


def _undecided(claims: Sequence[Claim]) -> Headline:
    """What a run that decides no target has still found, and which samples it would need for more."""
    settled = [claim for claim in claims if claim.verdict in ("confirmed", "contradicted")]
    reasons = Counter(c.note for c in claims if c.verdict == "undecided" and c.note and not c.problems)
    tested = [*settled, *(claim for claim in claims if claim.verdict == "undecided" and claim.problems)]
    points = [f"{c.verdict.capitalize()}{' (past the paper)' * (not c.place)}: {c.statement}" for c in tested]
    points = points if len(points) <= MOST_QUOTED else []
    points += [f"{counted(count, 'claim')} can't be decided: {why}" for why, count in reasons.items()]
    text = "This run neither confirms nor contradicts the paper."
    if settled:
        text = f"This run settles {counted(len(settled), 'claim')}, but no target in full."
    return Headline("Undecided", text, points=tuple(points))


def section_of(result: TargetResult) -> str:
    """A key of `SECTIONS`."""
    return "absent" if result.reason else result.outcome or "shown"


def explanation(result: TargetResult) -> str:
    """Why the target stands where it does, in a line."""
    if result.reason:
        return result.reason
    numbers = result.numbers
    claims = [claim for claim in result.claims if claim.place]
    parts = [_tally("number", [v.verdict for v in numbers]), _tally("claim", [c.verdict for c in claims])]
    if not any(parts):
        return result.target.shows
    parts += [*qualifiers(numbers), "some kinds of sample are lacking" if result.lacks else ""]
    return "; ".join(filter(None, parts))


def absences(results: Iterable[TargetResult]) -> dict[str, list[str]]:
    """The titles of the targets that could not be computed, by reason."""
    titles: dict[str, list[str]] = {}
    for result in results:
        if result.reason:
            titles.setdefault(result.reason, []).append(result.target.title)
    return titles


def _tally(noun: str, verdicts: list[str]) -> str:
    counts = Counter(_VERDICT_WORDS.get(verdict, verdict) for verdict in verdicts)
    if len(counts) <= 1:
        return "".join(f"{counted(count, noun)} {word}" for word, count in counts.items())
    return f"{counted(len(verdicts), noun)}: " + ", ".join(f"{n} {word}" for word, n in counts.most_common())
