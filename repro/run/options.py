"""How a study is run, as opposed to what it is."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

from repro.engines.options import EngineOptions
from repro.run.grading import Graders


@dataclass(frozen=True)
class RunOptions:
    engines: EngineOptions = field(default_factory=EngineOptions)
    literal: bool = False
    """Draw every sample separately: no early end to a vote, and no shared thinking."""
    until_decided: bool = False
    sandbox: Literal["docker", "local"] | None = None
    jobs: int | None = None
    """Programs judged at once. None uses every core."""
    confirm: Callable[[str], bool] | None = None
    """Asked before money is spent without a cap. None refuses."""

    def grader(self) -> AbstractContextManager[Graders]:
        if self.engines.ray_address:
            from repro.cluster.grader import ClusterGrader

            return ClusterGrader(self.engines.ray_address, self.sandbox)
        from repro.grading.grader import Grader

        return Grader(self.sandbox, self.jobs)
