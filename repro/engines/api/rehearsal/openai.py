"""The stand-in for OpenAI: responses, files and batches, in their wire formats."""

import json
from typing import Any

from aiohttp import web

from repro.engines.api.rehearsal.script import Call, ScriptedReply, StandInState, event_stream

STATUSES = {"done": "completed", "queue_full": "failed"}
JOB_ERRORS = {"queue_full": "token_limit_exceeded", "failed": "invalid_request"}


class OpenAIStandIn:
    def __init__(self, state: StandInState) -> None:
        self._state = state
        self._uploads: list[bytes] = []
        self.routes = [
            web.post("/v1/responses", self._respond),
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{job}-{part}/content", self._download),
            web.post("/v1/batches", self._create),
            web.get("/v1/batches", self._list),
            web.get("/v1/batches/{job}", self._read),
        ]

    async def _respond(self, request: web.Request) -> web.Response:
        asked = await request.json()
        status, body = self._answer(asked, batch=False)
        if status != 200 or not asked.get("stream"):
            return web.json_response(body, status=status)
        return event_stream(
            {"type": "response.created", "response": {"status": "in_progress", "output": []}},
            *({"type": "response.output_item.done", "item": item} for item in body["output"]),
            {"type": f"response.{body['status']}", "response": body},
        )

    def _answer(self, body: dict[str, Any], batch: bool) -> tuple[int, dict[str, Any]]:
        if "reasoning" in body and body.keys() & {"temperature", "top_p"}:
            return 400, _error(400)
        schema = body.get("text", {}).get("format", {}).get("schema")
        call = Call(
            model=body["model"],
            prompt="\n".join(message["content"] for message in body["input"]),
            labels=schema and tuple(schema["properties"]["answer"]["enum"]),
            effort=body.get("reasoning", {}).get("effort"),
            batch=batch,
        )
        play = self._state.script.play(call)
        return play.status, _response(call, play) if play.status == 200 else _error(play.status)

    async def _upload(self, request: web.Request) -> web.Response:
        file = (await request.post())["file"]
        assert isinstance(file, web.FileField)
        with file.file as content:
            self._uploads.append(content.read())
        return web.json_response(
            {"id": f"file-{len(self._uploads) - 1}", "object": "file", "purpose": "batch"}
        )

    async def _create(self, request: web.Request) -> web.Response:
        body = await request.json()
        upload = self._uploads[int(body["input_file_id"].removeprefix("file-"))]
        lines = [json.loads(line) for line in upload.splitlines()]
        ending = self._state.script.job_ending(len(self._state.jobs), len(lines))
        finished = {"done": len(lines), "expired": len(lines) // 2, "cancelled": len(lines) // 2}.get(
            ending, 0
        )
        files: dict[str, list[Any]] = {"output": [], "error": []}
        for line in reversed(lines[:finished]):  # results come in no particular order
            status, reply = self._answer(line["body"], batch=True)
            result = {"custom_id": line["custom_id"], "response": {"status_code": status, "body": reply}}
            files["output" if status == 200 else "error"].append(result | {"error": None})
        for line in lines[finished:] if ending not in JOB_ERRORS else ():
            error = {"code": f"batch_{ending}", "message": "This request was not run."}
            files["error"].append({"custom_id": line["custom_id"], "response": None, "error": error})
        job_id = self._state.add_job({"ending": ending, "metadata": body["metadata"], "files": files})
        return web.json_response(self._job(job_id, ended=False))

    async def _read(self, request: web.Request) -> web.Response:
        job_id = request.match_info["job"]
        if job_id not in self._state.jobs:
            return web.json_response(_error(404), status=404)
        return web.json_response(self._job(job_id, self._state.has_ended(job_id)))

    async def _list(self, request: web.Request) -> web.Response:
        jobs = [self._job(job_id, ended=False) for job_id in reversed(self._state.jobs)]
        return web.json_response({"object": "list", "data": jobs, "has_more": False})

    async def _download(self, request: web.Request) -> web.Response:
        lines = self._state.jobs[request.match_info["job"]]["files"][request.match_info["part"]]
        return web.Response(text="".join(json.dumps(line) + "\n" for line in lines))

    def _job(self, job_id: str, ended: bool) -> dict[str, Any]:
        job = self._state.jobs[job_id]
        shown = {"id": job_id, "object": "batch", "status": "in_progress", "metadata": job["metadata"]}
        if ended:
            shown["status"] = STATUSES.get(job["ending"], job["ending"])
            shown |= {f"{part}_file_id": f"{job_id}-{part}" for part, lines in job["files"].items() if lines}
            if code := JOB_ERRORS.get(job["ending"]):
                shown["errors"] = {
                    "object": "list",
                    "data": [{"code": code, "message": "The job was not run."}],
                }
        return shown


def _response(call: Call, play: ScriptedReply) -> dict[str, Any]:
    text = json.dumps({"answer": play.text}) if call.labels and play.ending == "stop" else play.text
    part = (
        {"type": "refusal", "refusal": text}
        if play.ending == "refusal"
        else {"type": "output_text", "text": text}
    )
    message = {"type": "message", "role": "assistant", "content": [part]}
    reason = {"length": "max_output_tokens", "filtered": "content_filter"}.get(play.ending)
    output = play.thinking_tokens + play.answer_tokens
    return {
        "object": "response",
        "model": play.served or call.model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": [{"type": "reasoning", "summary": []}, *([message] if play.text else [])],
        "usage": {
            "input_tokens": play.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": play.thinking_tokens},
            "total_tokens": play.prompt_tokens + output,
        },
    }


def _error(status: int) -> dict[str, Any]:
    kind = {429: "requests", 500: "server_error"}.get(status, "invalid_request_error")
    code = "rate_limit_exceeded" if status == 429 else None
    return {"error": {"message": "The stand-in plays an error.", "type": kind, "param": None, "code": code}}
