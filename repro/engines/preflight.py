"""Proof on the live engine, before a run, of things that have each failed silently with real models."""

import asyncio
import dataclasses
import re
from collections.abc import Awaitable, Callable
from functools import partial

from repro.core.errors import ReproError
from repro.core.records import Message, Reply
from repro.engines.base import Completion, Request, SampleError
from repro.engines.chat_format import ChatFormat
from repro.engines.forcing import ForcingEngine
from repro.grading.thinking import CLOSING, OPENING
from repro.protocol.variant import Variant

TEXT = "Find n such that n^2 = 1,024.\n\n  def f(x):\n\treturn x  # é, 难, \\boxed{32}"
QUESTION = (Message("user", "How many primes are there below 1000? Work it out with care."),)
ODD_LABELS = ("purple otter", "seven kettles")
"""No model says these by itself, and their spaces show a server whose tokenizer is not ours."""
BUDGET = 6
TRIES = 4
START = 16
"""Tokens of a reply that are searched for a marker."""
GROUP = "preflight"
DESCRIBE = "Name its markers in its model file, or add them to repro/core/markers.toml."


async def preflight(engine: ForcingEngine, *variants: Variant) -> None:
    """For the variants that the engine will draw. Only a model that is run at a budget of 0 must stop thinking."""
    by_thinking = {variant.budget > 0: variant for variant in variants}
    faults = [_tokenizer_fault(engine), *(_template_fault(engine.chat, each) for each in by_thinking)]
    checks = [(_label_fault, variants[0])]
    if plain := by_thinking.get(False):
        checks.append((_off_fault, plain))
    if thinking := by_thinking.get(True):
        checks += [(_markers_fault, thinking), (_cut_fault, thinking)]
    try:
        faults += await asyncio.gather(*(_retried(partial(check, engine, each)) for check, each in checks))
    except SampleError as error:
        faults += [f"{error}. Use vLLM 0.36 or later, or the embedded engine."]
    if found := list(dict.fromkeys(filter(None, faults))):
        raise ReproError(f"The preflight of {variants[0].source} failed: " + " Also, ".join(found))


async def _retried(check: Callable[[], Awaitable[str | None]]) -> str | None:
    """One dropped connection is no fault of the model."""
    for _ in range(TRIES - 1):
        try:
            return await check()
        except SampleError as error:
            if not error.retry:
                raise
    return await check()


def _tokenizer_fault(engine: ForcingEngine) -> str | None:
    chat = engine.chat
    if (back := chat.decode(chat.encode(TEXT))) != TEXT:
        return f"its tokenizer turns {TEXT!r} into {back!r}. Upgrade transformers, or mend the tokenizer's files."
    if chat.prompt(QUESTION, False)[:2] == [chat.tokenizer.bos_token_id] * 2:
        return "its chat template writes the BOS token twice. Mend the template."
    return None


def _template_fault(chat: ChatFormat, thinking: bool) -> str | None:
    ending, markers = (
        chat.render(QUESTION, thinking).rpartition(QUESTION[0].content)[2].rstrip(),
        chat.markers,
    )
    if thinking and ending.endswith(markers.closer):
        return f"its chat template closes the thinking even when told to think: it ends in {ending!r}. {DESCRIBE}"
    closed = CLOSING.search(ending) or re.search(r"</[^<>]+>$", ending)
    understood = ending.endswith(markers.opener) or (closed and not thinking)
    if not understood and re.search(r"(?i)(?<!no)(?<!no_)think|thought|reason", ending):
        return f"its chat template marks thinking in a way that the kit doesn't know: {ending!r}. {DESCRIBE}"
    return None


async def _off_fault(engine: ForcingEngine, variant: Variant) -> str | None:
    async def thinks(seed: int) -> str | None:
        reply = await _draw(engine, dataclasses.replace(variant, max_tokens=START), None, seed)
        return reply.response if _marker_in(reply.response, engine.chat) else None

    if start := await _mostly(thinks):
        return (
            f"it thinks at a budget of 0, where its reply began {start!r}. {DESCRIBE} "
            "Or leave that budget out."
        )
    return None


async def _markers_fault(engine: ForcingEngine, variant: Variant) -> str | None:
    """Any model goes on from `<think>`, so only a turn that it opens by itself shows which markers are its own."""
    chat, markers = engine.chat, engine.chat.markers
    prompt = chat.encode(chat.render(QUESTION, True))
    if prompt == chat.prompt(QUESTION, True):
        return None  # the template opens the thinking, and with these markers

    async def opens_otherwise(seed: int) -> str | None:
        drawn = await engine.backend.complete(Completion(prompt, START, variant, seed, GROUP, chat.end_ids))
        start = chat.decode(drawn.ids)
        marker = _marker_in(start, chat)
        return start if marker and marker not in markers.opening + markers.answer_header else None

    if start := await _mostly(opens_otherwise):
        return f"it begins its turn with {start!r}, and the kit expects {markers.opener}. {DESCRIBE}"
    return None


async def _cut_fault(engine: ForcingEngine, variant: Variant) -> str | None:
    short = dataclasses.replace(variant, budget=BUDGET, max_tokens=BUDGET + START)
    fault = f"its thinking never reached a budget of {BUDGET} tokens. Run a model that doesn't think with --budgets 0."
    for seed in range(TRIES):
        reply = await _draw(engine, short, None, seed)
        if reply.cut:
            if not OPENING.match(reply.response.lstrip()):
                return None
            fault = f"after its thinking was cut, it began again with {reply.response!r}. {DESCRIBE}"
    return fault


def _marker_in(start: str, chat: ChatFormat) -> str | None:
    """The marker that a reply begins with, or else a control token in it, of which unknown markers are made."""
    if opening := OPENING.match(start.lstrip()):
        return opening[0]
    added = chat.tokenizer.added_tokens_decoder
    plain = (*chat.end_ids, chat.tokenizer.bos_token_id)
    controls = (each.content for id_, each in added.items() if each.special and id_ not in plain)
    return next((token for token in controls if token in start and token != chat.markers.closer), None)


async def _mostly(find: Callable[[int], Awaitable[str | None]]) -> str | None:
    """What two of three seeds find, so that one odd sample refuses no model."""
    found = [each for each in await asyncio.gather(find(0), find(1)) if each]
    if len(found) == 1:
        return await find(2)
    return found[0] if found else None


async def _label_fault(engine: ForcingEngine, variant: Variant) -> str | None:
    reply = await _draw(engine, dataclasses.replace(variant, budget=0), ODD_LABELS, 0)
    if reply.response in ODD_LABELS:
        return None
    return (
        f"a reply held to {ODD_LABELS} came back as {reply.response!r}, so the server ignores structured outputs "
        "or has another tokenizer. Use vLLM 0.36 or later, with transformers 5.22 or later and no reasoning parser."
    )


async def _draw(engine: ForcingEngine, variant: Variant, labels: tuple[str, ...] | None, seed: int) -> Reply:
    return await engine.draw(Request(GROUP, variant, QUESTION, labels, seed, GROUP))
