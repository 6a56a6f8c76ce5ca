"""Any endpoint that speaks Chat Completions.

It goes without OpenAI's SDK, which would add the user's OpenAI settings to a stranger's requests.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from repro.engines.api.access import Access
from repro.engines.api.chat_reply import ChatReply
from repro.engines.api.client import ApiReply, Fault, label_schema, output_cap, well_formed
from repro.engines.api.events import events
from repro.engines.api.http import TOO_LONG, connection_faults, fault_of, open_session
from repro.engines.base import Request

type Control = Literal["template", "reasoning", "switch", "tokens", "effort", "type", "nothing"]
"""The ways in which servers take a thinking budget. The protocol itself has none."""

type Delivery = Literal["stream with usage", "stream", "whole"]


@dataclass(frozen=True)
class EndpointFeatures:
    """How an endpoint has to be asked at one effort. `chat_probe.py` finds that out."""

    delivery: Delivery = "stream with usage"
    cap_field: str = "max_tokens"
    control: Control = "nothing"
    omitted: frozenset[str] = frozenset()
    """The sampling fields that are not sent."""
    schema: bool = False
    may_think: bool = True
    """False once thinking has been seen to be off."""
    own_ending: str | None = "stop"
    """The finish reason that it gives to a complete reply, if that is none of the usual ones."""


class ChatClient:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._session = open_session(access)
        self.features: dict[int, EndpointFeatures] = {}
        """By thinking budget."""
        self._thinks_apart = False

    async def send(self, request: Request, beat: Callable[[], None]) -> ApiReply:
        features = self.features[request.variant.budget]
        body = _body(request, features)
        try:
            reply = await self._post(body, beat)
        except Fault as fault:
            if fault.trouble != "rejected" or not TOO_LONG.search(str(fault)):
                raise
            # The context is shorter than the prompt and the cap together. Without a cap, the reply gets the rest.
            del body[features.cap_field]
            reply = await self._post(body, beat)
        self._thinks_apart |= reply.thinks_apart
        with well_formed():
            return reply.finished(request, features.may_think, features.own_ending, self._thinks_apart)

    async def close(self) -> None:
        await self._session.close()

    async def _post(self, body: dict[str, Any], beat: Callable[[], None]) -> ChatReply:
        headers = {"Content-Type": "application/json"}
        if self._access.key:
            headers["Authorization"] = f"Bearer {self._access.key}"
        reply = ChatReply()
        with connection_faults(), well_formed():
            async with self._session.post(
                f"{self._access.url}/chat/completions",
                data=orjson.dumps(body),
                headers=headers,
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    raise fault_of(response.status, await response.read(), response.headers)
                async for event in events(response.content.iter_any()):
                    if reply.add(event, response.headers):
                        beat()
        return reply


def _body(request: Request, features: EndpointFeatures) -> dict[str, Any]:
    variant = request.variant
    body: dict[str, Any] = {
        "model": variant.source,
        "messages": [message._asdict() for message in request.messages],
        features.cap_field: output_cap(request),
        "temperature": variant.temperature,
        "top_p": variant.top_p,
        "top_k": variant.top_k,
        "seed": request.seed,
        "stream": features.delivery != "whole",
        "stream_options": {"include_usage": True} if features.delivery == "stream with usage" else None,
        **_thinking_fields(features.control, variant.budget),
    }
    if request.labels and features.schema:
        schema = {"name": "rating", "strict": True, "schema": label_schema(request.labels)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    omitted = features.omitted | (set() if body["stream"] else {"stream"})
    return {name: value for name, value in body.items() if value is not None and name not in omitted}


def _thinking_fields(control: Control, budget: int) -> dict[str, Any]:
    fields: dict[Control, dict[str, Any]] = {
        "template": {
            "chat_template_kwargs": {"enable_thinking": budget > 0},
            "thinking_token_budget": budget or None,
        },
        "reasoning": {"reasoning": {"max_tokens": budget} if budget else {"effort": "none"}},
        "switch": {"enable_thinking": budget > 0, "thinking_budget": budget or None},
        "tokens": {"chat_template_kwargs": {"enable_thinking": True}, "thinking_budget_tokens": budget},
        "effort": {"reasoning_effort": "none"},
        "type": {"thinking": {"type": "disabled"}},
        "nothing": {},
    }
    return fields[control]
