"""The three takeaways. They are claims and nothing else, which `expected/claims.toml` lists."""

from repro.analysis.claims import claims_of, measure_claim
from repro.analysis.grid import Grid
from repro.analysis.registry import analysis, nothing
from repro.analysis.results import TargetResult
from repro.protocol.targets import Target


@analysis("takeaway1", "takeaway2", "takeaway3")
def takeaway(grid: Grid, target: Target) -> TargetResult:
    measures = (measure_claim(grid, test) for test in claims_of([target]).values())
    return (
        TargetResult(target) if any(measure and measure.problems for measure in measures) else nothing(target)
    )
