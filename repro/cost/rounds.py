"""Keeps a spending cap from stretching a study over weeks of batch jobs.

A job counts against the cap at its worst case, which is many times its usual cost, until it ends. So a tight cap
lets only a small part of the study run at a time, and a provider may take a day for each part.
"""

import math
from dataclasses import replace

from repro.backends.opening import EngineOptions
from repro.core.console import say
from repro.core.errors import ReproError
from repro.cost.estimate import ModelCost, estimate
from repro.cost.usage import recorded
from repro.engines.api.client import reply_cap
from repro.engines.api.spending import price_of, spent
from repro.protocol.study import Study
from repro.store.database import Store

MOST_ROUNDS = 5
"""As many as Table 1 can take in any case, since some samples wait for others."""
MARGIN = 1.25
"""By this much the cap must exceed the estimate for single requests, before they are chosen for the user."""


def within_few_rounds(study: Study, store: Store, options: EngineOptions, literal: bool) -> EngineOptions:
    """The options, with batches turned off if they were not asked for and the cap would make them slow.

    Raises ReproError if single requests would not fit under the cap either.
    """
    if options.max_dollars is None or options.batch is False or not any(v.provider for v in study.work):
        return options
    expected = estimate(study, store, options.batch, literal)
    worst = sum(_worst_case(study, line) for line in expected.models if line.batch and line.to_draw)
    left = options.max_dollars - spent(store)
    # What is spent along the way leaves less room for each later round.
    room = left - min(expected.dollars, left) / 2
    if not study.profile.billed or left <= 0 or worst <= MOST_ROUNDS * room:
        return options
    rounds = math.ceil(worst / room * min(1, left / expected.dollars))
    wide = math.ceil(spent(store) + worst / MOST_ROUNDS + expected.dollars / 2)
    slow = (
        f"A batch job counts against the cap at its worst case, so ${options.max_dollars:,.2f} would split this "
        f"study into about {rounds} rounds of up to a day each."
    )
    widen = (
        f"--max-dollars {wide} keeps the batches to {MOST_ROUNDS} rounds, for about ${expected.dollars:,.2f}"
    )
    if options.batch:
        say(f"{slow} {widen}.")
        return options
    singly = estimate(study, store, False, literal).dollars
    if singly * MARGIN <= left:
        say(f"{slow} Requests go singly instead, for about ${singly:,.2f}. {widen}.")
        return replace(options, batch=False)
    raise ReproError(
        f"{slow} Nothing was sent. The choices are:\n  - {widen}\n"
        f"  - --no-batch sends single requests at once, for about ${singly:,.2f} in all\n"
        "  - --batch accepts the rounds"
    )


def _worst_case(study: Study, line: ModelCost) -> float:
    """For all that one model has still to draw. The cap allows a token for each byte of a prompt."""
    variants = [variant for variant in study.work if variant.model == line.model]
    price = price_of(variants[0], batch=True)
    prompt = round(line.prompt_tokens / line.to_draw * recorded().characters_a_token)
    dollars = sum(
        count * price.dollars(prompt, reply_cap(variant, rating=ask.probe != "solve"))
        for variant in variants
        for (_, ask), count in study.samples(variant).items()
    )
    return dollars * line.to_draw / line.samples
