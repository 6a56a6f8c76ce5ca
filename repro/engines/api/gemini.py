"""The Gemini API and its Batch API, through Google's SDK."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import aiohttp
from google import genai
from google.genai import errors, types

from repro.core.redaction import excerpt
from repro.engines.api.access import NO_KEY, Access
from repro.engines.api.client import (
    ApiReply,
    Fault,
    JobState,
    JobStatus,
    Trouble,
    output_cap,
    trouble_of,
    well_formed,
)
from repro.engines.api.http import connection_faults, open_session
from repro.engines.base import Request

ENDED: dict[str, JobState] = {
    "JOB_STATE_SUCCEEDED": "done",
    "JOB_STATE_PARTIALLY_SUCCEEDED": "done",
    "JOB_STATE_EXPIRED": "expired",
    "JOB_STATE_CANCELLED": "cancelled",
    "JOB_STATE_FAILED": "failed",
}
ITEM_TROUBLES: dict[int | None, Trouble] = {3: "rejected", 8: "throttled"}
"""A job's items fail with gRPC's codes, not HTTP's."""
DEADLINE_SECONDS = 1800
"""The SDK passes this on to the server. It is ample for the longest reply that the API gives."""


class GeminiClient:
    def __init__(self, access: Access) -> None:
        self._session: aiohttp.ClientSession = open_session(access)
        self.streams = True
        options = types.HttpOptions(
            base_url=access.url,
            timeout=DEADLINE_SECONDS * 1000,
            # Without retry options the SDK repeats a dropped call once, which could be paid for twice.
            retry_options=types.HttpRetryOptions(attempts=1),
            aiohttp_client=self._session,
            async_client_args={"allow_redirects": False},
        )
        self._client = genai.Client(vertexai=False, api_key=access.key or NO_KEY, http_options=options).aio

    async def send(self, request: Request, beat: Callable[[], None]) -> ApiReply:
        config = _config(request)
        config.automatic_continuation = False  # each continuation is another billed request
        config.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
        models, model = self._client.models, request.variant.source
        with self._faults():
            if not self.streams:
                return _reply(
                    [await models.generate_content(model=model, contents=_contents(request), config=config)]
                )
            if request.variant.budget and config.thinking_config:
                config.thinking_config.include_thoughts = (
                    True  # or the stream is silent while the model thinks
                )
            chunks = []
            async for chunk in await models.generate_content_stream(
                model=model, contents=_contents(request), config=config
            ):
                chunks.append(chunk)
                beat()
            return _reply(chunks)

    async def create_job(self, name: str, requests: list[Request]) -> str:
        items = [
            types.InlinedRequest(contents=_contents(r), config=_config(r), metadata={"key": r.key})
            for r in requests
        ]
        with self._faults():
            job = await self._client.batches.create(
                model=requests[0].variant.source, src=items, config={"display_name": name}
            )
            return str(job.name)

    async def find_job(self, name: str) -> str | None:
        with self._faults():
            async for job in await self._client.batches.list(config={"page_size": 100}):
                if job.display_name == name:
                    return job.name
        return None

    async def read_job(self, job_id: str, keys: list[str]) -> JobStatus:
        with self._faults():
            job = await self._client.batches.get(name=job_id)
        if job.state is None or job.state.value not in ENDED:
            return JobStatus("running")
        items = (job.dest and job.dest.inlined_responses) or []
        # Results keep their requests' order, but only a whole list can be matched by it.
        in_order = keys if len(items) == len(keys) else [""] * len(items)
        results = {
            (item.metadata or {}).get("key", key): self._result(item)
            for key, item in zip(in_order, items, strict=True)
        }
        reason = excerpt(str(job.error.message)) if job.error else ""
        return JobStatus(ENDED[job.state.value], results, reason)

    async def close(self) -> None:
        await self._client.aclose()
        await self._session.close()

    def _result(self, item: types.InlinedResponse) -> ApiReply | Fault:
        if item.response is None:
            error = item.error or types.JobError()
            return Fault(
                ITEM_TROUBLES.get(error.code, "lost"), excerpt(f"its line of the job failed: {error.message}")
            )
        try:
            return _reply([item.response])
        except Fault as fault:
            return fault

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with well_formed(), connection_faults():
                yield
        except errors.APIError as error:
            delay = re.search(r"'retryDelay': '(\d+(?:\.\d+)?)s'", str(error.details))
            text = excerpt(f"HTTP {error.code}: {error.message}")
            raise Fault(_trouble(error), text, float(delay[1]) if delay else 0.0, error.code) from None


