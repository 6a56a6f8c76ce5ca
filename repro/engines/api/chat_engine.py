"""Samples from a Chat Completions endpoint, where a constraint or the server's own limit can get in the way."""

from dataclasses import replace

from repro.core.records import Message
from repro.engines.api.account import Account, clean, label_in
from repro.engines.api.chat import ChatClient
from repro.engines.api.client import ApiReply, output_cap
from repro.engines.api.direct import DirectEngine
from repro.engines.base import Request

ASK_AGAIN = "Give only your choice."


class ChatEngine(DirectEngine):
    def __init__(self, client: ChatClient, account: Account, concurrency: int | None) -> None:
        super().__init__(client, account, concurrency)
        self._features = client.features
        self._think_first = False

    def note_constrained(self, request: Request, api_reply: ApiReply) -> None:
        """A server may constrain a reply from its first token, which leaves no room for thinking."""
        if not request.variant.budget or api_reply.failure:
            return
        if not api_reply.thinking_tokens or (api_reply.finish == "stop" and not api_reply.text.strip()):
            self._think_first = True
            self._account.notices.give(
                "the endpoint does not think when a reply is constrained. A rating with thinking is drawn "
                "freely and, unless it is a bare label, a second, constrained request asks for its label."
            )

    async def _api_reply(self, request: Request) -> ApiReply:
        if request.labels and request.variant.budget and self._features[request.variant.budget].schema:
            return await self._rating(request, request.labels)
        api_reply = await super()._api_reply(request)
        if api_reply.finish == "length" and api_reply.output_tokens < 0.9 * output_cap(request):
            self._account.notices.give(
                "the endpoint cuts replies off below --max-tokens, at a limit of its own or at the end of its "
                "context. They are stored as truncated."
            )
        return api_reply

    async def _rating(self, request: Request, labels: tuple[str, ...]) -> ApiReply:
        if not self._think_first:
            self.note_constrained(request, constrained := await super()._api_reply(request))
            if not self._think_first or (constrained.thinking_tokens and constrained.text.strip()):
                return constrained
        capped = replace(request.variant, max_tokens=output_cap(request))
        free = await super()._api_reply(replace(request, variant=capped, labels=None))
        if free.failure or free.finish != "stop" or not free.text.strip() or label_in(free.text, labels):
            return free
        turns = (*request.messages, Message("assistant", clean(free.text)), Message("user", ASK_AGAIN))
        chosen = await super()._api_reply(replace(request, messages=turns))
        return replace(
            free,
            text=constrained_text(chosen),
            finish=chosen.finish,
            failure=chosen.failure,
            prompt_tokens=free.prompt_tokens + chosen.prompt_tokens,
            cached_tokens=free.cached_tokens + chosen.cached_tokens,
            answer_tokens=free.answer_tokens + chosen.output_tokens,
        )


def constrained_text(api_reply: ApiReply) -> str:
    """A reasoning parser that has seen no end of thinking gives all of a constrained reply as thinking."""
    return api_reply.text.strip() or api_reply.thinking or ""
