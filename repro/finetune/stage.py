"""The step of a run that comes before any sampling: build the data, train, and name what to rate."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from repro.console import say
from repro.engines.opening import check_engines, open_engine
from repro.engines.options import EngineOptions
from repro.engines.weights import pinned
from repro.errors import ReproError
from repro.finetune.account import account
from repro.finetune.corpus import Example, build_corpus, unexplained
from repro.finetune.explanations import Explainer
from repro.finetune.job import adapter_of, finished_epochs, read_epoch
from repro.finetune.launch import check_training, run_training
from repro.finetune.plan import Plan, plan_tuning
from repro.protocol.study import Study, Work
from repro.protocol.variant import Variant
from repro.run.store import Store

if TYPE_CHECKING:
    from repro.cost.wallet import Wallet


def finetuned_work(study: Study, store: Store, options: EngineOptions, wallet: Wallet) -> Work:
    """Does only what the run still lacks. A finished run needs no key, GPU or training library."""
    plan = plan_tuning(study)
    if not plan.bases:
        return _nothing(study, "the profile has no model with open weights. Name one with --model")
    bases = [pinned(base, store) for base in plan.bases]
    examples = build_corpus(plan.problems, _explanations(plan, bases, store, options, wallet))
    if not examples:
        return _nothing(
            study, "no problem has a solution. Name a file as `solutions` under [finetune] in a profile"
        )
    epochs = plan.recipe.training.epochs
    owing = [base for base in bases if finished_epochs(plan.folder(store.folder, base, examples)) < epochs]
    _check(owing, options)
    work: Work = {}
    for base in bases:
        work |= _trained(plan, base, examples, store, options)
    return work


def _nothing(study: Study, cause: str) -> Work:
    if all(target.finetuned for target in study.targets):
        raise ReproError(f"There is nothing to fine-tune: {cause}.")
    say(f"Leaving out the fine-tuning: {cause}.")
    return {}


def _check(bases: Sequence[Variant], options: EngineOptions) -> None:
    """Nothing is paid for or trained that could not then be rated."""
    check_engines(bases, options)
    for base in bases:
        check_training(base, options)


def _explanations(
    plan: Plan, bases: Sequence[Variant], store: Store, options: EngineOptions, wallet: Wallet
) -> dict[str, str] | None:
    if not plan.explainer:
        return None
    variant, problems = plan.explainer, unexplained(plan.problems)
    explainer = Explainer(variant, plan.study.profile.seed, plan.recipe.tries, store)

    async def draw() -> None:
        async with open_engine([variant], options, store, wallet, len(pending)) as engine:
            await explainer.draw(pending, engine)

    if pending := explainer.pending(problems):
        try:
            check_engines([variant], options)
        except ReproError as error:
            raise ReproError(
                f"{error} That model only writes explanations to fine-tune on. To train without them, use the "
                'profile `open`, or set explainer = "none" under [finetune] in your own.'
            ) from error
        _check(bases, options)
        say(f"Asking {variant.model} to explain {len(pending)} of CoordinationQA's answers.")
        asyncio.run(draw())
    return explainer.accepted(problems)


def _trained(
    plan: Plan, base: Variant, examples: list[Example], store: Store, options: EngineOptions
) -> Work:
    folder, training = plan.folder(store.folder, base, examples), plan.training(base)
    done, epochs = finished_epochs(folder), range(1, training.epochs + 1)
    if done < training.epochs:
        say(
            f"Training {base.model} on {len(examples):,} examples, from epoch {done + 1} of {training.epochs}."
        )
        run_training(folder, base, examples, training, plan.study.profile.seed, options)
    entry = account(plan, examples, [read_epoch(folder, epoch) for epoch in epochs])
    store.put("run", "training", (store.get("run", "training") or {}) | {plan.key(base): entry})
    return plan.work(base, [adapter_of(folder, epoch) for epoch in epochs])
