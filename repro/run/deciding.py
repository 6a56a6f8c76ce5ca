"""The look that `--until-decided` takes after each round."""

import dataclasses

import pandas as pd

from repro.analysis.sequential import decide
from repro.core.console import say
from repro.protocol.study import Study
from repro.store.database import Store, read_run
from repro.store.loading import load_run_data


def claims_decided(store: Store, study: Study, problems: int) -> bool:
    """Whether the first `problems` settle every claim of the targets. Later ones may be half done, so they wait."""
    with read_run(store.folder) as snapshot:
        run_data = load_run_data(snapshot)
        finished = [(problem.dataset, problem.id) for problem in study.problems[:problems]]

        def prefix(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[pd.MultiIndex.from_frame(frame[["dataset", "problem_id"]]).isin(finished)]

        seen = dataclasses.replace(
            run_data, samples=prefix(run_data.samples), problems=prefix(run_data.problems)
        )
        claims = decide(seen, study.targets)
    states = "; ".join(f"{name} {state}" for name, state in claims.items())
    say(f"After {problems} problems: {states or 'no claim of these targets can be tested on this run'}.")
    return bool(claims) and "undecided" not in claims.values()
