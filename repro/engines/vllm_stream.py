"""One response of vLLM's completions API, read as it arrives."""

import math
from collections.abc import AsyncGenerator
from typing import Any, NamedTuple

import aiohttp

from repro.core.errors import ReproError
from repro.core.redaction import excerpt
from repro.engines.api.client import Fault
from repro.engines.api.events import DONE, events
from repro.engines.base import SampleError


class Refusal(Exception):
    """Nothing was generated, so sending the request again changes no result."""


class Break(Exception):
    """The response ended early. Tokens may have been generated that never arrived."""


class Chunk(NamedTuple):
    ids: list[int]
    text: str
    finish: str | None
    cached: int
    label_mass: float | None


async def chunks(response: aiohttp.ClientResponse, label_starts: tuple[int, ...]) -> AsyncGenerator[Chunk]:
    if response.status != 200:
        raise _failure(response.status, await response.read())
    in_one_piece = response.content_type == "application/json"  # as a gateway may answer
    received = 0
    try:
        async for event in events(response.content.iter_any()):
            if event is not DONE:
                chunk = _chunk(event, label_starts)
                received += len(chunk.ids)
                if ((event.get("usage") or {}).get("completion_tokens") or 0) > received:
                    raise SampleError("a part of the reply was lost on its way", begun=True)
                yield chunk._replace(finish=chunk.finish or "length") if in_one_piece else chunk
    except Fault as fault:
        raise Break(str(fault)) from None
    await response.read()  # or the connection could not be used again


def _chunk(body: Any, label_starts: tuple[int, ...]) -> Chunk:
    try:
        if error := body.get("error"):
            code = error.get("code")
            raise _failure(code if code == 400 else 500, str(error))
        cached = ((body.get("usage") or {}).get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        if not body["choices"]:
            return Chunk([], "", None, cached, None)
        choice = body["choices"][0]
        ids, text, finish = list(choice["token_ids"]), choice.get("text") or "", choice.get("finish_reason")
        return Chunk(ids, text, finish, cached, _mass(choice, label_starts) if label_starts and ids else None)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Break("the server's reply holds no token ids") from error


def _mass(choice: dict[str, Any], label_starts: tuple[int, ...]) -> float:
    logprobs = choice["logprobs"]["top_logprobs"][0]
    return sum(math.exp(logprobs[f"token_id:{token}"]) for token in label_starts)


def _failure(status: int, content: str | bytes) -> Exception:
    """Proxies answer 408, 502, 503 or 504 to a reply that takes too long, so none of those is a refusal."""
    complaint = f"the vLLM server answered {status}: {excerpt(content)}"
    if status in (401, 403, 404):
        return ReproError(f"{complaint}. Check that it serves this model and its adapters, and VLLM_API_KEY.")
    if status == 429:
        return Refusal(complaint)
    return Break(complaint) if status >= 500 or status == 408 else SampleError(complaint, retry=False)
