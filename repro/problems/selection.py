"""Seeded orders in which every prefix is stratified."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest

from repro.problems.problem import Problem

SEED = "difficulty-perception-1"
"""Not the run's seed: every run, whatever its seed, takes the same problems."""


def shuffled(problems: Iterable[Problem]) -> list[Problem]:
    """Ordered by a hash, so that neither the order of rows nor the Python release changes the draw."""
    return sorted(problems, key=lambda problem: hashlib.sha256(f"{SEED}:{problem.id}".encode()).digest())


def deciles(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Ten shuffled groups of equal size, from the lowest ratings to the highest."""
    ranked = sorted(problems, key=lambda problem: (problem.rating, problem.id))
    size = len(ranked)
    return [shuffled(ranked[size * tenth // 10 : size * (tenth + 1) // 10]) for tenth in range(10)]


def round_robin(groups: Iterable[Iterable[Problem]]) -> Iterator[Problem]:
    return (problem for turn in zip_longest(*groups) for problem in turn if problem)


def in_proportion(problems: Sequence[Problem], stratum: Callable[[Problem], Hashable]) -> list[Problem]:
    """Every prefix holds each stratum in the share that it has of the whole."""
    strata = defaultdict(list)
    for problem in shuffled(problems):
        strata[stratum(problem)].append(problem)
    places = {p.id: (at + 0.5) / len(group) for group in strata.values() for at, p in enumerate(group)}
    return sorted((problem for group in strata.values() for problem in group), key=lambda p: places[p.id])
