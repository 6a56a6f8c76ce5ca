"""One model's dealings with its provider: what a reply costs, whether it is a sample, and what an error means.

A reply is no sample if another model gave it, as happens after a shutdown.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from repro.core.errors import ReproError
from repro.core.records import Journal, Reply
from repro.core.redaction import excerpt, redact
from repro.engines.api.access import Access
from repro.engines.api.client import ApiReply, Fault, output_cap, prompt_bound, thinking_limit
from repro.engines.api.http import TOO_LONG
from repro.engines.api.notices import Notices
from repro.engines.api.spending import Price, SpendingCap
from repro.engines.base import Request, SampleError
from repro.protocol.models import PAPER_MODELS, Shutdown, known_models
from repro.protocol.variant import Variant

RESUME = "Every sample so far is stored, and the same command goes on from there."

SERVED_TOPIC = "served"


def worst_case(request: Request, price: Price) -> float:
    prompt = prompt_bound(request)
    return price.dollars(prompt, output_cap(request), cache_written=prompt)


def cost(api_reply: ApiReply, price: Price) -> float:
    return price.dollars(
        api_reply.prompt_tokens,
        api_reply.output_tokens,
        api_reply.cached_tokens,
        api_reply.cache_written_tokens,
    )


def label_in(text: str, labels: tuple[str, ...]) -> str | None:
    """The label that a reply consists of, bare or as JSON. A label is never picked out of prose."""
    said = text = text.strip().removeprefix("```json").strip("`")
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        said = str(parsed.get("answer") if isinstance(parsed, dict) else parsed)
    said = said.strip().strip("*").removesuffix(".").strip("*'").lower()
    return next((label for label in labels if label.lower() == said), None)


@dataclass(frozen=True)
class Account:
    variant: Variant
    """Any of the model's variants."""
    access: Access
    cap: SpendingCap
    served: ServedModel
    notices: Notices

    def reply(self, request: Request, api_reply: ApiReply, price: Price) -> Reply:
        """What the model said is a sample, even if cut off or a refusal. What the provider withheld is not."""
        if api_reply.failure:
            raise SampleError(excerpt(api_reply.failure), begun=True)
        self.served.check(request.variant, excerpt(api_reply.served))
        _check_budget(request.variant, api_reply)
        response: str | None = api_reply.text
        if request.labels:
            response = label_in(api_reply.text, request.labels) if api_reply.finish == "stop" else None
        if response is None:
            causes = {"stop": "is none of the labels", "length": "was cut off", "refused": "was refused"}
            raise SampleError(f"the rating {causes[api_reply.finish]}", begun=True)
        if not response.strip() and api_reply.finish == "stop":
            raise SampleError("the reply was empty", begun=True)
        return Reply(
            response=clean(response),
            thinking=api_reply.thinking and clean(api_reply.thinking),
            thinking_tokens=api_reply.thinking_tokens,
            answer_tokens=api_reply.answer_tokens,
            prompt_tokens=api_reply.prompt_tokens,
            finish=api_reply.finish,
            served_model=excerpt(api_reply.served),
            cached_tokens=api_reply.cached_tokens,
            dollars=cost(api_reply, price),
        )

    def error(self, fault: Fault) -> SampleError | ReproError:
        """What a fault means for the sample that met it."""
        if fault.trouble in ("busy", "lost", "rejected"):
            # A filter can reject a reply after it was generated, in the words that it has for a prompt.
            begun = fault.trouble == "lost" or (
                fault.trouble == "rejected" and not TOO_LONG.search(str(fault))
            )
            return SampleError(str(fault), retry=fault.trouble != "rejected", begun=begun)
        return self.stop(fault)

    def stop(self, fault: Fault) -> ReproError:
        host, key = self.access.host, self.access.key_variable
        cause, remedy = {
            "throttled": ("keeps limiting the rate", "Wait, or lower --concurrency."),
            "unreachable": ("can't be reached", "Check the address and the network."),
            "denied": ("refused access", f"Check the key in {key}." if self.access.key else f"Set {key}."),
            "credit": ("has no credit or quota left", "Add credit, or wait until the quota resets."),
            "absent": (f"does not serve {self.variant.source}", "Check the name and the address."),
            "invalid": (
                "does not take the request",
                "Check --budgets, --max-tokens, --system-prompt and the sampling settings.",
            ),
        }.get(fault.trouble, ("keeps failing", "Try again later."))
        ending = choices(self.variant) if fault.trouble == "absent" else RESUME
        return ReproError(f"{self.variant.model}: {host} {cause} ({fault}). {remedy} {ending}")


def clean(text: str) -> str:
    """Joins the halves of a surrogate pair that came in two events. A half that is alone becomes U+FFFD."""
    return redact(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _check_budget(variant: Variant, api_reply: ApiReply) -> None:
    limit = thinking_limit(variant)
    if limit is not None and api_reply.thinking_tokens > limit:
        raise ReproError(
            f"{variant.model} thought for {api_reply.thinking_tokens:,} tokens on a budget of {variant.budget:,}, "
            "so what serves it does not keep to budgets. The reply was not kept. Choose another model or "
            "endpoint, or other --budgets."
        )


def shutdown_of(variant: Variant) -> Shutdown | None:
    """A dated snapshot goes with its name."""
    models = (model for model in known_models().values() if model.shutdown)
    return next((model.shutdown for model in models if _snapshot_of(model.source, variant.source)), None)


def choices(*variants: Variant) -> str:
    """What a user can do about models that can't be had."""
    names = {variant.stands_for or variant.model: shutdown_of(variant) for variant in variants}
    endpoints = " ".join(f"--endpoint {name}=URL" for name in names)
    substitutes = " ".join(
        f"--substitute {name}={found.successor if found else 'OTHER'}" for name, found in names.items()
    )
    lines = [
        f"another endpoint that still serves the model: {endpoints}",
        f"a substitute, marked as one in every output: {substitutes}",
    ]
    if not names.keys().isdisjoint(PAPER_MODELS):
        lines.append("the paper's open models alone: --profile open")
    return "The choices are:" + "".join(f"\n  - {line}" for line in lines)


class ServedModel:
    """Checks that every reply comes from the model asked for, and from the same one throughout a run."""

    def __init__(self, journal: Journal, route: str) -> None:
        self._journal, self._route = journal, route
        self._first: str | None = journal.get(SERVED_TOPIC, route)

    def check(self, variant: Variant, served: str) -> None:
        # A provider may give the model's bare name. Batch results on Azure do, as the deployment's name.
        if variant.revision:
            expected, right = variant.revision, served in (variant.revision, variant.source)
        elif self._first is not None:
            expected, right = (
                f"{self._first}, as earlier in this run",
                served == self._first or (bool(variant.provider) and served == variant.source),
            )
        else:
            # Other endpoints call their models what they like.
            expected, right = variant.source, not variant.provider or _snapshot_of(variant.source, served)
            if right:
                self._first = served
                self._journal.put(SERVED_TOPIC, self._route, served)
        if not right:
            raise ReproError(
                f"A request for {variant.source} was answered by {served or 'a model that gave no name'}, not by "
                f"{expected}. The reply was not kept. {choices(variant)}"
            )


def _snapshot_of(name: str, served: str) -> bool:
    return bool(re.fullmatch(re.escape(name) + r"(-\d{3}[\d-]*)?", served))
