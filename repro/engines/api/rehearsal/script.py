"""What the stand-ins say and remember. They know nothing about any problem, and their replies are no model's."""

import json
import random
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from aiohttp import web

from repro.core.records import Journal

type Ending = Literal["stop", "length", "refusal", "filtered"]
type JobEnding = Literal["done", "expired", "cancelled", "failed", "queue_full"]

SOLUTION = "A stand-in wrote this, without reading the problem.\n```python\nprint(0)\n```\n\\boxed{A}"


@dataclass(frozen=True)
class Call:
    """One request, whichever wire it came over."""

    model: str
    prompt: str
    labels: tuple[str, ...] | None
    effort: str | int | None
    """A named effort, or a thinking budget."""
    batch: bool


@dataclass(frozen=True)
class ScriptedReply:
    text: str = ""
    """For a rating, the bare label."""
    thinking_tokens: int = 0
    answer_tokens: int = 0
    prompt_tokens: int = 0
    ending: Ending = "stop"
    status: int = 200
    """Any other is an error, and is not billed."""
    served: str | None = None
    """None reports the model that was asked for."""


FAULTS = (
    ScriptedReply(status=429),
    ScriptedReply(status=500),
    ScriptedReply(),
    ScriptedReply(SOLUTION[:16], answer_tokens=4, ending="length"),
    ScriptedReply("A stand-in declines.", answer_tokens=4, ending="refusal"),
    ScriptedReply(ending="filtered"),
)


class Script:
    """Made-up replies, with each of the faults in turn, and a first batch job that expires."""

    fault_every = 40

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._calls = 0

    def play(self, call: Call) -> ScriptedReply:
        self._calls += 1
        turn, place = divmod(self._calls, self.fault_every)
        if not place:
            return FAULTS[turn % len(FAULTS)]
        thinking = 0 if call.effort in (None, 0, "none", "minimal") else self._random.randrange(100, 1000)
        text = SOLUTION
        if call.labels:
            usual = random.Random(call.prompt).choice(call.labels)
            text = usual if self._random.random() < 0.75 else self._random.choice(call.labels)
        return ScriptedReply(text, thinking, len(text) // 4 + 1, len(call.prompt) // 4)

    def job_ending(self, number: int, requests: int) -> JobEnding:
        return "done" if number else "expired"

    def job_ended(self, reads: int) -> bool:
        return reads > 1


def event_stream(*events: Any) -> web.Response:
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


class StandInState:
    """What the stand-ins share: their script, and batch jobs that outlast the process, as real ones do."""

    def __init__(self, script: Script, journal: Journal, name: str) -> None:
        self.script = script
        self._journal, self._topic = journal, f"stand-in {name}"
        self.jobs: dict[str, dict[str, Any]] = journal.items(self._topic)
        self._reads: Counter[str] = Counter()

    def add_job(self, job: dict[str, Any]) -> str:
        job_id = f"job{len(self.jobs)}"
        self._journal.put(self._topic, job_id, job)
        self.jobs[job_id] = job
        return job_id

    def has_ended(self, job_id: str) -> bool:
        self._reads[job_id] += 1
        return self.script.job_ended(self._reads[job_id])
