"""Joining a Ray cluster, and what its nodes offer."""

import logging
import re
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from repro.errors import ReproError

try:
    import ray
except ImportError as missing:
    raise ReproError("--ray needs Ray. Install the kit with the extra `ray`, on every node.") from missing

START = "Run `repro` on a node of a cluster that `ray start` has started, as docs/cluster.md shows."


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
