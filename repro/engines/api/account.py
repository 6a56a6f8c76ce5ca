"""One model's dealings with its provider: what a reply costs, whether it is a sample, what a fault means."""

import json
from contextlib import suppress
from dataclasses import dataclass

from repro.cost.prices import Price
from repro.cost.wallet import Wallet
from repro.engines.api.access import Access
from repro.engines.api.provider import Fault, Outcome, output_cap, prompt_bound, thinking_limit
from repro.engines.api.served import ServedModel, choices
from repro.engines.base import Reply, Request, SampleError
from repro.errors import ReproError
from repro.protocol.variant import Variant

RESUME = "Every sample so far is stored, and the same command goes on from there."


def worst_case(request: Request, price: Price) -> float:
    prompt = prompt_bound(request)
    return price.dollars(prompt, output_cap(request), cache_written=prompt)


def cost(outcome: Outcome, price: Price) -> float:
    output = outcome.thinking_tokens + outcome.answer_tokens
    return price.dollars(outcome.prompt_tokens, output, outcome.cached_tokens, outcome.cache_written_tokens)


def label_in(text: str, labels: tuple[str, ...]) -> str | None:
    """The label that a reply consists of, bare or as JSON. A label is never picked out of prose."""
    said = text
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        said = str(parsed.get("answer") if isinstance(parsed, dict) else parsed)
    said = said.strip().removesuffix(".").lower()
    return next((label for label in labels if label.lower() == said), None)


@dataclass(frozen=True)
class Account:
    variant: Variant
    """Any of the model's variants."""
    access: Access
    wallet: Wallet
    served: ServedModel

    def reply(self, request: Request, outcome: Outcome, price: Price) -> Reply:
        """What the model said is a sample, even if cut off or a refusal. What the provider withheld is not."""
        if outcome.failure:
            raise SampleError(self.access.redact(outcome.failure))
        self.served.check(request.variant, self.access.redact(outcome.served))
        _check_budget(request.variant, outcome)
        response: str | None = outcome.text
        if request.labels:
            response = label_in(outcome.text, request.labels) if outcome.finish == "stop" else None
        if response is None:
            causes = {"stop": "is none of the labels", "length": "was cut off", "refused": "was refused"}
            raise SampleError(f"the rating {causes[outcome.finish]}")
        if not response.strip() and outcome.finish == "stop":
            raise SampleError("the reply was empty")
        return Reply(
            response=response,
            thinking=outcome.thinking,
            thinking_tokens=outcome.thinking_tokens,
            answer_tokens=outcome.answer_tokens,
            prompt_tokens=outcome.prompt_tokens,
            finish=outcome.finish,
            served_model=self.access.redact(outcome.served),
            cached_tokens=outcome.cached_tokens,
            dollars=cost(outcome, price),
        )

    def error(self, fault: Fault) -> SampleError | ReproError:
        """What a fault means for the sample that met it."""
        if fault.trouble in ("server", "lost", "rejected"):
            return SampleError(str(fault), retry=fault.trouble != "rejected")
        return self.stop(fault)

    def stop(self, fault: Fault) -> ReproError:
        host, key = self.access.host, self.access.key_variable
        cause, remedy = {
            "throttled": ("keeps limiting the rate", "Wait, or lower --concurrency."),
            "unreachable": ("can't be reached", "Check the address and the network."),
            "denied": ("refused access", f"Check the key in {key}." if self.access.key else f"Set {key}."),
            "credit": ("has no credit or quota left", "Add credit, or wait until the quota resets."),
            "absent": (f"does not serve {self.variant.source}", "Check the name and the address."),
            "invalid": ("does not take the request", "Check --budgets and --max-tokens against its limits."),
        }.get(fault.trouble, ("keeps failing", "Try again later."))
        ending = choices(self.variant) if fault.trouble == "absent" else RESUME
        return ReproError(f"{self.variant.model}: {host} {cause} ({fault}). {remedy} {ending}")


def _check_budget(variant: Variant, outcome: Outcome) -> None:
    """Gemini's budgets are soft, so a reply past one is a sample like any other. Its budget of 0 is not."""
    limit = None if variant.engine == "gemini" and variant.budget else thinking_limit(variant)
    if limit is not None and outcome.thinking_tokens > limit:
        raise ReproError(
            f"{variant.model} thought for {outcome.thinking_tokens:,} tokens on a budget of {variant.budget:,}, "
            "so what serves it does not keep to budgets. The reply was not kept. Choose another model or "
            "endpoint, or other --budgets."
        )
