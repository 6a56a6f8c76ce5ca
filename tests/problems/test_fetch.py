"""`repro data fetch`, through the real hub client, against a loopback server that plays both hosts."""

import hashlib
import io
import json
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import constants

from repro.core.errors import ReproError
from repro.problems import fetch
from repro.problems.fetch import SOURCES
from repro.problems.load import load_datasets
from tests.problems.rows import aime_row, arc_row, codeforces_row, coordination_csv

AIME_2024, AIME_2025, CODEFORCES, _, GITHUB = SOURCES
GITHUB_PATH = f"/{GITHUB.repository}/{GITHUB.revision}/{GITHUB.path}"


def repository(source, files, configs=()):
    """The pages of one data set on the hub, which exist only at the pinned revision."""
    siblings = [{"rfilename": name} for name in files]
    info = {
        "id": source.repository,
        "sha": source.revision,
        "siblings": siblings,
        "cardData": {"configs": configs},
    }
    pages = {f"/api/datasets/{source.repository}/revision/{source.revision}": json.dumps(info).encode()}
    for name, rows in files.items():
        pq.write_table(pa.Table.from_pylist(rows), content := io.BytesIO())
        pages[f"/datasets/{source.repository}/resolve/{source.revision}/{name}"] = content.getvalue()
    return pages


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        content = self.server.pages.get(self.path.partition("?")[0])
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", hashlib.sha256(content or b"").hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def resolve_only(address, resolve, host, port, *more, **options):
    if (host, port) != address:
        pytest.fail(f"the download tried to reach {host}:{port}")
    return resolve(host, port, *more, **options)


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    e2h = {
        "E2H-Codeforces/train-00000-of-00002.parquet": [codeforces_row(1, 0.1)],
        "E2H-Codeforces/train-00001-of-00002.parquet": [codeforces_row(2, 0.2)],
        "E2H-Codeforces/eval-00000-of-00001.parquet": [codeforces_row(3, 0.3)],
        "E2H-ARC/eval-00000-of-00001.parquet": [arc_row(0, 0.5)],
        "elsewhere/arc.parquet": [arc_row(1, 0.5)],
    }
    card = [{"config_name": "E2H-ARC", "data_files": [{"split": "eval", "path": "elsewhere/*"}]}]
    server.requests, server.pages = [], {GITHUB_PATH: coordination_csv()} | repository(CODEFORCES, e2h, card)
    for source in (AIME_2024, AIME_2025):
        server.pages |= repository(
            source, {"data/train-0.parquet": [aime_row(1)], "part1/train-0.parquet": [aime_row(2)]}
        )
    url = f"http://127.0.0.1:{server.server_port}"
    environment = {
        "HF_ENDPOINT": url,
        "REPRO_GITHUB_RAW": url,
        "REPRO_CACHE": str(tmp_path),
        "HF_TOKEN": "hf_test",
    }
    for name, value in (environment | {"HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    # The client reads HF_ENDPOINT into both of these when it is imported.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(
        socket, "getaddrinfo", partial(resolve_only, server.server_address, socket.getaddrinfo)
    )
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    stand_in = replace(GITHUB, sha256=hashlib.sha256(coordination_csv()).hexdigest())
    monkeypatch.setattr(fetch, "SOURCES", (*SOURCES[:-1], stand_in))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_all_four_arrive_once_and_make_a_data_folder(hosts):
    datasets = load_datasets("upstream")
    assert [sorted(problem.id for problem in dataset.problems) for dataset in datasets] == [
        ["2024-1", "2025-1"],
        ["1Z", "2Z", "3Z"],
        ["Q1"],
        ["0-EC", "0-JP", "0-TOM"],
    ]
    assert {token for _, token in hosts.requests} == {None}
    hosts.requests.clear()
    assert load_datasets("upstream") == datasets
    assert [replace(dataset, origin="upstream") for dataset in load_datasets(fetch.data_folder())] == datasets
    assert hosts.requests == []


def test_a_changed_file_is_downloaded_again(hosts):
    before = load_datasets("upstream", ["coordination"])
    (fetch.data_folder() / GITHUB.file).write_text("damaged")
    assert load_datasets("upstream", ["coordination"]) == before


@pytest.mark.parametrize(
    ("key", "page", "content", "message"),
    [
        ("coordination", GITHUB_PATH, b"a proxy's page", "came with the SHA-256"),
        ("coordination", GITHUB_PATH, None, "Can't download single_turn_trials.csv .*404"),
        ("e2h-codeforces", "eval-00000-of-00001.parquet", b"PAR1", "is not Parquet"),
        ("e2h-arc", f"revision/{CODEFORCES.revision}", None, "Can't download e2h_arc.jsonl"),
        ("e2h-arc", f"revision/{CODEFORCES.revision}", b'{"id": "x"}', "no file for the split 'eval'"),
    ],
)
def test_a_failed_download_leaves_nothing(hosts, key, page, content, message):
    hosts.pages |= {path: content for path in hosts.pages if path.endswith(page)}
    with pytest.raises(ReproError, match=message):
        fetch.fetch([key])
    assert list(fetch.data_folder().iterdir()) == []


def test_the_command_prints_the_folder(hosts, cli):
    done = cli("data", "fetch", "aime")
    assert (done.returncode, done.stdout.strip()) == (0, str(fetch.data_folder()))
    assert "aime: 2 of the paper's 60 problems" in done.stderr
