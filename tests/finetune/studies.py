from dataclasses import replace

from repro.problems.load import load_datasets
from repro.protocol.profile import load_profile
from repro.protocol.study import design_study
from repro.protocol.targets import find_targets


def study_of(profile="smoke", data="mini", targets=("figure_a2",), unexplained=False, **changes):
    """With `unexplained`, CoordinationQA comes without solutions, as the real set does."""
    datasets = [
        replace(dataset, problems=tuple(replace(problem, solutions=()) for problem in dataset.problems))
        if unexplained and dataset.key == "coordination"
        else dataset
        for dataset in load_datasets(data)
    ]
    return design_study(find_targets(list(targets)), load_profile(profile, **changes), datasets)
