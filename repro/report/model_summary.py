"""The model report's opening: what can't be trusted, and then plain answers to its questions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan

from repro.analysis.own.auroc import CHANCE
from repro.analysis.own.findings import Caution, CueCost, Doubt, ModelFindings
from repro.analysis.own.intervals import FEWEST, Span
from repro.analysis.results import TargetResult
from repro.analysis.targets.routing import FOLDS
from repro.protocol.models import label
from repro.protocol.targets import DIFFICULTY_LABELS
from repro.report.text_tables import counted, listed

CAUTIONS = "Read this first: some figures can't be trusted"
USEFUL = 0.6
"""An AUROC that is surely below this is of little use."""
SMALL_TOKENS, SMALL_POINTS = 10, 5
"""A change that is surely smaller than this, in percent or in points, counts as little."""

_DOUBTS: dict[Doubt, tuple[str, str]] = {
    "truncated": (
        "replies cut off",
        "{count} of {total} solutions were cut off at the cap on tokens{where}. Accuracy and tokens are too low, "
        "and a cue can't lengthen such a reply. Raise --max-tokens.",
    ),
    "unanswered": (
        "replies without an answer",
        "The grader found no answer in {count} of {total} solutions{where}. They count as wrong, so accuracy may "
        "measure their form. Read some on the page.",
    ),
    "overran": (
        "thinking past its budget",
        "In {count} of {total} solutions, the answer closes a thinking block{where}. The model went on thinking "
        "after it was told to stop, so its budget did not hold, and those tokens count as answer.",
    ),
    "missing": (
        "solutions missing",
        "{count} of {total} solutions are undrawn or ungraded{where}, and the rest may not be typical. "
        "`repro status` tells which.",
    ),
    "unrated": ("ratings missing", "{count} of {total} votes on difficulty have no rating{where}."),
    "redrawn": (
        "samples redrawn",
        "{count} of {total} samples were drawn again after a fault{where}. That favours short replies.",
    ),
    "label_mass": (
        "labels held little probability",
        "The five rating labels held only {medians} of the model's probability{where}. It would have said something "
        "else, so its ratings were forced on it.",
    ),
    "constant": (
        "constant ratings",
        "It gave every problem the same rating, level {levels} of 5{where}. Such ratings predict nothing.",
    ),
    "all_wrong": (
        "no successes",
        "All {total} solutions without a cue were wrong{where}. No rating can predict failure there, and a cue has "
        "no accuracy to lose. Use easier problems, or more tokens.",
    ),
    "all_right": (
        "no failures",
        "All {total} solutions without a cue were right{where}. No rating can predict failure there. "
        "Use harder problems.",
    ),
    "cut": (
        "thinking at its budget",
        "{count} of {total} solutions used their whole thinking budget{where}. A cue can't lengthen such thinking, "
        "so its effect on tokens is understated.",
    ),
}
"""For each, the mark that goes on every output, and the sentence."""
_ON_OUTCOMES: set[Doubt] = {"truncated", "unanswered", "overran", "missing", "redrawn"}
ON_RATINGS: set[Doubt] = {*_ON_OUTCOMES, "unrated", "label_mass"}


def summary_title(models: Sequence[ModelFindings]) -> str:
    datasets = dict.fromkeys(label(name) for found in models for name in found.datasets)
    return f"{listed([label(found.model) for found in models])} on {listed(list(datasets))}"


def caution_marks(models: Sequence[ModelFindings]) -> list[str]:
    return [f"caution: {mark}" for mark in marks_of(caution for each in models for caution in each.cautions)]


def marks_of(cautions: Iterable[Caution]) -> list[str]:
    found = {caution.doubt for caution in cautions}
    return [mark for doubt, (mark, _) in _DOUBTS.items() if doubt in found]


def opening(result: TargetResult) -> list[tuple[str, list[str]]]:
    """Headings, each with its sentences."""
    several = len(result.models) > 1
    questions = {
        CAUTIONS: _cautions,
        "Does it know what is hard?": _knowing,
        "What do cues cost it?": _cue_costs,
        "What would routing by its rating save?": _routing,
        "How well does it do?": _accuracy,
    }
    blocks = [
        (heading, [f"{label(m.model)}: " * several + line for m in result.models for line in answer(m)])
        for heading, answer in questions.items()
    ]
    blocks.append(("For context", [*result.notes, "Every range in brackets is a 95% interval."]))
    return [(heading, sentences) for heading, sentences in blocks if sentences]


def _cautions(found: ModelFindings) -> Iterator[str]:
    for doubt, (_, sentence) in _DOUBTS.items():
        if own := [caution for caution in found.cautions if caution.doubt == doubt]:
            counts = sorted({caution.count for caution in own})
            yield sentence.format(
                count=f"{sum(caution.count for caution in own):,}",
                total=f"{sum(caution.total for caution in own):,}",
                where=_where(found, own),
                medians=" to ".join(dict.fromkeys(f"{count:.1%}" for count in (counts[0], counts[-1]))),
                levels=" or ".join(f"{count:.0f}" for count in counts),
            )


def _where(found: ModelFindings, cautions: Sequence[Caution]) -> str:
    """Nothing if they cover all that the model met."""
    datasets: dict[tuple[str, ...], list[str]] = {}
    for dataset in found.datasets:
        if efforts := tuple(
            e for e in found.cues if any((c.effort, c.dataset) == (e, dataset) for c in cautions)
        ):
            datasets.setdefault(efforts, []).append(label(dataset))
    places = (
        f"at effort {listed(efforts)} " * (len(efforts) < len(found.cues))
        + f"on {listed(names)}" * (len(names) < len(found.datasets))
        for efforts, names in datasets.items()
    )
    words = [place.strip() for place in places if place]
    if all(caution.cues for caution in cautions):
        cues = sorted({cue for caution in cautions for cue in caution.cues})
        words.append(
            listed([f"under the cue {DIFFICULTY_LABELS[c - 1]}" if c else "with no cue" for c in cues])
        )
    return f" ({'; '.join(words)})" if words else ""


def _doubted(found: ModelFindings, doubts: set[Doubt], effort: str | None = None) -> str:
    marks = marks_of(
        each for each in found.cautions if effort in (None, each.effort) and each.doubt in doubts
    )
    return f" Caution: {listed(marks)}." if marks else ""


def _figure(span: Span, form: str, unit: str = "") -> str:
    ends = "" if isnan(span.low) else f" [{span.low:{form}}, {span.high:{form}}]"
    return f"{span.value:{form}}{unit}{ends}"


def _knowing(found: ModelFindings) -> Iterator[str]:
    rating, parts = found.predictors["difficulty"], len(found.cues) * len(found.datasets)
    if not found.rated:
        yield "This run can't tell, since it has no difficulty ratings. The target model_report draws them."
    elif sum(caution.doubt == "constant" for caution in found.cautions) == parts:
        yield f"Its ratings don't show it, since they never vary within a data set.{_doubted(found, ON_RATINGS)}"
    elif not rating.defined:
        yield "This run can't tell. That takes rated problems with both failures and successes in one data set."
    else:
        yield (
            f"{_judged(rating)} On {counted(rating.problems, 'problem')}, its ratings predict its failures with an "
            f"AUROC of {_figure(rating, '.2f')}, where chance gives {CHANCE:.2f}.{_doubted(found, ON_RATINGS)}"
        )
        above, below = _sides(found.dataset_ratings, CHANCE)
        if below and (above or not rating.high < CHANCE):
            yield f"The data sets differ: on {below}, it fails more often on the problems that it rates easier."
        elif above and not rating.low > CHANCE:
            yield f"The data sets differ: on {above}, its ratings do predict its failures."
        yield from _baselines(found.predictors)


def _sides(spans: Mapping[str, Span], origin: float, margin: float = 0) -> tuple[str, str]:
    """The data sets that are surely above `origin`, and those surely below it, by more than `margin`."""
    above = [label(name) for name, span in spans.items() if span.low > origin + margin]
    below = [label(name) for name, span in spans.items() if span.high < origin - margin]
    return listed(above) if above else "", listed(below) if below else ""


def _judged(auroc: Span) -> str:
    if auroc.low > CHANCE:
        return "Yes, but only slightly." if auroc.high < USEFUL else "Yes."
    if auroc.high < CHANCE:
        return "No: it fails more often on the problems that it rates easier."
    return "No, or hardly." if auroc.high < USEFUL else "Too few problems to tell."


def _baselines(predictors: dict[str, Span]) -> Iterator[str]:
    length, lead, benchmark = (predictors[key] for key in ("length", "lead", "benchmark"))
    if length.defined and lead.defined:
        # On a few problems the paired interval is the narrower one, so the rating's own must agree with it.
        rating, words = predictors["difficulty"], "can't be told apart from that"
        if lead.low > 0 and rating.low > length.value:
            words = "beat that"
        elif lead.high < 0 and rating.high < length.value:
            words = "do worse"
        yield f"The length of the prompt alone gives {_figure(length, '.2f')}, and its ratings {words}."
    if benchmark.defined:
        yield f"The benchmark's own rating, where it has one, gives {_figure(benchmark, '.2f')}."


def _cue_costs(found: ModelFindings) -> Iterator[str]:
    lines = [
        f"At effort {effort}, {_cost(kind, cost, found.dataset_cues[effort][kind])}"
        f"{_doubted(found, {*_ON_OUTCOMES, 'cut'}, effort)}"
        for effort, costs in found.cues.items()
        for kind in ("hard", "easy")
        if (cost := costs[kind]).tokens.defined or cost.points.defined
    ]
    yield from lines or [
        "This run can't tell, since it has no cued solutions. The target model_report draws them."
    ]


def _cost(kind: str, cost: CueCost, datasets: Mapping[str, CueCost]) -> str:
    clear, unclear = [], []
    for noun, field, unit, small in (
        ("a typical reply's tokens", "tokens", "%", SMALL_TOKENS),
        ("total tokens", "total_tokens", "%", SMALL_TOKENS),
        ("accuracy", "points", " points", SMALL_POINTS),
    ):
        span: Span = getattr(cost, field)
        effect = f"{noun} ({_figure(span, '+z.1f', unit)})"
        up, down = _sides({name: getattr(each, field) for name, each in datasets.items()}, 0, small)
        if field == "total_tokens" and not (
            span.low > max(0, cost.tokens.value) or span.high < min(0, cost.tokens.value)
        ):
            continue  # it says no more than the typical reply does
        if (up and not span.low > 0) or (down and not span.high < 0):
            ways = (f"{way} on {names}" for way, names in (("up", up), ("down", down)) if names)
            clear.append(
                f"moves {noun} {' and '.join(ways)} ({_figure(span, '+z.1f', unit)} over all data sets)"
            )
        elif span.low > 0 or span.high < 0:
            clear.append(f"{'raises' if span.low > 0 else 'lowers'} {effect}")
        elif -small < span.low and span.high < small:
            clear.append(f"hardly changes {effect}")
        elif span.value == 0 and span.problems >= FEWEST and isnan(span.low):
            clear.append(f"made no difference on any problem to {noun}")
        elif span.defined:
            unclear.append(effect)
    if not clear:
        return f"there are too few problems to tell what calling a problem {kind} does to {' or '.join(unclear)}."
    rest = "".join(f" There are too few problems to tell for {effect}." for effect in unclear)
    return f"calling a problem {kind} {listed(clear)}.{rest}"


def _routing(found: ModelFindings) -> Iterator[str]:
    if not (routing := found.routing):
        yield (
            f"This run can't tell. Routing needs ratings, and solutions at two budgets or more on {FOLDS} problems."
        )
        return
    if routing.gain.low > 0:
        verdict = "The rating helps"
    elif routing.gain.high < SMALL_POINTS:
        verdict = "The rating adds little or nothing"
    else:
        verdict = "There are too few problems to tell whether the rating helps"
    yield (
        f"Against always taking effort {routing.against}, choosing the budget by rating changes tokens by "
        f"{_figure(routing.saved.scaled(-1), '+z.1f', '%')} and accuracy by "
        f"{_figure(routing.points, '+z.1f', ' points')}. {verdict}: it gains "
        f"{_figure(routing.gain, '+z.1f', ' points')} over choosing at random for the same cost."
        f"{_doubted(found, ON_RATINGS)}"
    )


def _accuracy(found: ModelFindings) -> Iterator[str]:
    graded = [
        f"{_figure(s, '.1f', '%')} at effort {effort}" for effort, s in found.accuracy.items() if s.defined
    ]
    if graded:
        problems = counted(max(span.problems for span in found.accuracy.values()), "problem")
        yield f"On {problems}, its accuracy is {listed(graded)}.{_doubted(found, _ON_OUTCOMES)}"
