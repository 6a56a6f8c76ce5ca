"""Programs judged in the sandboxes of every node."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal, Self

from repro.backends.ray_workers import Node, Worker, Workers, joined, live_nodes, ray
from repro.core.records import Problem
from repro.engines.vllm import Router
from repro.grading.grade import Grade, Grading
from repro.grading.grader import Grader

type Sandbox = Literal["docker", "local"] | None


class JudgeWorker(Worker):
    def __init__(self) -> None:
        self._stack = ExitStack()

    def open(self, sandbox: Sandbox) -> str:
        here = ray.get_runtime_context().get_node_id()
        [cores] = [node.cores for node in live_nodes() if node.id == here]
        self._grader = self._stack.enter_context(Grader(sandbox, cores))
        return self._grader.prepare()

    def grade(self, problem: Problem, response: str, grading: Grading) -> Grade:
        return self._grader.grade(problem, response, grading)

    def close(self) -> None:
        self._stack.close()


class ClusterGrader:
    """Used as `Grader` is. Math and choice take less time than sending them would, so they are graded here."""

    def __init__(self, address: str, sandbox: Sandbox = None) -> None:
        self._address, self._sandbox = address, sandbox
        self._workers: Workers | None = None
        self._descriptions: list[str] = []
        self._router: Router[tuple[Node, int]] = Router()
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(joined(self._address))
            self._nodes = [node for node in live_nodes() if node.cores]
            self._here = stack.enter_context(Grader(self._sandbox))
            self._stack = stack.pop_all()
        self.jobs = sum(node.cores for node in self._nodes) or 1
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def prepare(self) -> str:
        """Start every node's sandbox and describe them. Raises ReproError where no node has one."""
        self._judges()
        return "; ".join(sorted(set(self._descriptions)))

    def grade(self, problem: Problem, response: str, grading: Grading = "default") -> Grade:
        if problem.kind != "code":
            return self._here.grade(problem, response, grading)
        workers = self._judges()
        while True:
            actors = workers.actors()
            with self._place(response, list(actors)) as node, workers.dropping(node):
                grade: Grade = ray.get(actors[node].grade.remote(problem, response, grading))
                return grade

    @contextmanager
    def _place(self, response: str, nodes: list[Node]) -> Iterator[Node]:
        """The least busy core, except that a program's second grading goes where its runs are remembered."""
        cores = [(node, core) for node in nodes for core in range(node.cores)]
        busy = ExitStack()
        with self._turn:
            node, _ = busy.enter_context(self._router.route(str(hash(response)), cores))
        try:
            yield node
        finally:
            with self._turn:
                busy.close()

    def _judges(self) -> Workers:
        with self._turn:
            if not self._workers:
                # They reserve no core, or an engine on the same node could never start.
                options = {node: {"num_cpus": 0, "max_concurrency": self.jobs + 1} for node in self._nodes}
                self._workers = Workers("judge programs", JudgeWorker, options)
                self._stack.callback(self._workers.dismiss)
                self._workers.greet()
                self._descriptions = self._workers.ask_all("open", self._sandbox)
            return self._workers
