"""OpenAI's Responses API and Batch API, through its SDK."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
import openai
import orjson

from repro.core.redaction import excerpt
from repro.engines.api.access import NO_KEY, Access
from repro.engines.api.client import (
    CONNECT_SECONDS,
    ApiReply,
    Fault,
    JobState,
    JobStatus,
    label_schema,
    output_cap,
    well_formed,
)
from repro.engines.api.events import DONE, events, parsed
from repro.engines.api.http import fault_of
from repro.engines.base import Request

ENDED: dict[str, JobState] = {
    "completed": "done",
    "expired": "expired",
    "cancelled": "cancelled",
    "failed": "failed",
}
LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
IDLE_EVENTS = ("response.created", "response.queued", "response.in_progress", "keepalive")
PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}


class OpenAIClient:
    def __init__(self, access: Access) -> None:
        self._access = access
        self.streams = True
        hooks = {"request": [] if access.own_account else [self._leave_account_out]}
        self._client = openai.AsyncOpenAI(
            api_key=access.key or NO_KEY,
            base_url=access.url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(
                trust_env=not access.loopback,
                follow_redirects=access.at_home,
                event_hooks=hooks,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),  # see open_session
            ),
        )

    async def send(self, request: Request, beat: Callable[[], None]) -> ApiReply:
        """The SDK's own stream would read a whole reply, from a gateway that can't stream, as no events."""
        body: dict[str, Any] = _body(request) | ({"stream": True} if self.streams else {})
        with self._faults():
            async with self._client.responses.with_streaming_response.create(**body) as raw:
                async for event in events(raw.iter_bytes()):
                    if event is DONE:
                        break
                    if event.get("type") in LAST_EVENTS or "output" in event:
                        return _reply(event.get("response", event), raw.headers)
                    if event.get("type") == "error" or event.get("error"):
                        raise fault_of(200, event, raw.headers)
                    if event["type"] not in IDLE_EVENTS:
                        beat()
        raise Fault("lost", "the stream broke off before the reply's end")

    async def create_job(self, name: str, requests: list[Request]) -> str:
        lines = b"\n".join(
            orjson.dumps({"custom_id": r.key, "method": "POST", "url": "/v1/responses", "body": _body(r)})
            for r in requests
        )
        with self._faults():
            file = await self._client.files.create(file=(f"{name}.jsonl", lines), purpose="batch")
            job = await self._client.batches.create(
                input_file_id=file.id,
                endpoint="/v1/responses",
                completion_window="24h",
                metadata={"name": name},
            )
            return job.id

    async def find_job(self, name: str) -> str | None:
        with self._faults():
            async for job in self._client.batches.list(limit=100):
                if (job.metadata or {}).get("name") == name:
                    return job.id
        return None

    async def read_job(self, job_id: str, keys: list[str]) -> JobStatus:
        with self._faults():
            job = await self._client.batches.retrieve(job_id)
            if job.status not in ENDED:
                return JobStatus("running")
            results: dict[str, ApiReply | Fault] = {}
            for file_id in filter(None, (job.error_file_id, job.output_file_id)):
                content = (await self._client.files.content(file_id)).content
                lines = (parsed(line) for line in content.splitlines() if line.strip())
                results |= {line["custom_id"]: self._result(line) for line in lines}
            errors = (job.errors and job.errors.data) or []
            full = any(error.code == "token_limit_exceeded" for error in errors)
            reason = excerpt("; ".join(str(error.message) for error in errors))
            return JobStatus("queue_full" if full else ENDED[job.status], results, reason)

    async def close(self) -> None:
        await self._client.close()

    def _result(self, line: dict[str, Any]) -> ApiReply | Fault:
        try:
            with well_formed():
                response = line.get("response")
                if not response:
                    code = line["error"]["code"]
                    if code in ("batch_expired", "batch_cancelled"):
                        return Fault("busy", f"not run: {code}")
                    return fault_of(200, line["error"], {})
                if response["status_code"] != 200:
                    return fault_of(response["status_code"], response["body"], {})
                return _reply(response["body"], {})
        except Fault as fault:
            return fault

    async def _leave_account_out(self, request: httpx2.Request) -> None:
        """The SDK adds the organisation, the project and custom headers from the environment."""
        for name in set(request.headers) - PLAIN_HEADERS:
            if not name.startswith("x-stainless-"):  # the SDK reads some of its own headers back
                del request.headers[name]
        request.headers["authorization"] = f"Bearer {self._access.key or NO_KEY}"

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with well_formed():
                yield
        except openai.APIStatusError as error:
            raise fault_of(error.status_code, error.body, error.response.headers) from None
        except openai.APIError as error:
            unsent = isinstance(
                error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
            )
            text = excerpt(f"{error.message} {error.__cause__ or ''}")
            raise Fault("unreachable" if unsent else "lost", text) from None
        except httpx2.HTTPError as error:
            raise Fault("lost", f"the connection broke ({type(error).__name__})") from None


def _body(request: Request) -> dict[str, Any]:
    """The API has no seed and no top-k. Reasoning models refuse sampling settings, and their variants have none."""
    variant = request.variant
    body: dict[str, Any] = {
        "model": variant.source,
        "input": [message._asdict() for message in request.messages],
        "max_output_tokens": output_cap(request),
        "store": False,
        "temperature": variant.temperature,
        "top_p": variant.top_p,
    }
    if variant.reasoning_effort:
        body["reasoning"] = {"effort": variant.reasoning_effort}
    if request.labels:
        schema = label_schema(request.labels)
        body["text"] = {"format": {"type": "json_schema", "name": "rating", "strict": True, "schema": schema}}
    return {name: value for name, value in body.items() if value is not None}


def _reply(body: dict[str, Any], headers: Mapping[str, str]) -> ApiReply:
    if body.get("error") and not (body.get("usage") or {}).get("output_tokens"):
        fault = fault_of(200, body, headers)
        raise Fault("lost", str(fault)) if body.get("output") else fault
    messages = [item for item in body["output"] if item["type"] == "message"]
    # Commentary is what the model says on its way to the answer.
    parts = [part for item in messages if item.get("phase") != "commentary" for part in item["content"]]
    asides = [part for item in messages if item.get("phase") == "commentary" for part in item["content"]]
    reason = (body.get("incomplete_details") or {}).get("reason") or (body.get("error") or {}).get("code")
    cut_off = reason == "max_output_tokens"
    failed = body["status"] != "completed" and not cut_off
    if not (usage := body.get("usage")):
        raise Fault("lost", excerpt(f"the reply has no token counts ({reason or body['status']})"))
    cache = usage.get("input_tokens_details") or {}
    reasoning = (usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0
    return ApiReply(
        text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
        thinking="\n\n".join(part.get("text") or "" for part in asides) or None,
        finish="refused"
        if any(part["type"] == "refusal" for part in parts)
        else "length"
        if cut_off
        else "stop",
        # On Azure the body names the deployment, and this header the snapshot behind it.
        served=headers.get("x-ms-served-model") or body["model"],
        prompt_tokens=usage["input_tokens"],
        thinking_tokens=reasoning,
        answer_tokens=usage["output_tokens"] - reasoning,  # the total includes reasoning
        cached_tokens=cache.get("cached_tokens") or 0,
        cache_written_tokens=cache.get("cache_write_tokens") or 0,
        failure=f"the provider ended the reply: {reason or body['status']}" if failed else None,
    )