def _trouble(error: errors.APIError) -> Trouble:
    """A limit for the day and an empty account answer 429, like a limit for the minute. A bad key answers 400."""
    said = str(error.details)
    if error.code == 429 and re.search(r"PerDay|credits are depleted|spend(ing)? cap", said):
        return "credit"
    if error.code == 400 and re.search(r"API_KEY_INVALID|API key|FAILED_PRECONDITION", said):
        return "denied"
    if error.code == 400 and "input token count" in said:
        return "rejected"
    return trouble_of(error.code, said)


def _contents(request: Request) -> list[types.ContentUnion]:
    return [
        types.Content(role="user" if role == "user" else "model", parts=[types.Part(text=text or " ")])
        for role, text in request.messages  # an empty turn, as after a cut-off solve, would be refused
        if role != "system"
    ]


def _config(request: Request) -> types.GenerateContentConfig:
    variant = request.variant
    if variant.reasoning_effort:
        thinking = types.ThinkingConfig(thinking_level=types.ThinkingLevel(variant.reasoning_effort.upper()))
    else:
        thinking = types.ThinkingConfig(thinking_budget=variant.budget)
    return types.GenerateContentConfig(
        system_instruction="\n\n".join(text for role, text in request.messages if role == "system") or None,
        temperature=variant.temperature,
        top_p=variant.top_p,
        top_k=variant.top_k,
        seed=request.seed,
        max_output_tokens=output_cap(request),
        thinking_config=thinking,
        response_mime_type="application/json" if request.labels else None,
        response_schema=_schema(request.labels) if request.labels else None,
    )


def _schema(labels: tuple[str, ...]) -> types.Schema:
    """Batch jobs silently mishandle `response_json_schema`, and both ways of asking must draw alike."""
    answer = types.Schema(type=types.Type.STRING, enum=list(labels))
    return types.Schema(type=types.Type.OBJECT, properties={"answer": answer}, required=["answer"])


def _reply(chunks: Sequence[types.GenerateContentResponse]) -> ApiReply:
    """A whole reply is a single chunk. In a stream, each chunk's usage is a running total."""
    candidates = [chunk.candidates[0] for chunk in chunks if chunk.candidates]
    reasons = [candidate.finish_reason for candidate in candidates if candidate.finish_reason]
    blocks = [
        c.prompt_feedback.block_reason for c in chunks if c.prompt_feedback and c.prompt_feedback.block_reason
    ]
    if not reasons and not blocks:
        raise Fault("lost", "the reply broke off before its end")
    ending = (reasons or blocks)[0].value
    usages = [chunk.usage_metadata for chunk in chunks if chunk.usage_metadata]
    if not usages and candidates:
        raise Fault("lost", "the reply has no token counts")
    usage = usages[-1] if usages else types.GenerateContentResponseUsageMetadata()
    parts = [
        part for candidate in candidates for part in (candidate.content and candidate.content.parts) or []
    ]
    retired = any(c.model_status and c.model_status.model_stage == types.ModelStage.RETIRED for c in chunks)
    served = next((chunk.model_version for chunk in chunks if chunk.model_version), "").removeprefix(
        "models/"
    )
    return ApiReply(
        text="".join(part.text or "" for part in parts if not part.thought),
        finish="length" if ending == "MAX_TOKENS" else "stop",
        served=f"a replacement for the retired {served}" if retired else served,
        prompt_tokens=usage.prompt_token_count or 0,
        thinking_tokens=usage.thoughts_token_count or 0,
        answer_tokens=usage.candidates_token_count or 0,  # unlike OpenAI's total, this leaves thinking out
        cached_tokens=usage.cached_content_token_count or 0,
        failure=None if ending in ("STOP", "MAX_TOKENS") else f"the provider ended the reply: {ending}",
    )
