import json
import urllib.request

import pytest

from tests.instant_server import instant_server
from tests.tiny_model import tiny_tokenizer


@pytest.fixture(scope="package")
def tokenizer_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="package")
def server(tokenizer_folder):
    with instant_server(tokenizer_folder) as url:
        yield url


@pytest.fixture
def sums(tmp_path):
    """Writes a problem file. The instant server answers 1, 2 or 3 at random."""

    def write(count=3, answer="1", question="What is {n} to the power of 0?"):
        rows = [
            {"id": f"p{n}", "kind": "math", "question": question.format(n=n), "answer": answer}
            for n in range(count)
        ]
        (tmp_path / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / "sums.jsonl"

    return write


@pytest.fixture
def requests_seen(server):
    """The seeds of the requests that the server has had since the last call."""

    def every():
        with urllib.request.urlopen(f"{server}/seeds") as reply:
            return json.load(reply)

    counted = [len(every())]

    def fresh():
        seeds = every()
        start, counted[0] = counted[0], len(seeds)
        return seeds[start:]

    return fresh
