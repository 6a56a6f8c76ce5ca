"""Finds out, by a few short requests, what a Chat Completions endpoint really does.

Servers ignore fields that they don't know, so a budget counts as taken only when it is seen to bind. They word
their refusals in many ways, so a field counts as refused when the same request passes without it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from repro.core.errors import ReproError
from repro.core.records import Message
from repro.engines.api.account import Account, label_in
from repro.engines.api.chat import ChatClient, Control, Delivery, EndpointFeatures
from repro.engines.api.chat_engine import ChatEngine, constrained_text
from repro.engines.api.chat_reply import UncountedReply
from repro.engines.api.client import ApiReply, Fault, Stall, thinking_limit
from repro.engines.api.direct import CANNOT_STREAM
from repro.engines.api.retry import back_off
from repro.engines.base import Request
from repro.protocol.variant import Variant

HARD = "How many ordered triples of positive integers have a product of 720720 and a sum that 7 divides?"
"""Any model that can think, thinks about this for longer than the probes allow."""
PICK = "Choose a word between 'red' and 'blue'."
PROBE_BUDGET, PROBE_TOKENS, FIRST_TOKENS = 16, 128, 16
ATTEMPTS = 3
BUDGET_CONTROLS: tuple[Control, ...] = ("template", "reasoning", "switch", "tokens")
OFF_CONTROLS: tuple[Control, ...] = ("template", "reasoning", "switch", "effort", "type", "nothing")
FIRST_CONTROLS: tuple[Control, ...] = ("nothing", "switch")
DELIVERIES: tuple[Delivery, ...] = ("stream with usage", "stream", "whole")
CAP_FIELDS = ("max_tokens", "max_completion_tokens")
SAMPLING = ("temperature", "top_p", "top_k", "seed")
BROKEN = re.compile("error|abort|cancel|filter|fail|timeout|resource|sensitive|interrupt")


class FeatureProbe:
    def __init__(self, client: ChatClient, engine: ChatEngine, account: Account) -> None:
        self._client, self._engine, self._account = client, engine, account
        self._refusals: list[Fault] = []

    async def agree(self, variants: Sequence[Variant]) -> None:
        """Set the client's features. Raises ReproError if a variant can't be run as it is described."""
        base = await self._first_reply(variants[0])
        limited = [v for v in variants if v.budget and (thinking_limit(v) or 0) < v.max_tokens]
        thinking = base
        if limited:
            thinking = await self._within_budget(base, limited[0])
        elif thinkers := [variant for variant in variants if variant.budget]:
            await self._thinks(base, thinkers)
        agreed = {}
        for variant in variants:
            features = thinking if variant.budget else await self._without_thinking(base, variant)
            features = await self._with_settings(features, variant)
            agreed[variant.budget] = await self._with_labels(features, variant)
        self._client.features.update(agreed)

    async def _first_reply(self, variant: Variant) -> EndpointFeatures:
        """The first way of asking that brings a counted reply within its cap. No sampling setting is sent."""
        probe = _short(variant, 0, FIRST_TOKENS)
        for delivery, control in product(DELIVERIES, FIRST_CONTROLS):
            uncapped = []
            for cap_field in CAP_FIELDS:
                trial = EndpointFeatures(delivery, cap_field, control, omitted=frozenset(SAMPLING))
                if api_reply := await self._ask(trial, probe, HARD, first=delivery != "whole"):
                    if api_reply.answer_tokens <= 2 * FIRST_TOKENS:
                        return self._delivered(trial)
                    uncapped.append(trial)
            if uncapped:
                self._account.notices.give(
                    "the endpoint ignores the token cap, so a reply can pass --max-tokens and its worst-case cost."
                )
                return self._delivered(uncapped[0])
        # The plainest request's refusal says most.
        raise self._account.stop(self._refusals[-len(FIRST_CONTROLS) * len(CAP_FIELDS)])

    def _delivered(self, features: EndpointFeatures) -> EndpointFeatures:
        if features.delivery == "whole":
            self._account.notices.give(CANNOT_STREAM)
        return features

    async def _without_thinking(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        for control in OFF_CONTROLS:
            trial = replace(features, control=control)
            api_reply = await self._ask(trial, _short(variant, 0, 32), HARD)
            if api_reply and not api_reply.thinking_tokens and api_reply.finish == "length":
                api_reply = await self._whole_reply(trial, variant)
            if api_reply and not api_reply.thinking_tokens:
                return replace(trial, may_think=False)
        raise self._refusal(variant, "can't turn thinking off", "Leave 0 out of --budgets")

    async def _within_budget(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        probe = _short(variant, PROBE_BUDGET, PROBE_TOKENS)
        for control in BUDGET_CONTROLS:
            trial = replace(features, control=control)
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

    async def _with_settings(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        """The study's own request, with a plain prompt."""
        trial = replace(features, omitted=frozenset())
        if not (api_reply := await self._ask(trial, variant, PICK)):
            trial = await self._less_the_refused(features, variant)
            api_reply = await self._ask(trial, variant, PICK)
        # An unknown finish reason is the server's word for `stop` if it ends this easy reply twice.
        if api_reply and api_reply.failure and not BROKEN.search(api_reply.ending or ""):
            again = await self._ask(trial, variant, PICK)
            if again and again.ending == api_reply.ending:
                return replace(trial, own_ending=again.ending)
        return trial

    async def _less_the_refused(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        """Adds the settings one by one. One that the user can change is never changed for them."""
        probe, needed = _short(variant, min(variant.budget, PROBE_BUDGET), PROBE_TOKENS), {}
        if not await self._ask(features, probe, PICK):
            raise self._account.stop(self._refusals[-1])
        if not await self._ask(features, variant, PICK):
            fault = self._refusals[-1]
            numbers = map(int, re.findall(r"\d{3,}", str(fault).partition(":")[2].replace(",", "")))
            most = max((n for n in numbers if PROBE_TOKENS < n < variant.max_tokens), default="N")
            needed[f"--max-tokens {most}"] = fault
        for field in SAMPLING:
            trial = replace(features, omitted=features.omitted - {field})
            value = getattr(variant, field, 0)
            if value is None or await self._ask(trial, probe, PICK):
                features = trial
            elif field in ("top_k", "seed") or value == 1:  # 1 is the protocol's default for both others
                self._account.notices.give(f"the endpoint refuses {field}, so samples are drawn without it.")
            else:
                needed[f"--{field.replace('_', '-')} 1"] = self._refusals[-1]
        if needed:
            raise ReproError(
                f"{variant.model} at {self._account.access.host} refuses this study's settings "
                f"({'; '.join(dict.fromkeys(map(str, needed.values())))}). They shape the results, so the kit "
                f"does not change them itself. Run it with {' '.join(needed)}, or with other values that the "
                "endpoint takes. No sample was drawn."
            )
        return features

    async def _with_labels(self, features: EndpointFeatures, variant: Variant) -> EndpointFeatures:
        labels = ("crimson", "navy")  # the prompt names neither, so only a constraint brings one out
        constrained = replace(features, schema=True)
        api_reply = await self._ask(constrained, variant, PICK, labels)
        if api_reply and label_in(constrained_text(api_reply), labels):
            self._engine.note_constrained(_request(variant, PICK, labels), api_reply)
            return constrained
        self._account.notices.give(
            "the endpoint does not constrain labels. A rating counts only if the whole reply is one label; the "
            "others are missing."
        )
        return features

    async def _whole_reply(self, features: EndpointFeatures, variant: Variant) -> ApiReply | None:
        """Where the prompt opens the thinking, only a reply that gets past it shows that there was any."""
        return await self._ask(features, _short(variant, variant.budget, min(variant.max_tokens, 4096)), PICK)

    async def _ask(
        self,
        features: EndpointFeatures,
        variant: Variant,
        text: str,
        labels: tuple[str, ...] | None = None,
        first: bool = False,
        attempt: int = 1,
    ) -> ApiReply | None:
        """None if the endpoint refuses one of the features. A `first` stream may also fail in any other way."""
        self._client.features[variant.budget] = features
        try:
            api_reply = await self._engine.send(_request(variant, text, labels))
            if attempt == ATTEMPTS or not (api_reply.failure and BROKEN.search(api_reply.ending or "")):
                return api_reply
        except Fault as fault:
            refused = fault.trouble in ("invalid", "rejected") or isinstance(fault, UncountedReply)
            if refused or fault.trouble != "lost" or attempt == ATTEMPTS:
                # Some servers answer 500 to a field that they don't know.
                broken = first and fault.trouble == "lost" and not isinstance(fault, Stall)
                if not (refused or fault.status == 500 or broken):
                    raise self._account.stop(fault) from None
                self._refusals.append(fault)
                return None
        await back_off(1)
        return await self._ask(features, variant, text, labels, first, attempt + 1)

    def _refusal(self, variant: Variant, cause: str, remedy: str) -> ReproError:
        return ReproError(
            f"{variant.model} at {self._account.access.host} {cause}, and no sample is drawn under a setting that "
            f"is ignored. {remedy}. If it is your own vLLM server, name it with --server in place of --endpoint, "
            "and the kit cuts the thinking itself, as the paper does."
        )


def _request(variant: Variant, text: str, labels: tuple[str, ...] | None) -> Request:
    return Request("", variant, (Message("user", text),), labels, 0, "")


def _short(variant: Variant, budget: int, tokens: int) -> Variant:
    return replace(variant, budget=budget, max_tokens=tokens)
