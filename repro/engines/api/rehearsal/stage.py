"""What the two stand-ins share: their script, and batch jobs that outlast the process, as real ones do."""

from collections import Counter
from typing import Any

from repro.engines.api.rehearsal.script import Script
from repro.engines.base import Journal


class Stage:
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
