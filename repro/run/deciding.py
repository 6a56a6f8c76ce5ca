"""The look that `--until-decided` takes after each round."""

from collections import Counter

from repro.analysis.claims.sequential import Look, look
from repro.core.console import say
from repro.protocol.allocation import Allocation
from repro.protocol.study import Study
from repro.store.database import Store, read_run
from repro.store.loading import load_run_data


class Decider:
    def __init__(self, store: Store, study: Study) -> None:
        self._store, self._study = store, study
        self._last: tuple[int, Look] | None = None

    def next_round(self, allocation: Allocation, drawn: int) -> Allocation | None:
        """None once the claims are settled, or nothing is left that could settle them.

        A resumed run passes rounds that it already holds. While `drawn` stays the same, the last look stands.
        """
        if self._last is None or self._last[0] != drawn:
            with read_run(self._store.folder) as snapshot:
                self._last = drawn, look(load_run_data(snapshot), self._study.targets, allocation.sizes)
            say(f"After up to {allocation.problems} problems: {_in_words(self._last[1])}.")
        seen = self._last[1]
        return (
            None if seen.settled else allocation.advanced(seen.wanted if seen.decisions else [allocation.at])
        )


def _in_words(seen: Look) -> str:
    if not seen.decisions:
        return "no claim of these targets can be tested on this run"
    confirmed = Counter(seen.decisions.values())["confirmed"]
    others = (f"{name} {state}" for name, state in seen.decisions.items() if state != "confirmed")
    return "; ".join([f"{confirmed} of {len(seen.decisions)} claims confirmed", *others])
