"""The stand-in for the Gemini API: content and batches, in their wire formats."""

import json
from typing import Any

from aiohttp import web

from repro.engines.api.rehearsal.script import Call, ScriptedReply, StandInState, event_stream

FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "STOP", "filtered": "RECITATION"}
ERRORS = {
    400: ("INVALID_ARGUMENT", 3),
    404: ("NOT_FOUND", 5),
    429: ("RESOURCE_EXHAUSTED", 8),
    500: ("INTERNAL", 13),
}
"""By HTTP status, the name and number of gRPC's code."""


class GeminiStandIn:
    def __init__(self, state: StandInState) -> None:
        self._state = state
        self.routes = [
            web.post("/{version}/models/{model}:generateContent", self._generate),
            web.post("/{version}/models/{model}:streamGenerateContent", self._generate),
            web.post("/{version}/models/{model}:batchGenerateContent", self._create),
            web.get("/{version}/batches", self._list),
            web.get("/{version}/batches/{job}", self._read),
        ]

    async def _generate(self, request: web.Request) -> web.Response:
        call = _call(request.match_info["model"], await request.json(), batch=False)
        play = self._state.script.play(call)
        if play.status != 200:
            return _error(play.status)
        last = _response(call, play)
        if "stream" not in request.path.rpartition(":")[2]:
            return web.json_response(last)
        parts = last["candidates"][0]["content"].pop("parts", [])
        summary = [{"text": "A stand-in's summary.", "thought": True}] * bool(play.thinking_tokens)
        return event_stream(
            *({"candidates": [{"content": {"parts": [part]}}]} for part in summary + parts), last
        )

    async def _create(self, request: web.Request) -> web.Response:
        batch = (await request.json())["batch"]
        items = batch["inputConfig"]["requests"]["requests"]
        ending = self._state.script.job_ending(len(self._state.jobs), len(items))
        if ending == "queue_full":
            return _error(429)
        # A job that doesn't succeed leaves no results at all.
        results = [self._result(request.match_info["model"], item) for item in items if ending == "done"]
        job_id = self._state.add_job({"ending": ending, "name": batch["displayName"], "results": results})
        return web.json_response(self._job(job_id, ended=False))

    def _result(self, model: str, item: dict[str, Any]) -> dict[str, Any]:
        call = _call(model, item["request"], batch=True)
        play = self._state.script.play(call)
        if play.status == 200:
            return {"metadata": item["metadata"], "response": _response(call, play)}
        name, code = ERRORS[play.status]
        return {"metadata": item["metadata"], "error": {"code": code, "message": name}}

    async def _read(self, request: web.Request) -> web.Response:
        job_id = request.match_info["job"]
        if job_id not in self._state.jobs:
            return _error(404)
        return web.json_response(self._job(job_id, self._state.has_ended(job_id)))

    async def _list(self, request: web.Request) -> web.Response:
        return web.json_response(
            {"operations": [self._job(job_id, ended=False) for job_id in self._state.jobs]}
        )

    def _job(self, job_id: str, ended: bool) -> dict[str, Any]:
        job = self._state.jobs[job_id]
        state = "RUNNING" if not ended else "SUCCEEDED" if job["ending"] == "done" else job["ending"].upper()
        metadata = {"displayName": job["name"], "state": f"BATCH_STATE_{state}"}
        if state == "SUCCEEDED":
            metadata["output"] = {"inlinedResponses": {"inlinedResponses": job["results"]}}
        return {"name": f"batches/{job_id}", "metadata": metadata, "done": ended}


def _call(model: str, body: dict[str, Any], batch: bool) -> Call:
    config = body["generationConfig"]
    schema = config.get("responseSchema")
    [effort] = (value for name, value in config["thinkingConfig"].items() if "include" not in name)
    return Call(
        model=model,
        prompt="\n".join(part["text"] for content in body["contents"] for part in content["parts"]),
        labels=schema and tuple(schema["properties"]["answer"]["enum"]),
        effort=effort.lower() if isinstance(effort, str) else effort,
        batch=batch,
    )


def _response(call: Call, play: ScriptedReply) -> dict[str, Any]:
    text = json.dumps({"answer": play.text}) if call.labels and play.ending == "stop" else play.text
    content = {"role": "model", "parts": [{"text": text}]} if play.text else {"role": "model"}
    counts = {
        "promptTokenCount": play.prompt_tokens,
        "candidatesTokenCount": play.answer_tokens,
        "thoughtsTokenCount": play.thinking_tokens,
    }
    counts["totalTokenCount"] = sum(counts.values())
    return {
        "candidates": [{"content": content, "finishReason": FINISH_REASONS[play.ending]}],
        "usageMetadata": {name: count for name, count in counts.items() if count},
        "modelVersion": play.served or call.model,
    }


def _error(status: int) -> web.Response:
    error = {"code": status, "message": "The stand-in plays an error.", "status": ERRORS[status][0]}
    return web.json_response({"error": error}, status=status)
