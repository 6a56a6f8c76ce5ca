"""Proof on the live engine, before a run, of three things that have each failed silently with real models."""

import asyncio
import dataclasses

from repro.core.errors import ReproError
from repro.core.records import Message, Reply
from repro.engines.base import Request, SampleError
from repro.engines.forcing import ForcingEngine
from repro.protocol.variant import Variant

TEXT = "Find n such that n^2 = 1,024.\n\n  def f(x):\n\treturn x  # é, 难, \\boxed{32}"
QUESTION = (Message("user", "How many primes are there below 1000? Work it out with care."),)
ODD_LABELS = ("purple otter", "seven kettles")
"""No model says these by itself, and their spaces show a server whose tokenizer is not ours."""
BUDGET = 6
TRIES = 4


async def preflight(engine: ForcingEngine, variant: Variant) -> None:
    try:
        faults = [
            _tokenizer_fault(engine),
            *await asyncio.gather(_cut_fault(engine, variant), _label_fault(engine, variant)),
        ]
    except SampleError as error:
        faults = [f"{error}. Use vLLM 0.36 or later, or the embedded engine."]
    if any(faults):
        raise ReproError(f"The preflight of {variant.source} failed: " + " Also, ".join(filter(None, faults)))


def _tokenizer_fault(engine: ForcingEngine) -> str | None:
    chat = engine.chat
    if (back := chat.decode(chat.encode(TEXT))) != TEXT:
        return f"its tokenizer turns {TEXT!r} into {back!r}. Upgrade transformers, or mend the tokenizer's files."
    if chat.prompt(QUESTION, False)[:2] == [chat.tokenizer.bos_token_id] * 2:
        return "its chat template writes the BOS token twice. Mend the template."
    return None


async def _cut_fault(engine: ForcingEngine, variant: Variant) -> str | None:
    short = dataclasses.replace(variant, budget=BUDGET, max_tokens=BUDGET + 1)
    for seed in range(TRIES):
        reply = await _draw(engine, short, None, seed)
        if reply.cut:
            return None
    if not variant.budget:
        return None  # a model without thinking may well have nothing to say inside the markers
    return f"its thinking never reached a budget of {BUDGET} tokens. Run a model that doesn't think with --budgets 0."


async def _label_fault(engine: ForcingEngine, variant: Variant) -> str | None:
    reply = await _draw(engine, dataclasses.replace(variant, budget=0), ODD_LABELS, 0)
    if reply.response in ODD_LABELS:
        return None
    return (
        f"a reply held to {ODD_LABELS} came back as {reply.response!r}, so the server ignores structured outputs "
        "or has another tokenizer. Use vLLM 0.36 or later, with transformers 5.22 or later and no reasoning parser."
    )


async def _draw(engine: ForcingEngine, variant: Variant, labels: tuple[str, ...] | None, seed: int) -> Reply:
    return await engine.draw(Request("preflight", variant, QUESTION, labels, seed, "preflight"))
