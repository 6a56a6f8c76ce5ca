"""A token backend that says what a test tells it to."""

from repro.core.records import Message
from repro.engines.base import Request, Tokens
from repro.engines.chat_format import ChatFormat
from repro.engines.forcing import ForcingEngine
from repro.protocol.variant import Variant
from tests.tiny_model import tiny_tokenizer


class Scripted:
    concurrency, served_model = 4, "scripted"

    def __init__(self, chat, thinking, answer, context):
        self.chat, self.context, self.calls = chat, context, []
        self.thinking, self.answer = chat.encode(thinking), chat.encode(answer)

    async def complete(self, call):
        assert len(call.prompt) + call.max_tokens <= self.context
        self.calls.append(call)
        if call.stop_text:
            said = len(call.prompt) - next(len(each.prompt) for each in self.calls if each.stop_text)
            return Tokens(self.thinking[said:][: call.max_tokens])
        return Tokens(self.answer[: call.max_tokens])


def scripted_engine(thinking="", answer="42<end>", context=1000, **tokenizer):
    chat = ChatFormat(tiny_tokenizer(**tokenizer), [1])
    return ForcingEngine(Scripted(chat, thinking, answer, context), chat)


def variant(budget, max_tokens=500, source="tiny", engine="embedded", **more):
    sampling = {"temperature": 0.6, "top_p": 0.95, "top_k": 20}
    return Variant("tiny", f"budget-{budget}", engine, str(source), budget, max_tokens, **sampling | more)


def request(budget, labels=None, seed=7, text="Q", **settings):
    return Request("key", variant(budget, **settings), (Message("user", text),), labels, seed, "group")
