"""Joining a Ray cluster, with one actor on each node. Nodes that fail are left out.

Only the process that the user started writes the store.
"""

import hashlib
import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from repro.core.console import say
from repro.core.errors import ReproError
from repro.core.resources import PACKAGE

try:
    import ray
except ImportError as missing:
    raise ReproError("--ray needs Ray. Install the kit with the extra `ray`, on every node.") from missing

START = "Run `repro` on a node of a cluster that `ray start` has started, as docs/run-on-gpus.md shows."

PLACEMENT_SECONDS = 180.0
CLOSING_SECONDS = 90.0


@dataclass(frozen=True)
class Node:
    id: str
    host: str
    cores: int
    gpus: int

    def __str__(self) -> str:
        return f"{self.host} ({self.id[:6]})"


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Nests, and leaves alone a connection that the calling program made."""
    if ray.is_initialized():
        yield
        return
    _check_address(address)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as error:
        raise ReproError(f"Can't join the Ray cluster at {address}: {error} {START}") from error
    if on_sigterm is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler would exit from inside the event loop
    try:
        yield
    finally:
        ray.shutdown()


def live_nodes() -> list[Node]:
    """Those with cores or GPUs to offer. A head started with --num-cpus 0 takes no work."""
    nodes = [
        Node(node["NodeID"], node["NodeManagerHostname"], int(offer.get("CPU", 0)), int(offer.get("GPU", 0)))
        for node in ray.nodes()
        if node["Alive"] and ((offer := node["Resources"]).get("CPU") or offer.get("GPU"))
    ]
    if not nodes:
        raise ReproError(
            "No node of the Ray cluster offers a core or a GPU. Add one with `ray start --address`."
        )
    return nodes


def _check_address(address: str) -> None:
    """Ray would retry a wrong address for many minutes."""
    if address == "auto":
        return
    parts = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not parts:
        raise ReproError(f"--ray takes the head's HOST:PORT, or `auto`, and not '{address}'. {START}")
    try:
        socket.create_connection((parts[1], int(parts[2])), timeout=10).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise ReproError(f"No Ray cluster answers at {address}. {START}") from error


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


class Workers:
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
