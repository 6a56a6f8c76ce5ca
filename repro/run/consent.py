"""No money is spent without a cap or a yes."""

from collections.abc import Sequence

from repro.errors import ReproError
from repro.protocol.study import Study
from repro.protocol.variant import OPEN_ENGINES, Variant
from repro.run.options import RunOptions
from repro.run.store import Store


def require_consent(study: Study, store: Store, options: RunOptions, owing: Sequence[Variant]) -> None:
    may_cost = any(v.engine not in OPEN_ENGINES for v in owing) or any(t.finetuned for t in study.targets)
    if not may_cost or study.profile.rehearsal or options.engines.max_dollars is not None:
        return
    from repro.cost.estimate import estimate

    expected = estimate(study, store, options.engines, options.literal)
    if not expected.paid:
        return
    unpriced = (
        f", and more for {', '.join(expected.unpriced)}, whose price is unknown" if expected.unpriced else ""
    )
    cost = f"This run will spend about ${expected.dollars:,.2f} on API calls{unpriced}."
    if not (options.confirm and options.confirm(cost)):
        raise ReproError(f"{cost} Nothing was spent. Set a cap with --max-dollars, or agree with --yes.")
