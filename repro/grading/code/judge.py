"""Judges programs in the sandbox. Expected outputs stay on this side of it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from repro.core.records import Problem
from repro.grading.code import authors
from repro.grading.code.checkers import checker_for
from repro.grading.code.compare import Comparison, comparison_for, stated_tolerance
from repro.grading.code.extract import program_for
from repro.grading.code.functions.checks import run_checks
from repro.grading.code.functions.compare import FLOAT_NOISE, ValueComparison
from repro.grading.code.functions.programs import arguments, calling, returned
from repro.grading.code.identity import identity
from repro.grading.code.schedule import History, executions
from repro.grading.grade import Grade, Grading
from repro.sandbox.pool import Launcher, Sandbox
from repro.sandbox.runner.limits import OUTPUT_BYTES
from repro.sandbox.runner.wire import Execution
from repro.sandbox.session import SandboxFailure

CPU_SECONDS = 10.0


@dataclass(slots=True)
class ProgramRecord:
    """What is known of one program on one problem, under either grading."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    grades: dict[Grading, Grade] = field(default_factory=dict)
    passed: dict[Grading, int] = field(default_factory=lambda: {"default": 0, "authors": 0})
    """One bit for each test that it has passed."""


class Suite:
    """A problem's tests, ready to run, and the records of the programs that have met them."""

    def __init__(self, problem: Problem) -> None:
        self.cases, self.function = problem.tests, problem.function
        inputs = (arguments(case.input) if self.function else case.input for case in self.cases)
        self.inputs = [text.replace("\r\n", "\n").encode(errors="replace") for text in inputs]
        self.too_long = any(len(case.output) > OUTPUT_BYTES for case in self.cases)
        self.comparisons: dict[Grading, Comparison] = (
            {"default": ValueComparison(stated_tolerance(problem.question, True) or FLOAT_NOISE)}
            if self.function
            else {"default": comparison_for(problem), "authors": authors.compare}
        )
        self.tests: dict[Grading, range] = {
            "default": range(len(self.cases)),
            "authors": range(len(self.cases))[: authors.TESTS],
        }
        self.records: dict[bytes, ProgramRecord] = {}
        self.histories = [History() for _ in self.cases]

    def note(self, record: ProgramRecord, test: int, execution: Execution) -> None:
        """Let one run count for every grading that has this test."""
        execution = returned(execution) if self.function else execution
        output = execution.stdout.decode(errors="replace")
        for grading, compare in self.comparisons.items():
            if grading in record.grades or test not in self.tests[grading]:
                continue
            where = f"Test {test + 1} of {len(self.cases)}"
            if execution.ending != "finished":
                record.grades[grading] = Grade(execution.ending, reason=f"{where}: {execution.detail}")
            elif fault := compare(self.cases[test], output):
                record.grades[grading] = Grade("wrong_answer", reason=f"{where}: {fault}")
            else:
                record.passed[grading] |= 1 << test


class CodeJudge:
    def __init__(
        self, sandbox: Launcher | None = None, jobs: int | None = None, cpu_seconds: float = CPU_SECONDS
    ) -> None:
        self.sandbox = Sandbox(sandbox, jobs)
        self._cpu_seconds = cpu_seconds
        self._suites: dict[object, Suite] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sandbox.close()

    def prepare(self) -> str:
        """Start the sandbox now and describe it, or raise ReproError with the remedy."""
        self.sandbox.prepare()
        return self.sandbox.description

    def grade(self, problem: Problem, visible_answer: str, grading: Grading = "default") -> Grade:
        """Blocks, and may be called from many threads. No program is run twice on the same tests."""
        program = program_for(problem, visible_answer)
        if problem.function:  # the authors graded no function, so their grading has nothing to imitate here
            grading = "default"
        if not problem.testable:
            return Grade("judge_failure", program, "The problem has no tests")
        if program is None:
            return Grade("no_program", reason="The reply holds no Python program")
        suite = self._suite(problem)
        if suite.too_long:
            return Grade("judge_failure", program, f"An expected output is over {OUTPUT_BYTES >> 20} MiB")
        if grading == "authors" and not all(map(authors.can_be_met, problem.tests[: authors.TESTS])):
            return Grade("wrong_answer", program, "No output equals a stored answer of several CRLF lines")
        record = suite.records.setdefault(identity(program), ProgramRecord())
        with record.lock:
            return replace(self._decide(suite, record, program, grading), extracted=program)

    def _suite(self, problem: Problem) -> Suite:
        key = checker_for(problem.dataset, problem.id), problem.question, problem.tests, problem.function
        return self._suites.get(key) or self._suites.setdefault(key, Suite(problem))

    def _decide(self, suite: Suite, record: ProgramRecord, program: str, grading: Grading) -> Grade:
        # A sandbox that breaks down is replaced, once. The program then goes on in the problem's own order, so that
        # a test that the learned order brought forward can't cost it the verdict of an earlier one.
        for learned in (True, False):
            try:
                if grading not in record.grades:
                    self._run(suite, record, program, grading, learned)
                return record.grades[grading]
            except SandboxFailure as failure:
                cause = failure
                self.sandbox.discard_idle()
        return Grade("judge_failure", reason=f"The sandbox failed: {cause}")

    def _run(
        self, suite: Suite, record: ProgramRecord, program: str, grading: Grading, learned: bool
    ) -> None:
        if suite.function and suite.function.checks:
            with self.sandbox.session() as session:
                record.grades[grading] = run_checks(session, suite.function, program, self._cpu_seconds)
            return
        program = calling(suite.function, program) if suite.function else program
        tests = suite.tests[grading]
        histories = suite.histories if learned else [History() for _ in suite.cases]
        if left := [test for test in tests if not record.passed[grading] >> test & 1]:
            with self.sandbox.session() as session:

                def run(batch: Sequence[int], cpu_seconds: float) -> list[Execution]:
                    return session.run(program, [suite.inputs[test] for test in batch], cpu_seconds)

                for test, execution in executions(run, left, self._cpu_seconds, histories):
                    suite.note(record, test, execution)
                    if grading in record.grades:
                        histories[test].failures += 1
                        return
        reason = f"Passed {len(tests)} of {len(suite.cases)} tests"
        record.grades[grading] = Grade("accepted", reason=reason)
