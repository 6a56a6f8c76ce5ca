"""The conditions under which a run's samples were drawn, and where two runs differ in them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from repro.store.database import Store
from repro.store.grades import ANSWERS, PROGRAMS
from repro.store.provenance import Setup, read_setup, read_steps

WORDING = ("cues", "rating_prompts", "system_prompt")
"""The fields of a profile that change prompts."""
_UNSEEN = ("rating", "solutions")
"""The fields of a problem that neither a model nor the grader reads."""


@dataclass(frozen=True)
class Conditions:
    """Of a run's current samples."""

    name: str
    setup: Setup
    variants: dict[tuple[str, str], dict[str, Any]]
    """By model and effort, the settings and the `fingerprint`. An imported variant has only the last."""
    problems: dict[tuple[str, str], str]
    """By data set and id, a hash of the statement, the answers and the tests. An imported table has none."""
    prompts: dict[tuple[str, str, str, str, int], str]
    """By data set, problem id, probe, scale and cue, the fingerprint."""
    wording: dict[str, Any]
    graders: dict[str, str | None]
    """The versions that graded its programs and its other answers, by their keys, if it has any graded."""


def read_conditions(store: Store, name: str) -> Conditions:
    variants = store.query("SELECT model, effort, fingerprint, settings FROM variants WHERE current")
    prompts = "SELECT dataset, problem_id, probe, scale, cue, fingerprint FROM prompts WHERE current"
    profile = latest_profile(read_steps(store))
    return Conditions(
        name=name,
        setup=read_setup(store) or Setup(),
        variants={
            (m, e): json.loads(fields or "{}") | {"fingerprint": mark} for m, e, mark, fields in variants
        },
        problems={
            (d, i): _digest(body)
            for d, i, body in store.db.execute("SELECT dataset, problem_id, body FROM problems")
        },
        prompts={row[:-1]: row[-1] for row in store.query(prompts)},
        wording={field: profile.get(field) or None for field in WORDING},
        graders={
            kind.key: store.get("run", kind.key) for kind in (ANSWERS, PROGRAMS) if _graded(store, kind.kinds)
        },
    )


def latest_profile(steps: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Any]:
    """The fields of the profile that last drew samples into a run; none if they were imported or recorded."""
    return next((step["profile"] for step in reversed(list(steps.values())) if "profile" in step), {})


def _digest(body: str) -> str:
    fields = {name: value for name, value in json.loads(body).items() if value and name not in _UNSEEN}
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _graded(store: Store, kinds: str) -> bool:
    return bool(
        store.query(
            f"""SELECT 1 FROM problems CROSS JOIN prompts p USING (dataset, problem_id)
                CROSS JOIN variants v CROSS JOIN samples s ON (s.variant, s.prompt) = (v.id, p.id)
                CROSS JOIN grades ON sample = s.id
                WHERE json_extract(body, '$.kind') {kinds} AND verdict != 'imported' LIMIT 1"""
        )
    )


def differing[Key](one: Mapping[Key, Any], other: Mapping[Key, Any]) -> list[Key]:
    """The keys that both have, with other values."""
    return [key for key, value in one.items() if other.get(key, value) != value]


def contrasts(one: Mapping[str, Any], other: Mapping[str, Any], fields: Iterable[str]) -> Iterator[str]:
    """Such as "temperature (0.6 against 1.0)", for each field that differs."""
    for field in fields:
        if (ours := one.get(field)) != (theirs := other.get(field)):
            yield f"{field} ({'unset' if ours is None else ours} against {'unset' if theirs is None else theirs})"


def reworded(one: Conditions, other: Conditions) -> list[str]:
    """The kinds of prompt that two drawn runs word differently, on problems that are the same in both."""
    changed = set(differing(one.problems, other.problems))
    if fields := differing(one.wording, other.wording):
        return [field.replace("_", " ") for field in fields]
    places = (place for place in differing(one.prompts, other.prompts) if place[:2] not in changed)
    return list(dict.fromkeys(f"{probe} prompts on {dataset}" for dataset, _, probe, *_ in places))
