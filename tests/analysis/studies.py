"""Ways to build and read small studies."""

from dataclasses import replace

import numpy as np
import pandas as pd

from repro.analysis.analyse import analyse
from repro.core.run_data import RunData
from repro.protocol.targets import find_targets

NAMES = {"model": "m", "effort": "none", "dataset": "d", "problem_id": "p", "probe": "solve", "scale": ""}
NUMBERS = ("rating", "correct", "correct_authors", "thinking_tokens", "answer_tokens")


def from_rows(rows):
    usual = NAMES | dict.fromkeys(NUMBERS, np.nan) | {"cue": 0, "trial": 0, "cut": False, "truncated": False}
    samples = pd.DataFrame([usual | row for row in rows], columns=list(usual))
    kinds = dict.fromkeys(NAMES, "category") | dict.fromkeys(NUMBERS, "f4") | {"cue": "i1", "trial": "i4"}
    samples = samples.astype(kinds).assign(sample_id=np.arange(len(samples)))
    problems = samples[["dataset", "problem_id"]].astype(str).drop_duplicates().assign(rating=np.nan)
    return RunData(samples, problems, frozenset())


def ratings(probe, votes, **names):
    return [{"probe": probe, "scale": "word", "trial": t, "rating": v, **names} for t, v in enumerate(votes)]


def solves(grades, **names):
    return [{"trial": trial, "correct": grade, **names} for trial, grade in enumerate(grades)]


def result(run_data, target):
    return analyse(run_data, find_targets([target]))[0]


def cells(found):
    return {value.key: value for value in found.values if value.target == found.target.name}


def verdicts(found):
    return {value.verdict for value in cells(found).values()}


def keeping(run_data, keep):
    return replace(run_data, samples=run_data.samples[keep(run_data.samples)])


def changed(run_data, **columns):
    return replace(run_data, samples=run_data.samples.assign(**columns))


def renamed(run_data, column, names):
    return changed(run_data, **{column: run_data.samples[column].cat.rename_categories(names)})
