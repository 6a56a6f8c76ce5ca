"""Grades a reply to any kind of problem."""

import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Literal, Protocol, Self

from repro.core.records import Problem
from repro.grading.choice.judge import grade_choice
from repro.grading.grade import Grade, Grading
from repro.grading.maths.judge import grade_math
from repro.grading.maths.symbolic import Algebra
from repro.grading.thinking import visible_answer
from repro.sandbox.pool import usable_cores

if TYPE_CHECKING:
    from repro.grading.code.judge import CodeJudge


class Graders(Protocol):
    """One machine's graders, or a cluster's."""

    @property
    def jobs(self) -> int: ...

    def prepare(self) -> str: ...

    def grade(self, problem: Problem, response: str, grading: Grading = "default") -> Grade: ...


class Grader:
    """A context manager that threads may share. The sandbox starts with the first program, or on `prepare`."""

    def __init__(self, sandbox: Literal["docker", "local"] | None = None, jobs: int | None = None) -> None:
        self.jobs = jobs or usable_cores()
        """How many programs can be judged at once."""
        self._sandbox = sandbox
        self._algebra = Algebra()
        self._judge: CodeJudge | None = None
        self._turn = threading.Lock()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._algebra.close()
        self._stack.close()

    def prepare(self) -> str:
        """Start the sandbox now and describe it. Raises ReproError, with the remedy, where none can be had."""
        return self._code_judge().prepare()

    def grade(self, problem: Problem, response: str, grading: Grading = "default") -> Grade:
        """Blocks until the verdict is known. Any thinking in `response` is left out."""
        visible = visible_answer(response)
        if problem.kind == "math":
            return grade_math(problem, visible, self._algebra)
        if problem.kind == "choice":
            return grade_choice(problem, visible, grading)
        return self._code_judge().grade(problem, visible, grading)

    def _code_judge(self) -> CodeJudge:
        with self._turn:
            if not self._judge:
                from repro.grading.code.judge import CodeJudge  # math and choice need no sandbox

                self._judge = self._stack.enter_context(CodeJudge(self._sandbox, self.jobs))
            return self._judge
