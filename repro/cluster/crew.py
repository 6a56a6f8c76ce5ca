"""One actor on each node, of which those that fail are left out."""

import hashlib
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from repro.cluster.connection import Node, ray
from repro.console import say
from repro.errors import ReproError
from repro.resources import PACKAGE

PLACEMENT_SECONDS = 180.0
CLOSING_SECONDS = 90.0


class Worker:
    """What every actor can do."""

    def greet(self, digest: str, folder: str) -> None:
        """Other code could draw or judge differently, and nothing in the store would show it."""
        if digest != code_digest():
            raise ReproError("It has another version of the kit. Install the same one on every node.")
        with suppress(OSError):  # relative paths then mean the same, where the nodes share a disk
            os.chdir(folder)


def code_digest() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob("*.py")))).hexdigest()


class Crew:
    """Ray ends the actors when this process ends, however it does."""

    def __init__(self, purpose: str, worker: type[Worker], options: Mapping[Node, dict[str, Any]]) -> None:
        """`purpose` completes "No node can ...". `options` are Ray's, for each node's actor."""
        self._purpose, self._last_fault = purpose, ""
        self._turn = threading.Lock()
        pinned = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        self._actors = {
            node: ray.remote(worker).options(scheduling_strategy=pinned(node.id, soft=False), **own).remote()
            for node, own in options.items()
        }

    def greet(self) -> None:
        self.ask_all("greet", code_digest(), os.getcwd(), patience=PLACEMENT_SECONDS)  # noqa: PTH109

    def actors(self) -> dict[Node, Any]:
        """Those still at work. Raises ReproError when there are none."""
        with self._turn:
            if not self._actors:
                raise ReproError(f"No node can {self._purpose}. {self._last_fault}")
            return dict(self._actors)

    def ask_all(self, method: str, *arguments: Any, patience: float | None = None) -> list[Any]:
        """The answers of the nodes that gave one."""
        asked = {node: getattr(actor, method).remote(*arguments) for node, actor in self.actors().items()}
        ray.wait(list(asked.values()), num_returns=len(asked), timeout=patience)
        answers = []
        for node, answer in asked.items():
            with self.dropping(node):
                answers.append(ray.get(answer, timeout=patience and 1))
        self.actors()
        return answers

    @contextmanager
    def dropping(self, node: Node) -> Iterator[None]:
        """If the node fails in here, it is left out and the error goes no further."""
        try:
            yield
        except ray.exceptions.RayTaskError as error:
            if not isinstance(error.cause, ReproError):
                raise error.cause from error
            self._drop(node, str(error.cause))
        except ray.exceptions.GetTimeoutError:
            self._drop(node, "Its cores or GPUs are taken. See `ray status`, and end the other job.")
        except ray.exceptions.RayError as error:
            if "ModuleNotFoundError" in str(error):
                self._drop(node, "It lacks the kit. Run `ray start` from the kit's environment.")
            else:
                self._drop(node, "It died. Bring it back, and run the same command to use it again.")

    def dismiss(self) -> None:
        with self._turn:
            actors, self._actors = list(self._actors.values()), {}
        if actors:
            closing = [actor.close.remote() for actor in actors]
            ray.wait(closing, num_returns=len(closing), timeout=CLOSING_SECONDS)
        for actor in actors:
            ray.kill(actor)

    def _drop(self, node: Node, reason: str) -> None:
        with self._turn:
            if actor := self._actors.pop(node, None):
                ray.kill(actor)
                self._last_fault = f"{node}: {reason}"
                say(f"Node {node} can't {self._purpose}, and is left out. {reason}")
