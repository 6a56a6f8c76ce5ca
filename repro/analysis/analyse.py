"""A run's samples in, each target's results out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from math import nan

from repro.analysis.claims.definitions import claims_of
from repro.analysis.claims.judging import covered, in_words, judge_claim, tested_on
from repro.analysis.correlations import FEWEST_POINTS
from repro.analysis.grid import Grid
from repro.analysis.registry import analyses
from repro.analysis.results import Claim, TargetResult
from repro.core.run_data import RunData
from repro.protocol.targets import NEEDS, Target
from repro.protocol.tuning import is_tuned


def analyse(run_data: RunData, targets: Sequence[Target]) -> list[TargetResult]:
    """One result for each target, in order. The same samples give the same results, in any order of rows."""
    grids = cache(partial(study_grid, run_data))
    claim = cache(lambda name: _unless_too_few(judge_claim(grids(False), name)))
    results = []
    for target in targets:
        result = _compute(grids(target.finetuned), target)
        if not result.reason:
            result = replace(result, claims=(*result.claims, *map(claim, claims_of([target]))))
            result = replace(result, covers=_covered_by_claims(grids(False), target))
        results.append(_without_verdicts(result, reason) if (reason := run_data.no_verdicts) else result)
    return results


def study_grid(run_data: RunData, finetuned: bool = False) -> Grid:
    """Appendix C's fine-tuned models, or all the others: no target mixes them."""
    models = run_data.samples["model"]
    unwanted = [model for model in models.cat.categories if is_tuned(model) != finetuned]
    if unwanted:
        run_data = replace(run_data, samples=run_data.samples[~models.isin(unwanted)])
    return Grid.of(run_data)


def _compute(grid: Grid, target: Target) -> TargetResult:
    lacks = tuple(need for need in target.needs if not _has(grid, need))
    kinds = in_words(NEEDS[need][-1] for need in lacks)
    reason = f"The run has no {kinds}{' from fine-tuned models' if target.finetuned else ''}."
    if lacks == target.needs:
        return TargetResult(target, reason=reason, lacks=lacks)
    result = analyses()[target.name](grid, target)
    if result.models:  # the model report says in its own words what it lacks
        return replace(result, lacks=lacks)
    if result.reason:
        return replace(result, lacks=lacks, reason=reason if lacks else result.reason)
    return replace(
        result, lacks=lacks, notes=(*result.notes, *([reason] if lacks else []), *_coverage(result))
    )


def _unless_too_few(claim: Claim) -> Claim:
    """A few problems decide nothing, and their correlation of 1 or -1 would only mislead."""
    return replace(claim, value=nan, low=nan, high=nan) if claim.problems < FEWEST_POINTS else claim


def _covered_by_claims(grid: Grid, target: Target) -> str:
    tested = [set(tested_on(grid, test).rows) for test in claims_of([target]).values() if test.place]
    common = set.intersection(*tested) if tested else set()
    return covered(grid.keeping([row in common for row in grid.rows])) if common else ""


def _coverage(result: TargetResult) -> list[str]:
    judged = sum(value.verdict != "not_comparable" for value in result.numbers)
    if not 0 < judged < len(result.numbers):
        return []
    return [f"Only {judged} of the paper's {len(result.numbers)} numbers here can be compared with this run."]


def _has(grid: Grid, need: str) -> bool:
    probe = need.partition(".")[0]
    return any(grid.known(ask).any() for ask in NEEDS[need] if ask.probe == probe)


def _without_verdicts(result: TargetResult, reason: str) -> TargetResult:
    """Done here for every target, so that no analysis can forget it."""
    tables = (table.map(partial(replace, verdict="not_comparable")) for table in result.tables)
    claims = (replace(claim, verdict="untested", note=reason) for claim in result.claims)
    return replace(result, tables=tuple(tables), claims=tuple(claims))
