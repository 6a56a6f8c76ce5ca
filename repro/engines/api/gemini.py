"""The Gemini API and its Batch API, through Google's SDK."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from google import genai
from google.genai import errors, types

from repro.core.redaction import excerpt
from repro.engines.api.access import NO_KEY, Access
from repro.engines.api.client import (
    TIMEOUT_SECONDS,
    ApiReply,
    Fault,
    JobState,
    JobStatus,
    Trouble,
    label_schema,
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
INVALID_ARGUMENT = 3
"""A job's items fail with gRPC's codes, not HTTP's."""


class GeminiClient:
    def __init__(self, access: Access) -> None:
        self._session: aiohttp.ClientSession = open_session(access)
        options = types.HttpOptions(
            base_url=access.url,
            timeout=int(TIMEOUT_SECONDS * 1000),
            # Without retry options the SDK repeats a dropped call once, which could be paid for twice.
            retry_options=types.HttpRetryOptions(attempts=1),
            aiohttp_client=self._session,
            async_client_args={"allow_redirects": False},
        )
        self._client = genai.Client(vertexai=False, api_key=access.key or NO_KEY, http_options=options).aio

    async def send(self, request: Request) -> ApiReply:
        config = _config(request)
        config.automatic_continuation = False  # each continuation is another billed request
        config.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
        with self._faults():
            return _reply(
                await self._client.models.generate_content(
                    model=request.variant.source, contents=_contents(request), config=config
                )
            )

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
            trouble: Trouble = "rejected" if error.code == INVALID_ARGUMENT else "server"
            return Fault(trouble, excerpt(f"not run: {error.message}"))
        try:
            return _reply(item.response)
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
            raise Fault(_trouble(error), text, float(delay[1]) if delay else 0.0) from None


def _trouble(error: errors.APIError) -> Trouble:
    """A limit for the day and an empty account answer 429, like a limit for the minute. A bad key answers 400."""
    said = str(error.details)
    if error.code == 429 and re.search(r"PerDay|credits are depleted|spend(ing)? cap", said):
        return "credit"
    if error.code == 400 and re.search(r"API_KEY_INVALID|API key|FAILED_PRECONDITION", said):
        return "denied"
    if error.code == 400 and "input token count" in said:
        return "rejected"
    return trouble_of(error.code)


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
        response_json_schema=label_schema(request.labels) if request.labels else None,
    )


def _reply(response: types.GenerateContentResponse) -> ApiReply:
    usage = response.usage_metadata
    if usage is None and response.candidates:
        raise Fault("lost", "the reply has no token counts")
    usage = usage or types.GenerateContentResponseUsageMetadata()
    candidate = response.candidates[0] if response.candidates else types.Candidate()
    reason = candidate.finish_reason or (response.prompt_feedback and response.prompt_feedback.block_reason)
    ending = reason.value if reason else "no reason given"
    parts = (candidate.content and candidate.content.parts) or []
    retired = response.model_status and response.model_status.model_stage == types.ModelStage.RETIRED
    served = (response.model_version or "").removeprefix("models/")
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
