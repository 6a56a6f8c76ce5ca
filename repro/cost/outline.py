"""A study for planning, made without a download."""

from repro.engines.options import EngineOptions
from repro.problems.problem import DATASETS, Dataset, Problem
from repro.protocol.profile import Profile
from repro.protocol.study import Study, design_study
from repro.protocol.targets import find_targets
from repro.run.planning import plan_study, with_engine
from repro.run.problems import stored_problems
from repro.run.provenance import read_setup
from repro.run.store import Store

QUESTION_KINDS = ("EC", "TOM", "JP")
"""CoordinationQA's, which end its ids. Appendix C takes one kind."""


def outline_study(targets: list[str], profile: Profile, options: EngineOptions, store: Store | None) -> Study:
    """Upstream's data sets have known sizes. Problems that the run doesn't hold yet are left blank."""
    if profile.problems or profile.data != "upstream":
        return plan_study(targets, profile, options)
    known: list[Problem] = []
    if store and (setup := read_setup(store)):
        known = [p for p in stored_problems(store).values() if setup.origins.get(p.dataset) == "upstream"]
    datasets = [_outline(key, [p for p in known if p.dataset == key]) for key in profile.datasets]
    return design_study(find_targets(targets), with_engine(profile, options), datasets)


def _outline(key: str, known: list[Problem]) -> Dataset:
    blank = [
        Problem(key, f"blank{place}-{QUESTION_KINDS[place % 3]}", "math", question="")
        for place in range(len(known), DATASETS[key])
    ]
    return Dataset(key, "upstream", (*known, *blank)[: DATASETS[key]], {})
