"""Finds out, by a few short requests, what a Chat Completions endpoint really does.

Servers ignore fields that they don't know, so a budget counts as taken only when it is seen to bind.
"""

from collections.abc import Sequence
from dataclasses import replace

from repro.core.console import say
from repro.core.errors import ReproError
from repro.core.records import Message
from repro.engines.api.account import Account, label_in
from repro.engines.api.chat import ChatClient, Control, EndpointFeatures
from repro.engines.api.client import ApiReply, Fault, thinking_limit
from repro.engines.api.direct import DirectEngine
from repro.engines.base import Request
from repro.protocol.variant import Variant

HARD = "How many ordered triples of positive integers have a product of 720720 and a sum that 7 divides?"
"""Any model that can think, thinks about this for longer than the probes allow."""
PICK = "Choose a word between 'red' and 'blue'."
PROBE_BUDGET, PROBE_TOKENS = 16, 128
BUDGET_CONTROLS: tuple[Control, ...] = ("template", "reasoning", "switch")
OFF_CONTROLS: tuple[Control, ...] = (*BUDGET_CONTROLS, "effort", "nothing")


class FeatureProbe:
    def __init__(self, client: ChatClient, engine: DirectEngine, account: Account) -> None:
        self._client, self._engine, self._account = client, engine, account

    async def agree(self, variants: Sequence[Variant]) -> None:
        """Set the client's features. Raises ReproError if a variant can't be run as it is described."""
        least = min(variants, key=lambda variant: variant.budget)
        limited = [v for v in variants if v.budget and (thinking_limit(v) or 0) < v.max_tokens]
        features = EndpointFeatures()
        await self._ask(features, _short(least, 0, 16), PICK, must=True)
        if await self._ask(replace(features, top_k=True), _short(least, 0, 16), PICK):
            features = replace(features, top_k=True)
        else:
            say(f"{least.model}: the endpoint refuses top_k, so samples are drawn without it.")
        if not least.budget:
            features = await self._without_thinking(features, least)
        if limited:
            features = await self._within_budget(features, limited[0])
        elif thinkers := [variant for variant in variants if variant.budget]:
            await self._thinks(features, thinkers)
        self._client.features = await self._with_labels(features, least)

    async def _without_thinking(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        for control in OFF_CONTROLS:
            trial = replace(features, no_thinking=control)
            api_reply = await self._ask(trial, _short(variant, 0, 32), HARD)
            if api_reply and not api_reply.thinking_tokens and api_reply.finish == "length":
                api_reply = await self._whole_reply(trial, variant)
            if api_reply and not api_reply.thinking_tokens:
                return trial
        raise self._refusal(variant, "can't turn thinking off", "Leave 0 out of --budgets")

    async def _within_budget(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        probe = _short(variant, PROBE_BUDGET, PROBE_TOKENS)
        for control in BUDGET_CONTROLS:
            trial = replace(features, thinking=control)
            api_reply = await self._ask(trial, probe, HARD)
            if api_reply and 0 < api_reply.thinking_tokens <= (thinking_limit(probe) or 0):
                return trial
        raise self._refusal(
            variant,
            "does not think within a budget",
            f"Use --budgets 0 for a model that doesn't think, or --budgets {variant.max_tokens - 1} to let it "
            "think without limit",
        )

    async def _thinks(self, features: EndpointFeatures, variants: list[Variant]) -> None:
        """Budgets too near the cap to bind are left to the model, so there can be only one."""
        api_reply = await self._whole_reply(features, variants[0])
        if len(variants) > 1 or not (api_reply and api_reply.thinking_tokens):
            raise self._refusal(
                variants[0], "would not think differently on these budgets", "Use --budgets 0"
            )

    async def _with_labels(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        labels = ("crimson", "navy")  # the prompt names neither, so only a constraint brings one out
        constrained = replace(features, schema=True)
        api_reply = await self._ask(constrained, variant, PICK, labels)
        if api_reply and label_in(api_reply.text, labels):
            return constrained
        say(
            f"{variant.model}: the endpoint does not constrain labels. A rating counts only if the whole reply "
            "is one label; the others are missing."
        )
        return constrained if api_reply else features

    async def _whole_reply(self, features: EndpointFeatures, variant: Variant) -> ApiReply | None:
        """Where the prompt opens the thinking, only a reply that gets past it shows that there was any."""
        return await self._ask(features, _short(variant, variant.budget, min(variant.max_tokens, 4096)), PICK)

    async def _ask(
        self,
        features: EndpointFeatures,
        variant: Variant,
        text: str,
        labels: tuple[str, ...] | None = None,
        must: bool = False,
    ) -> ApiReply | None:
        """None if the endpoint refuses one of the features."""
        self._client.features = features
        try:
            return await self._engine.send(Request("", variant, (Message("user", text),), labels, 0, ""))
        except Fault as fault:
            if must or fault.trouble not in ("invalid", "rejected", "server"):
                raise self._account.stop(fault) from None
            return None

    def _refusal(self, variant: Variant, cause: str, remedy: str) -> ReproError:
        return ReproError(
            f"{variant.model} at {self._account.access.host} {cause}, and no sample is drawn under a setting that "
            f"is ignored. {remedy}. If it is your own vLLM server, name it with --server in place of --endpoint, "
            "and the kit cuts the thinking itself, as the paper does."
        )


def _short(variant: Variant, budget: int, tokens: int) -> Variant:
    return replace(variant, budget=budget, max_tokens=tokens)
