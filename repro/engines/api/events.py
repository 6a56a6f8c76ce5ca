"""The JSON values of a response's body, be it a stream of server-sent events or one whole reply."""

import json
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from repro.engines.api.client import Fault

DONE: dict[str, Any] = {}
"""Yielded last if the body is known to be complete."""
UNREAD = (b":", b"event:", b"id:", b"retry:")


async def events(chunks: AsyncIterable[bytes]) -> AsyncIterator[Any]:
    """Servers that can't stream answer in one piece, and some mislabel their streams, so the lines decide."""
    whole = []
    async for line in _lines(chunks):
        if line.startswith(b"data:"):
            data = line.removeprefix(b"data:").strip()
            if data == b"[DONE]":
                yield DONE
                return
            if data:
                yield parsed(data)
        elif line.strip() and not line.startswith(UNREAD):
            whole.append(line)
    if whole:
        yield parsed(b"\n".join(whole))
        yield DONE


def parsed(data: bytes) -> Any:
    """Unlike orjson, the standard parser takes the half of a surrogate pair that a token boundary can leave."""
    try:
        return json.loads(data.decode("utf-8-sig", errors="replace"), strict=False)
    except ValueError, RecursionError:
        raise Fault("lost", "the reply broke off, or is not JSON") from None


async def _lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    rest = bytearray()
    async for chunk in chunks:
        ended, line_end, begun = chunk.rpartition(b"\n")
        if line_end:
            for line in bytes(rest + ended).split(b"\n"):
                yield line
            rest.clear()
        rest += begun
    yield bytes(rest)
