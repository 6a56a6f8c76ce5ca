"""Reads a Chat Completions reply, whole or streamed, in the many shapes that servers give it."""

import re
from collections.abc import Mapping
from typing import Any

from repro.core.records import Finish
from repro.engines.api.client import ApiReply, Fault, output_cap
from repro.engines.api.events import DONE
from repro.engines.api.http import fault_of
from repro.engines.base import Request
from repro.grading.thinking import visible_answer

ENDINGS: dict[str | None, Finish] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
    "refusal": "refused",
}
"""Any other finish reason means that the provider, and not the model, ended the reply."""
MARKER_TOKENS = 4
"""What the markers of an empty thinking take, which some servers count as reasoning."""
FEW_EVENTS = 8
_OUTER_MARKERS = re.compile(r"\A\s*(?:<[^>]*>(?:thought)?|\[\w+\])|(?:<[^<>]*>|\[/\w+\])\.?\s*\Z")


class UncountedReply(Fault):
    """A reply without token counts, which some servers give only when asked in another way."""

    def __init__(self) -> None:
        super().__init__("lost", "the reply has no token counts")


class ChatReply:
    """Gathers a reply from its events. A whole reply is a single event."""

    def __init__(self) -> None:
        self._thinking = self._content = self._refusal = self._served = ""
        self._usage: dict[str, Any] = {}
        self._ending: str | None = None
        self._complete = False
        self._thinking_events = self._content_events = 0

    def add(self, event: dict[str, Any], headers: Mapping[str, str]) -> bool:
        """Whether the event brought text. Raises Fault for an error that came under HTTP 200."""
        if event is DONE:
            self._complete = True
            return False
        choice = (event.get("choices") or [{}])[0]
        usage = event.get("usage") or choice.get("usage") or (event.get("x_groq") or {}).get("usage")
        message = choice.get("delta") or choice.get("message") or {}
        thinking, content = _parts(message)
        if error := event.get("error") or choice.get("error") or (not choice and _bare_error(event)):
            fault = fault_of(200, error, headers)
            begun = self._thinking or self._content or thinking or content
            raise Fault("lost", str(fault)) if begun or (usage or {}).get("completion_tokens") else fault
        self._thinking += thinking
        self._content += content
        self._thinking_events += bool(thinking)
        self._content_events += bool(content)
        self._refusal += message.get("refusal") or ""
        self._served, self._usage = str(event.get("model") or self._served), usage or self._usage
        if ending := choice.get("finish_reason"):
            native = str(choice.get("native_finish_reason")).lower()
            # A router may pass an upstream's failure on as `stop`, and a last event may repeat `stop`.
            if ENDINGS.get(self._ending or "stop") == "stop":
                self._ending = native if "error" in native else ending.lower()
        return bool(thinking or content)

    @property
    def thinks_apart(self) -> bool:
        return bool(self._thinking)

    def finished(self, request: Request, may_think: bool, own_ending: str | None, apart: bool) -> ApiReply:
        """`apart` says that this server has been seen to take the thinking out of the content."""
        if self._ending is None and not self._complete:
            raise Fault("lost", "the stream broke off before the reply's end")
        prompt, output, counted, cached = _counts(self._usage)
        finish: Finish | None = "stop" if self._ending == own_ending else ENDINGS.get(self._ending)
        if output == output_cap(request) and (finish == "stop" or self._ending is None):
            finish = "length"  # some gateways call every ending `stop`
        thinks = request.variant.budget > 0
        thinking, text = self._thinking, self._content
        if not thinking.strip():
            thinking, text = _split(
                text, may_think, unfinished=thinks and finish == "length" and not (counted or apart)
            )
        if counted == output and text.strip():  # SGLang counts a reply that never thought as all thinking
            counted = 0
        if thinking.strip():
            events = self._thinking_events + self._content_events
            # Characters are a poor measure where prose leads to formulas, so a stream of single tokens goes first.
            by_token = self._thinking_events and events >= max(output / 2, FEW_EVENTS)
            share = self._thinking_events / events if by_token else len(thinking) / len(thinking + text)
            counted = counted or max(1, round(output * share))
        elif finish == "length" and not text.strip():  # cut off in thinking that is not shown
            counted = counted or output
        elif not thinks and counted <= MARKER_TOKENS:
            counted = 0
        return ApiReply(
            text=text or self._refusal,
            thinking=thinking.strip() or None,
            finish="refused" if self._refusal else finish or "stop",
            served=self._served,
            prompt_tokens=prompt,
            thinking_tokens=counted,
            answer_tokens=max(output - counted, 0),
            cached_tokens=cached,
            failure=None if finish else f"the provider ended the reply: {self._ending or 'no reason given'}",
            ending=self._ending,
        )


def _bare_error(event: dict[str, Any]) -> dict[str, Any] | None:
    """An error that is not wrapped in `error`."""
    if (status := event.get("base_resp") or {}).get("status_code"):
        return {"message": status.get("status_msg")}
    return event if isinstance(event.get("message"), str) else None


def _parts(message: dict[str, Any]) -> tuple[str, str]:
    """The thinking that is given apart, and the content."""
    fields = ("reasoning", "reasoning_content", "reasoning_details")
    thinking = next((_text(message[name]) for name in fields if message.get(name)), "")
    content = message.get("content")
    if not isinstance(content, list):
        return thinking, content or ""
    thoughts = [p for p in content if isinstance(p, dict) and re.search("think|reason", p.get("type", ""))]
    return thinking or _text(thoughts), _text([part for part in content if part not in thoughts])


def _text(value: Any) -> str:
    """The text of a string, a part or a list of parts, which may nest."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        names = ("text", "thinking", "reasoning", "summary", "content")
        return next((_text(value[name]) for name in names if value.get(name)), "")
    return value or ""


def _split(content: str, may_think: bool, unfinished: bool) -> tuple[str, str]:
    """Thinking and answer. A server without a reasoning parser leaves both in the content."""
    # With thinking off, a tag such as <reasoning> is part of the answer.
    if not may_think and "</think>" not in content and not content.lstrip().startswith("<think>"):
        return "", content
    visible = visible_answer(content)
    start = content.rfind(visible)
    # Where the prompt opens the thinking, a reply that is cut off inside it has no marker at all.
    start = len(content) if unfinished and not start else start
    return _OUTER_MARKERS.sub("", content[:start]), content[start:]


def _counts(usage: dict[str, Any]) -> tuple[int, int, int, int]:
    """The tokens of the prompt, the whole output, its thinking if they are given, and the cached prompt."""
    if usage.get("completion_tokens") is None:
        raise UncountedReply
    prompt, output = int(usage["prompt_tokens"]), int(usage["completion_tokens"])
    places = (usage.get("completion_tokens_details") or {}, usage.get("output_tokens_details") or {}, usage)
    counted = next((int(place["reasoning_tokens"]) for place in places if place.get("reasoning_tokens")), 0)
    cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    # Some servers leave reasoning out of the completion's count, and add it only to the total.
    beyond = int(usage.get("total_tokens") or 0) - prompt - output
    if beyond > 0 and beyond == cached and not counted:  # others do that with the cached prompt
        prompt += cached
    elif beyond > MARKER_TOKENS or 0 < counted == beyond:
        output, counted = output + beyond, counted or beyond
    elif counted > output:
        output += counted
    if not (output or prompt) or min(prompt, output, counted, cached) < 0:
        raise UncountedReply
    return prompt, output, counted, min(cached, prompt)
