"""A data set by its name, through the real `datasets` library, against a loopback stand-in for the hub."""

import hashlib
import json
import socket
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import datasets
import pytest
from huggingface_hub import constants

from repro.core.errors import ReproError
from repro.problems.load import load_problems
from repro.protocol.profile import load_profile
from tests.problems.test_fetch import resolve_only

CARD = """---
configs:
- config_name: main
  data_files: [{split: train, path: main/train.jsonl}, {split: test, path: main/test.jsonl}]
- config_name: hard
  data_files: [{split: dev, path: hard/dev.jsonl}]
---
"""
OLD, NEW = "a" * 40, "b" * 40
COMMITS = {"main": NEW, "v1": OLD, OLD: OLD, NEW: NEW}


def files(commit):
    golds = {"main/train.jsonl": 1, "main/test.jsonl": 2 if commit == NEW else 20, "hard/dev.jsonl": 3}
    rows = {
        name: json.dumps({"question": "How many?", "answer": f"So.\n#### {n}"}) for name, n in golds.items()
    }
    return {name: f"{text}\n".encode() for name, text in (rows | {"README.md": CARD}).items()}


def page(path):
    """The content and the commit, or nothing."""
    match unquote(path).strip("/").split("/"):
        case ["datasets", "lab", "sums", "resolve", revision, *name] if revision in COMMITS:
            return files(COMMITS[revision]).get("/".join(name)), COMMITS[revision]
        case ["api", "datasets", "lab", "sums", *rest]:
            commit = COMMITS.get(rest[1] if rest else "main")
            if commit and rest and rest[0] == "tree":
                stored = files(commit).items()
                found = [
                    {"type": "file", "path": name, "size": len(text), "oid": commit} for name, text in stored
                ]
                found += [{"type": "directory", "path": name, "oid": commit} for name in ("main", "hard")]
                inside = [each for each in found if each["path"].rpartition("/")[0] == "/".join(rest[2:])]
                return json.dumps(inside).encode(), commit
            if commit:
                return json.dumps({"id": "lab/sums", "sha": commit}).encode(), commit
    return None, None


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        content, commit = page(self.path.partition("?")[0])
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", hashlib.sha256(content or b"").hexdigest())
        self.send_header("X-Repo-Commit", commit or NEW)
        if content is None:
            self.send_header("X-Error-Code", "EntryNotFound" if commit else "RepoNotFound")
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, url = [], f"http://127.0.0.1:{server.server_port}"
    for name, value in {"REPRO_CACHE": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    # Both libraries read their variables when they are imported.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    for module, name, value in [
        (constants, "HUGGINGFACE_CO_URL_TEMPLATE", template),
        (constants, "ENDPOINT", url),
        (constants, "HF_HUB_OFFLINE", False),
        (constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True),
        (constants, "HF_HUB_CACHE", str(tmp_path / "downloads")),
        (datasets.config, "HF_ENDPOINT", url),
        (datasets.config, "HF_HUB_OFFLINE", False),
        (datasets.config, "USE_PARQUET_EXPORT", False),
        (socket, "getaddrinfo", partial(resolve_only, server.server_address, socket.getaddrinfo)),
    ]:
        monkeypatch.setattr(module, name, value)
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def loaded(problems, **settings):
    found = load_problems(None, load_profile(None, problems=problems, **settings).problems)
    return {dataset.key: dataset.problems[0].answers[0] for dataset in found}


def test_a_name_is_loaded_by_config_split_and_revision_and_downloaded_once(hub):
    assert loaded(["lab/sums"] * 2, config=["main", "hard"]) == {"sums-main-test": "2", "sums-hard-dev": "3"}
    assert not any("train.jsonl" in path and "resolve" in path for path in hub.requests)
    assert loaded("lab/sums", config="main", split="train") == {"sums-main-train": "1"}
    assert loaded("lab/sums", config="main", problems_revision="v1") == {"sums-main-test": "20"}
    assert loaded("hf://datasets/lab/sums/main/test.jsonl", problems_revision="v1") == {"gsm8k-test": "20"}
    hub.requests.clear()
    assert loaded("lab/sums", config="main") == {"sums-main-test": "2"}
    assert hub.requests == []


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("lab/sums", {}, r"\['main', 'hard'\].*--config"),
        ("lab/sums", {"config": "easy"}, r"\['main', 'hard'\].*--config"),
        ("lab/sums", {"config": "main", "split": "dev"}, "no split 'dev'.*--split: train, test"),
        ("lab/absent", {}, "Can't load the data set lab/absent"),
        ("lab/sums.jsonl", {}, "Can't read lab/sums.jsonl"),
        ("sums.jsonl", {"split": "test"}, "sums.jsonl is neither"),
    ],
)
def test_refusals_name_the_option(hub, source, settings, message):
    with pytest.raises(ReproError, match=message):
        loaded(source, **settings)


def test_a_folder_is_read_afresh_and_without_the_hub(hub, tmp_path):
    for commit, gold in ((OLD, "20"), (NEW, "2")):
        for name, content in files(commit).items():
            (tmp_path / "sums" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "sums" / name).write_bytes(content)
        assert loaded("sums", config="main") == {"sums-main-test": gold}
    assert hub.requests == []


def test_a_profile_anchors_paths_and_leaves_names(tmp_path):
    (tmp_path / "mine.toml").write_text('problems = ["sets/a.csv", {source = "lab/sums", config = "hard"}]')
    file, name = load_profile(str(tmp_path / "mine.toml")).problems
    assert (file.source, name.source, name.config) == (str(tmp_path / "sets/a.csv"), "lab/sums", "hard")
