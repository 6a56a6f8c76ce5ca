"""Runs that were drawn apart, as on several machines, into one new run."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

from repro.core.errors import ReproError
from repro.engines.api import spending
from repro.engines.api.account import SERVED_TOPIC
from repro.grading.grade import GRADINGS
from repro.grading.grader import Grader
from repro.run.grading import regrade_run
from repro.store.bundle import read_each, workspace
from repro.store.conditions import Conditions, contrasts, differing, read_conditions, reworded
from repro.store.database import FILE_NAME, Store, write_run
from repro.store.grades import ANSWERS, PROGRAMS
from repro.store.merging import add_rows
from repro.store.provenance import Setup, read_steps, record_step, save_setup

_ALIKE = ("imported", "demonstration", "rehearsal", "seed", "trials", "ratings")
"""The fields of a set-up that all inputs must share."""
_SAMPLING = ("temperature", "top_p", "top_k")


@dataclass(frozen=True)
class Merged:
    run: Path
    samples: int
    repeated: int
    """Samples that an earlier input had too, and that are counted once."""
    unlike: int
    """Those of the repeated ones that came out differently. The earliest input's is kept, whatever it says."""


def merge_runs(
    inputs: Sequence[Path], folder: Path, sandbox: Literal["docker", "local"] | None = None
) -> Merged:
    """`inputs` are run folders or bundles, and are only read. A refusal leaves no run in `folder`.

    `sandbox` is needed only if the inputs' programs were judged by different rules.
    """
    if len(inputs) < 2:
        raise ReproError("Name at least two runs or bundles to merge.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ReproError(f"{folder} is not empty. Name a new folder with --run.")
    with workspace(folder.parent) as staged:
        with read_each(inputs, staged) as sources:
            conditions = [
                read_conditions(store, str(path)) for store, path in zip(sources, inputs, strict=True)
            ]
            _refuse_conflicts(conditions, sources)
            histories = [set(read_steps(source)) for source in sources]
            with write_run(staged) as store, store.transaction():
                added = [
                    add_rows(store, source, apart=all(map(histories[at].isdisjoint, histories[:at])))
                    for at, source in enumerate(sources)
                ]
                merged = Merged(folder, *map(sum, zip(*added, strict=True)))
                if merged.unlike and conditions[0].setup.imported:
                    raise ReproError(
                        f"The tables give {merged.unlike:,} samples the same names and trial but other results. "
                        "Give each sample its own trial, and import them again."
                    )
                _merge_journals(store, sources, histories)
                save_setup(store, _setup([each.setup for each in conditions]))
                regrade = _unify_graders(store, conditions)
                record_step(
                    store,
                    "merge",
                    inputs=[path.name for path in inputs],
                    repeated=merged.repeated,
                    unlike=merged.unlike,
                )
        folder.mkdir(exist_ok=True)
        (staged / FILE_NAME).move(folder / FILE_NAME)
    if regrade:
        with Grader(sandbox) as grader:
            regrade_run(folder, [], GRADINGS, grader, again=False)
    return merged


def _refuse_conflicts(conditions: Sequence[Conditions], sources: Sequence[Store]) -> None:
    for each in conditions:
        if each.setup.recording or not each.variants:
            what = "recorded samples, which can't be merged" if each.variants else "no samples"
            raise ReproError(f"{each.name} holds {what}. Leave it out.")
    for (one, ours), (other, theirs) in combinations(zip(conditions, sources, strict=True), 2):
        served = ours.items(SERVED_TOPIC), theirs.items(SERVED_TOPIC)
        found = [
            *_conflicts(one, other),
            *(f"what served {words}" for words in contrasts(*served, differing(*served))),
        ]
        if found:
            raise ReproError(
                f"{one.name} and {other.name} can't be one run. They differ in:"
                + "".join(f"\n  - {conflict}" for conflict in dict.fromkeys(found))
                + "\nNothing was written. `repro compare` sets such runs side by side."
            )


def _conflicts(one: Conditions, other: Conditions) -> Iterator[str]:
    if setups := list(contrasts(one.setup.model_dump(), other.setup.model_dump(), _ALIKE)):
        yield from ["whether they were imported"] if one.setup.imported != other.setup.imported else setups
        return
    if changed := differing(one.problems, other.problems):
        example = " ".join(changed[0])
        yield f"the text, answers or tests of {len(changed):,} problems with the same id, such as {example}"
    for dataset in one.setup.origins.keys() & other.setup.origins.keys():
        if len({each.setup.origins[dataset] in ("mini", "user") for each in (one, other)}) > 1:
            yield f"whether the problems of {dataset} are the paper's"
    yield from (f"the wording of their {kind}" for kind in reworded(one, other))
    for (model, effort), ours in one.variants.items():
        for (their_model, their_effort), theirs in other.variants.items():
            if model == their_model and ours["fingerprint"] != theirs["fingerprint"]:
                yield from (f"{model}'s {words}" for words in _mixed(ours, theirs, effort == their_effort))


def _mixed(ours: dict[str, Any], theirs: dict[str, Any], same_effort: bool) -> list[str]:
    """At another effort, only what one run keeps alike across its efforts has to agree."""
    if same_effort:
        fields = [field for field in ours | theirs if field not in ("fingerprint", "stands_for")]
        return list(contrasts(ours, theirs, fields)) or ["identity"]
    fields = ["max_tokens", "engine", "endpoint"]
    fields += ["revision", "config_overrides"] if ours.get("source") == theirs.get("source") else []
    fields += _SAMPLING if ours.get("budget") and theirs.get("budget") else ()
    return list(contrasts(ours, theirs, fields))


def _setup(setups: Sequence[Setup]) -> Setup:
    return setups[0].model_copy(
        update={
            "paper_protocol": all(setup.paper_protocol for setup in setups),
            "origins": {key: origin for setup in setups for key, origin in setup.origins.items()},
            "substitutes": {key: model for setup in setups for key, model in setup.substitutes.items()},
            "targets": list(dict.fromkeys(target for setup in setups for target in setup.targets)),
        }
    )


def _merge_journals(store: Store, sources: Sequence[Store], histories: Sequence[set[str]]) -> None:
    """`histories` hold the times of each source's steps. A copy that was continued stands for its original too."""
    notes: dict[tuple[str, str], Any] = {}
    for at in sorted(range(len(sources)), key=lambda at: -len(histories[at])):
        continued = any(histories[at] < history for history in histories)
        for topic, key, text in sources[at].query(
            "SELECT * FROM journal WHERE topic != 'waiting' ORDER BY rowid"
        ):
            value = json.loads(text)
            if (topic, key) == (spending.TOPIC, spending.DIRECT):
                if continued:
                    continue
                key = f"{key} {max(histories[at])}"
            before = notes.setdefault((topic, key), value)
            if topic == spending.TOPIC and value["spent"] > before["spent"]:
                notes[topic, key] = value
            elif (topic, key) == ("run", "training"):
                notes[topic, key] = value | before
    for (topic, key), value in sorted(notes.items(), key=lambda note: note[0][1] * (note[0][0] == "steps")):
        store.put(topic, key, value)


def _unify_graders(store: Store, conditions: Sequence[Conditions]) -> bool:
    """Verdicts by different rules never stand together. Returns whether any were dropped for that."""
    dropped = False
    for kind in (ANSWERS, PROGRAMS):
        versions = {each.graders[kind.key] for each in conditions if kind.key in each.graders}
        store.put("run", kind.key, next(iter(versions)) if len(versions) == 1 else None)
        if len(versions) > 1:
            dropped |= bool(kind.drop_other_verdicts(store))
    return dropped
