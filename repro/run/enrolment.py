"""Entering a study in a run, with all that is needed to tell later how it was made."""

from repro.errors import ReproError
from repro.protocol.study import Study
from repro.run.ledger import Ledger
from repro.run.options import RunOptions
from repro.run.problems import save_problems
from repro.run.provenance import Setup, read_setup, record_step, save_setup
from repro.run.store import Store


def refuse_imported(store: Store) -> None:
    if (setup := read_setup(store)) and setup.imported:
        raise ReproError(f"{store.folder} holds an imported table. Name another folder with --run.")


def enrol(store: Store, study: Study, options: RunOptions, sandbox: str | None) -> Ledger:
    """Under one profile, models add up over invocations. Another profile starts from its own models alone."""
    profile, before = study.profile, read_setup(store)
    earlier = before if before and before.profile == profile.name else None
    setup = Setup(
        profile=profile.name,
        imported=False,
        demonstration=profile.demonstration,
        paper_protocol=profile.paper_protocol,
        trials=profile.trials,
        ratings=profile.ratings,
        seed=profile.seed,
        origins={dataset.key: dataset.origin for dataset in study.datasets},
        targets=list(
            dict.fromkeys([*(earlier.targets if earlier else ()), *(t.name for t in study.targets)])
        ),
    )
    ledger = Ledger(store, study)
    with store.transaction():
        save_problems(store, study.problems)
        ledger.enter(keep_other_models=earlier is not None)
        save_setup(store, setup)
        record_step(
            store,
            "reproduce",
            targets=[target.name for target in study.targets],
            profile=profile.model_dump(mode="json"),
            literal=options.literal,
            until_decided=options.until_decided,
            revisions={variant.source: variant.revision for variant in study.work},
            data={dataset.key: dataset.files for dataset in study.datasets},
            sandbox=sandbox,
        )
    return ledger
