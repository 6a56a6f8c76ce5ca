"""Any endpoint that speaks Chat Completions.

It goes without OpenAI's SDK, which would add the user's OpenAI settings to a stranger's requests.
"""

from dataclasses import dataclass
from typing import Any, Literal

import orjson

from repro.engines.api.access import Access
from repro.engines.api.client import ApiReply, Fault, label_schema, output_cap, well_formed
from repro.engines.api.http import TOO_LONG, connection_faults, fault_of, open_session
from repro.engines.base import Request

type Control = Literal["template", "reasoning", "switch", "effort", "nothing"]
"""The ways in which servers take a thinking budget. The protocol itself has none."""


@dataclass(frozen=True)
class EndpointFeatures:
    """What an endpoint takes beyond the protocol's core. `chat_probe.py` finds that out."""

    thinking: Control = "nothing"
    no_thinking: Control = "nothing"
    top_k: bool = False
    schema: bool = False


class ChatClient:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._session = open_session(access)
        self.features = EndpointFeatures()

    async def send(self, request: Request) -> ApiReply:
        body = _body(request, self.features)
        try:
            reply = await self._post(body)
        except Fault as fault:
            if fault.trouble != "rejected" or not TOO_LONG.search(str(fault)):
                raise
            # The context is shorter than the prompt and the cap together. Without a cap, the reply gets the rest.
            reply = await self._post({name: value for name, value in body.items() if name != "max_tokens"})
        with well_formed():
            return _reply(reply, thinks=request.variant.budget > 0)

    async def close(self) -> None:
        await self._session.close()

    async def _post(self, body: dict[str, Any]) -> Any:
        headers = {"Content-Type": "application/json"}
        if self._access.key:
            headers["Authorization"] = f"Bearer {self._access.key}"
        with connection_faults():
            async with self._session.post(
                f"{self._access.url}/chat/completions",
                data=orjson.dumps(body),
                headers=headers,
                allow_redirects=False,
            ) as response:
                content = await response.read()
        try:
            reply = orjson.loads(content)
        except ValueError:
            reply = content.decode(errors="replace")
        if response.status != 200:
            raise fault_of(response.status, reply, response.headers)
        return reply


def _body(request: Request, features: EndpointFeatures) -> dict[str, Any]:
    variant = request.variant
    body: dict[str, Any] = {
        "model": variant.source,
        "messages": [message._asdict() for message in request.messages],
        "max_tokens": output_cap(request),
        "temperature": variant.temperature,
        "top_p": variant.top_p,
        "top_k": variant.top_k if features.top_k else None,
        "seed": request.seed,
        **_thinking_fields(features.thinking if variant.budget else features.no_thinking, variant.budget),
    }
    if request.labels and features.schema:
        schema = {"name": "rating", "strict": True, "schema": label_schema(request.labels)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return {name: value for name, value in body.items() if value is not None}


def _thinking_fields(control: Control, budget: int) -> dict[str, Any]:
    fields: dict[Control, dict[str, Any]] = {
        "template": {
            "chat_template_kwargs": {"enable_thinking": budget > 0},
            "thinking_token_budget": budget or None,
        },
        "reasoning": {"reasoning": {"max_tokens": budget} if budget else {"effort": "none"}},
        "switch": {"enable_thinking": budget > 0, "thinking_budget": budget or None},
        "effort": {"reasoning_effort": "none"},
        "nothing": {},
    }
    return fields[control]


def _reply(body: dict[str, Any], thinks: bool) -> ApiReply:
    choice, usage = body["choices"][0], body["usage"]
    message, ending = choice["message"], choice.get("finish_reason")
    output = usage["completion_tokens"]
    counted = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    thinking, text = _split(message, unfinished=thinks and ending == "length" and not counted)
    # Some servers leave reasoning out of the completion's count, and add it only to the total.
    if counted and usage.get("total_tokens") == usage["prompt_tokens"] + output + counted:
        output += counted
    if not counted:
        counted = round(output * len(thinking) / len(thinking + text)) if thinking.strip() else 0
    failed = ending in ("content_filter", "error", "abort", "insufficient_system_resource")
    return ApiReply(
        text=text or message.get("refusal") or "",
        thinking=thinking.strip() or None,
        finish="refused" if message.get("refusal") else "length" if ending == "length" else "stop",
        served=body.get("model") or "",
        prompt_tokens=usage["prompt_tokens"],
        thinking_tokens=counted,
        answer_tokens=max(output - counted, 0),
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        failure=f"the provider ended the reply: {ending}" if failed else None,
    )


def _split(message: dict[str, Any], unfinished: bool) -> tuple[str, str]:
    """Thinking and answer. A server without a reasoning parser leaves both in the content."""
    content = message.get("content") or ""
    if apart := message.get("reasoning") or message.get("reasoning_content"):
        return apart, content
    thinking, closed, answer = content.partition("</think>")
    # Where the prompt opens the thinking, a reply that is cut off inside it has no marker at all.
    if closed or unfinished or content.lstrip().startswith("<think>"):
        return thinking.lstrip().removeprefix("<think>"), answer
    return "", content
