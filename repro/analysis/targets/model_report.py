"""The model report: whether a model knows what is hard and what cues cost it, by data set and budget."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from repro.analysis.grid import Grid
from repro.analysis.own import intervals, measures
from repro.analysis.own.auroc import CHANCE
from repro.analysis.own.cautions import cautions
from repro.analysis.own.context import printed_context, recorded_solutions
from repro.analysis.own.counts import count_samples, flagged
from repro.analysis.own.findings import CueCost, ModelFindings, Routing
from repro.analysis.own.intervals import Span
from repro.analysis.own.routing import routing
from repro.analysis.own.subjects import own_samples, untuned
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.analysis.targets.routing import FOLDS
from repro.protocol.models import label
from repro.protocol.recordings import all_recordings
from repro.protocol.targets import LEVELS, SOLVE, Ask, Target

NAME = "model_report"
ALL = "(all)"
"""In place of the name of a data set or an effort, for a figure over all of them."""
MOST_VARIANTS_TIMES_DATASETS = 400
"""The paper has 72."""
SHARES = {"truncated": "Cut off (%)", "unanswered": "Unanswered (%)", "cut": "Thinking cut (%)"}
PREDICTORS = {
    "difficulty": "Its rating",
    "confidence": "Its confidence",
    "length": "Prompt length",
    "benchmark": "Benchmark's rating",
    "chance": "Chance",
    "lead": "Rating minus length",
}
_RESULTS = {
    "problems": "Problems",
    "solutions": "Solutions",
    "accuracy": "Accuracy (%)",
    "tokens": "Tokens",
    **SHARES,
    "missing": "Missing (%)",
}
_ROUTING = {"saved": "Tokens saved (%)", "points": "Change in accuracy", "gain": "Points over a blind mix"}
_CONTEXT = {
    "accuracy": "Accuracy (%)",
    "tokens": "Tokens",
    "auroc": "AUROC of its rating",
    "hard_tokens": "Hard cues: typical tokens (%)",
    "hard_points": "Hard cues: accuracy",
}
_RUNAWAYS = "Rare runaway replies can dominate such a figure, and its interval can't allow for unseen ones."
_DIGITS = {"Problems": 0, "Solutions": 0, "Tokens": 0, _CONTEXT["auroc"]: 2}


@dataclass(frozen=True, eq=False)
class Part:
    """One model at one effort or all, on one data set or all."""

    grid: Grid
    model: str
    effort: str | None
    dataset: str | None
    counts: pd.DataFrame
    """Its rows of `count_samples`."""

    @property
    def names(self) -> tuple[str, str, str]:
        return self.model, self.dataset or ALL, self.effort or ALL

    @cached_property
    def results(self) -> dict[str, Span]:
        grid, total = self.grid, self.counts.sum(numeric_only=True)
        solutions, problems = int(total["plain_solutions"]), int(grid.known(SOLVE).any(axis=0).sum())
        if not solutions:
            return {}
        missing = 100 * max(0, 1 - total["plain_graded"] / total["plain_due"])
        return {
            "problems": Span(float(problems), problems=problems),
            "solutions": Span(float(solutions), problems=problems),
            "accuracy": measures.accuracy(grid, int(total["plain_graded"])),
            "tokens": measures.tokens(grid),
            **{name: measures.share_of(grid, name, solutions) for name in SHARES if self._records(name)},
            "missing": Span(float(missing), problems=problems),
        }

    def _records(self, name: str) -> bool:
        """In an imported table, none may mean that it does not say."""
        if name == "cut" and self.effort == "none":
            return False
        return not self.grid.run_data.imported or bool(self.grid.run_data.samples[name].any())

    @cached_property
    def predictors(self) -> dict[str, Span]:
        found = measures.predictors(self.grid)
        return found | {"chance": Span(CHANCE)} if any(span.defined for span in found.values()) else found

    @cached_property
    def cues(self) -> dict[str, CueCost]:
        return {key: _cue_cost(self.grid, cues) for key, (_, cues) in measures.CUES.items()}

    @cached_property
    def routing(self) -> Routing | None:
        return routing(self.grid)

    def behind(self, key: str) -> list[int]:
        """The samples behind the figure that has this key."""
        grid = self.grid
        if key in SHARES:
            return grid.sample_ids({SOLVE: grid.reduced(SOLVE, key) > 0})
        asks = [SOLVE, *(Ask("solve", cue=cue) for cue in measures.CUES.get(key, ("", ()))[1])]
        if key in ("difficulty", "confidence"):
            asks += filter(
                None, [measures.rated(grid, "difficulty" if key == "difficulty" else "confidence")]
            )
        return grid.sample_ids(dict.fromkeys(asks, grid.known(SOLVE)))


def _cue_cost(grid: Grid, cues: tuple[int, ...]) -> CueCost:
    return CueCost(
        tokens=measures.under_cues(grid, cues, "log_tokens").percent(),
        total_tokens=measures.cue_total(grid, cues),
        points=measures.under_cues(grid, cues, "correct").points(),
    )


@analysis(NAME)
def model_report(grid: Grid, target: Target) -> TargetResult:
    """It is about the user's own samples, or about the paper's models if the run has no others."""
    run_data, own = grid.run_data, own_samples(grid.run_data)
    subject = flagged(run_data, own if own.any() else untuned(run_data))
    subject, left_out = _first_models(subject)
    counts = count_samples(subject)
    parts = list(_parts(subject, counts))
    tables = [*_tables(parts), _context(grid.split()[0] if own.any() else grid.where([]), subject)]
    single = [part for part in parts if part.effort and part.dataset]
    frames = {
        "counts": counts.filter(regex=r"\D$"),
        "calibration": _frame(single, "level", _calibration),
        "auroc": _frame(single, "predictor", lambda part: part.predictors),
        "cue_tokens": _frame(single, "cue", lambda part: {key: part.cues[str(key)].tokens for key in LEVELS}),
        "cue_accuracy": _frame(
            single, "cue", lambda part: {key: part.cues[str(key)].points for key in LEVELS}
        ),
    }
    return TargetResult(
        target,
        tuple(table for table in tables if table.rows),
        frames={name: frame for name, frame in frames.items() if not frame.empty},
        notes=(printed_context(), *left_out),
        models=tuple(_findings([part for part in parts if part.model == model]) for model in subject.models),
    )


def _first_models(grid: Grid) -> tuple[Grid, list[str]]:
    """As many as `MOST_VARIANTS_TIMES_DATASETS` allows, and a sentence if that is not all."""
    sizes = np.cumsum([len(grid.where([model]).rows) * len(grid.datasets) for model in grid.models])
    count = max(1, int((sizes <= MOST_VARIANTS_TIMES_DATASETS).sum()))
    if count == len(sizes):
        return grid, []
    kept = flagged(grid.run_data, grid.run_data.samples["model"].isin(grid.models[:count]))
    return kept, [
        f"This covers only the first {count} of {len(sizes):,} models. Split the run to see the others."
    ]


def _parts(grid: Grid, counts: pd.DataFrame) -> Iterator[Part]:
    """The last of a model's data sets, and of a data set's efforts, stands for all of them."""
    for model in grid.models:
        own = counts[counts["model"] == model]
        datasets = [name for name in grid.datasets if name in set(own["dataset"])]
        for dataset in (*datasets, *[None] * (len(datasets) > 1)):
            here = own[own["dataset"] == dataset] if dataset else own
            efforts = [name for name in grid.efforts if name in set(here["effort"])]
            for effort in (*efforts, *[None] * (len(efforts) > 1)):
                part = grid.where(
                    [model], [effort] if effort else efforts, [dataset] if dataset else datasets
                )
                yield Part(part, model, effort, dataset, here[here["effort"] == effort] if effort else here)


def _findings(parts: list[Part]) -> ModelFindings:
    whole = parts[-1]
    efforts = {part.effort: part for part in parts if part.dataset == whole.dataset and part.effort}
    single = [part for part in parts if part.effort and part.dataset]
    return ModelFindings(
        model=whole.model,
        datasets=whole.grid.datasets,
        cautions=tuple(
            each for part in single for each in cautions(part.grid, next(part.counts.itertuples()))
        ),
        accuracy={name: part.results["accuracy"] for name, part in efforts.items() if part.results},
        rated=measures.rated(whole.grid, "difficulty") is not None,
        predictors=whole.predictors,
        cues={name: {key: part.cues[key] for key in ("easy", "hard")} for name, part in efforts.items()},
        routing=whole.routing,
        dataset_cues={
            name: {
                key: {p.dataset: p.cues[key] for p in parts if p.dataset and p.effort == name}
                for key in ("easy", "hard")
            }
            for name in efforts
        },
        # A data set's last part stands for all of its efforts.
        dataset_ratings={part.dataset: part.predictors["difficulty"] for part in parts if part.dataset},
    )


def _tables(parts: list[Part]) -> Iterator[Table]:
    by_effort = [part for part in parts if part.effort]
    cues = {key: words for key, (words, _) in measures.CUES.items()}
    yield _table(
        "results",
        "Accuracy and tokens, with no cue",
        _RESULTS,
        ((part, part.results) for part in by_effort),
        "A reply is cut off when it reaches the cap on tokens, and unanswered when the grader finds no answer in it. "
        "Both are graded as they stand. Thinking is cut when it reaches its budget, as the protocol intends. A missing "
        "solution is undrawn or ungraded, and counts as neither right nor wrong. Tokens are the mean of thinking and "
        f"answer together. {_RUNAWAYS}",
    )
    yield _table(
        "auroc",
        "How well ratings predict failure (AUROC)",
        PREDICTORS,
        ((part, part.predictors) for part in parts),
        "The chance that a failed solution's problem ranks as harder than a right one's, within one data set and "
        "budget. 1 is perfect. It needs both failures and successes.",
        digits=2,
    )
    yield _table(
        "cue_tokens",
        "What a cue does to the tokens of a typical reply, in percent",
        cues,
        ((part, {key: cost.tokens for key, cost in part.cues.items()}) for part in by_effort),
        "Ratios of geometric means, against no cue on the same problems.",
    )
    yield _table(
        "cue_total_tokens",
        "What a cue does to total tokens, in percent",
        cues,
        ((part, {key: cost.total_tokens for key, cost in part.cues.items()}) for part in by_effort),
        f"Ratios of totals, against no cue on the same problems. {_RUNAWAYS}",
    )
    yield _table(
        "cue_accuracy",
        "What a cue does to accuracy, in points",
        cues,
        ((part, {key: cost.points for key, cost in part.cues.items()}) for part in by_effort),
        "Against no cue, on the same problems. About one interval in twenty misses the truth by chance.",
    )
    routed = [part for part in parts if not part.effort and part.routing]
    yield _table(
        "routing",
        "What choosing the budget by rating would save",
        _ROUTING,
        ((part, {key: getattr(part.routing, key) for key in _ROUTING}) for part in routed),
        f"Against always taking the costliest budget. The rule is fitted on {FOLDS - 1} of {FOLDS} parts of the "
        "problems and scored on the other, and the rating's own tokens count. A blind mix spends as many tokens on "
        "budgets chosen at random. Intervals take the fitted rules as given.",
    )


def _table(
    kind: str,
    title: str,
    columns: Mapping[str, str],
    found: Iterable[tuple[Part, Mapping[str, Span]]],
    note: str,
    digits: int = 1,
) -> Table:
    def row(part: Part, spans: Mapping[str, Span]) -> Row:
        cells = (
            _value(NAME, ".".join((kind, *part.names, key)), spans.get(key), partial(part.behind, key))
            for key in columns
        )
        budget = part.grid.run_data.budgets.get((part.model, part.effort or ""))
        words = f"{part.effort} ({budget:,})" if budget else part.effort or "all budgets"
        return Row(words, tuple(cells), f"{label(part.model)} on {label(part.dataset or 'all data sets')}")

    rows = tuple(row(part, spans) for part, spans in found)
    table = Table(f"{NAME}_{kind}", title, "Budget", tuple(columns.values()), rows, digits, note, _DIGITS)
    return table.without_blanks()


def _value(target: str, key: str, span: Span | None, behind: Callable[[], list[int]] = list) -> Value | None:
    if span is None or not span.defined:
        return None
    return Value(target, key, span.value, span.low, span.high, problems=span.problems, rests_on=behind)


def _context(paper: Grid, subject: Grid) -> Table:
    """The paper's models on the run's problems if it has them, and otherwise in the shipped recording."""
    paper = paper.where(datasets=subject.run_data.paper_datasets & set(subject.datasets))
    note = "Measured in this run, on the paper's data sets that your model met."
    if not (paper.rows and paper.datasets):
        recording = next(iter(all_recordings().values()))
        paper = Grid.of(recorded_solutions(recording))
        note = (
            f"These are other problems than yours, so take them as a rough guide. They are {len(paper.dataset_of)} "
            f"from {label(recording.dataset)}, in runs that one of the paper's authors published "
            f"({recording.credit}). They hold no ratings."
        )

    def row(model: str, effort: str) -> Row:
        grid = paper.where([model], [effort])
        hard = _cue_cost(grid, measures.CUES["hard"][1])
        solutions = int(grid.known(SOLVE).sum() * np.nan_to_num(grid.arrays.usual_trials(SOLVE)))
        auroc = measures.predictors(grid)["difficulty"]
        spans = (measures.accuracy(grid, solutions), measures.tokens(grid), auroc, hard.tokens, hard.points)
        cells = (
            _value(f"{NAME}_paper", f"{model}.{effort}.{key}", span)
            for key, span in zip(_CONTEXT, spans, strict=True)
        )
        return Row(label(model), tuple(cells), f"Effort: {effort}")

    efforts = [effort for effort in paper.efforts if effort in subject.efforts] or paper.efforts
    rows = tuple(row(model, effort) for effort in efforts for model in paper.where(efforts=[effort]).models)
    title, columns = "The paper's models, for context", tuple(_CONTEXT.values())
    return Table(f"{NAME}_paper", title, "Model", columns, rows, 1, note, _DIGITS).without_blanks()


def _calibration(part: Part) -> dict[int, Span]:
    """The share of failed solutions at each rated level, in percent."""
    level = measures.levels(part.grid, measures.rated(part.grid, "difficulty"))[0]
    failure = 1 - part.grid.accuracy()[0]
    trials = part.counts["plain_graded"].sum() / max(1, (~np.isnan(failure)).sum())
    return {
        at: intervals.share(failure[level == at], int(trials * (level == at).sum())).scaled(100)
        for at in LEVELS
    }


def _frame[Key](parts: list[Part], name: str, spans: Callable[[Part], Mapping[Key, Span]]) -> pd.DataFrame:
    rows = [(*part.names, key, *span) for part in parts for key, span in spans(part).items() if span.defined]
    return pd.DataFrame(rows, columns=["model", "dataset", "effort", name, *Span._fields])
