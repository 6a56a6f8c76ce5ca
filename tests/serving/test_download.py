"""Weights through the real hub client, from a hub on loopback. The client reads its settings once, on import."""

import asyncio
import hashlib
import json
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from repro.core.errors import ReproError
from repro.serving.fetching import fetch

COMMIT = "c" * 40
SHAPE = {"num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 32, "max_position_embeddings": 512}
NEEDED = {
    "config.json": json.dumps(SHAPE).encode(),
    "model.safetensors.index.json": json.dumps(
        {"weight_map": {n: f"part-{n}.safetensors" for n in "12"}}
    ).encode(),
    "part-1.safetensors": bytes(300),
    "part-2.safetensors": bytes(200),
}
FILES = NEEDED | {
    "original/model.safetensors": b"1",
    "consolidated.safetensors": b"2",
    "pytorch_model.bin": b"3",
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.partition(f"/resolve/{COMMIT}/")[2]
        if name:
            content = FILES[name]
        elif "/tree/" in self.path:
            entries = [{"type": "file", "path": n, "size": len(c), "oid": n} for n, c in FILES.items()]
            content = json.dumps(entries).encode()
        else:
            content = json.dumps(
                {"id": "org/model", "sha": COMMIT, "siblings": [{"rfilename": n} for n in FILES]}
            ).encode()
        refused = name and self.server.gated
        self.send_response(403 if refused else 200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header(*(("X-Error-Code", "GatedRepo") if refused else ("X-Repo-Commit", COMMIT)))
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        if self.path.endswith(".safetensors"):
            self.server.downloading.set()
            self.server.go_on.wait()
        with suppress(ConnectionError):  # the download was cancelled
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.gated, server.downloading, server.go_on = False, threading.Event(), threading.Event()
        server.go_on.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        for name in ("HF_TOKEN", "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.go_on.set()
        server.shutdown()


def looked_up():
    """The size once loaded and the bytes still to download, or else the error."""
    program = (
        "from repro.serving.weights import list_files, weights_of\n"
        f"print(weights_of('org/model', '{COMMIT}').size,"
        f" sum(file.size for file in list_files('org/model', '{COMMIT}') if not file.present))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    return done.stdout.strip() or done.stderr.splitlines()[-1]


def test_only_what_vllm_reads_is_counted_and_fetched_and_then_no_hub_is_needed(hub, tmp_path):
    assert looked_up() == f"500 {500 + len(NEEDED['model.safetensors.index.json'])}"
    assert not hub.downloading.is_set()
    folder, _ = asyncio.run(fetch("org/model", COMMIT, "local"))
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == NEEDED
    hub.gated = True
    assert looked_up() == "500 0"
    assert asyncio.run(fetch("org/model", COMMIT, "local"))[0] == folder

    # Half a download, by a client that keeps no list of the repository's files.
    hub.gated = False
    (folder / "part-2.safetensors").resolve().unlink()
    (folder / "part-2.safetensors").unlink()
    for listing in tmp_path.glob("hub/*/trees/*"):
        listing.unlink()
    assert looked_up() == "500 200"


def test_a_gated_model_is_refused_before_any_download(hub):
    hub.gated = True
    assert "ReproError: org/model is gated" in looked_up()
    with pytest.raises(ReproError, match=r"is gated.*HF_TOKEN"):
        asyncio.run(fetch("org/model", COMMIT, "local"))
    assert not hub.downloading.is_set()


def test_a_download_holds_nothing_up_and_ends_when_it_is_cancelled(hub):
    hub.go_on.clear()
    others = set(psutil.Process().children())

    async def main():
        fetching = asyncio.create_task(fetch("org/model", COMMIT, "local"))
        assert await asyncio.to_thread(hub.downloading.wait, 120)
        fetching.cancel()
        with pytest.raises(asyncio.CancelledError):
            await fetching

    asyncio.run(main())
    assert set(psutil.Process().children()) <= others
