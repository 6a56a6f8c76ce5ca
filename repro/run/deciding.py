"""The look that `--until-decided` takes after each round."""

import dataclasses

import pandas as pd

from repro.analysis.sequential import decide
from repro.console import say
from repro.protocol.study import Study
from repro.run.evidence import load_evidence
from repro.run.store import Store, read_run


def claims_decided(store: Store, study: Study, problems: int) -> bool:
    """Whether the first `problems` settle every claim of the targets. Later ones may be half done, so they wait."""
    with read_run(store.folder) as snapshot:
        evidence = load_evidence(snapshot)
        finished = [(problem.dataset, problem.id) for problem in study.problems[:problems]]

        def prefix(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[pd.MultiIndex.from_frame(frame[["dataset", "problem_id"]]).isin(finished)]

        seen = dataclasses.replace(
            evidence, samples=prefix(evidence.samples), problems=prefix(evidence.problems)
        )
        claims = decide(seen, study.targets)
    states = "; ".join(f"{name} {state}" for name, state in claims.items())
    say(f"After {problems} problems: {states or 'no claim of these targets can be tested on this run'}.")
    return bool(claims) and "undecided" not in claims.values()
