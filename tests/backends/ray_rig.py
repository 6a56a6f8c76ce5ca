"""A real Ray cluster on loopback."""

import os
import secrets
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.serving.rig import wait_until

LOOPBACK = {
    "RAY_AUTH_TOKEN": secrets.token_hex(),
    "RAY_USAGE_STATS_ENABLED": "0",
    # As on a laptop, Ray then takes 127.0.0.1 for its address, and doesn't look for a route to the outside.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_worker_niceness": "0",
    "RAY_memory_monitor_refresh_ms": "0",
}


class Cluster:
    def __init__(self, folder):
        self._folder, self._nodes = Path(folder), []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"

    def add(self, environment, gpus=1):
        """The first node is the head."""
        head = ["--head", f"--port={self._port}", "--include-dashboard=false", "--no-monitor"]
        head += ["--disable-usage-stats", f"--temp-dir={self._folder}"]
        command = [sys.executable, Path(__file__).with_name("node.py"), "start", "--block"]
        command += [f"--address={self.address}"] if self._nodes else head
        command += ["--node-ip-address=127.0.0.1", "--num-cpus=1", f"--num-gpus={gpus}"]
        command += ["--object-store-memory=80000000", "--dashboard-agent-listen-port=0"]
        command += ["--min-worker-port=0", "--max-worker-port=0"]
        log = self._folder / f"node{len(self._nodes)}.log"
        with log.open("w") as output:
            node = psutil.Popen(
                command, env=os.environ | LOOPBACK | environment, stdout=output, stderr=subprocess.STDOUT
            )
        self._nodes.append(node)
        wait_until(lambda: "--block" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def close(self):
        for node in reversed(self._nodes):
            kill(node)


def kill(node):
    """Every process of a node at once, as when it loses power."""
    if node.poll() is None:
        for process in [node, *node.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()
