"""`repro reproduce --ray` on two nodes, each with a made-up GPU and a fake `vllm` of its own."""

import json
import os
import socket
import subprocess
import sys
import tempfile

import pandas as pd
import pytest

from repro.backends.ray_workers import Worker, code_digest
from repro.core.errors import ReproError
from repro.store.exporting import export_table
from tests.backends.ray_rig import LOOPBACK, Cluster, kill
from tests.serving.rig import Rig, save_hollow_model, wait_until
from tests.tiny_model import tiny_tokenizer

PROBLEMS = 6
SAMPLES = PROBLEMS * 2 * (4 + 8 + 8)  # two efforts, each with four solves and two votes of eight
IDENTITY = ["effort", "problem_id", "probe", "trial"]


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("head"))


@pytest.fixture(scope="module")
def cluster(head):
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders are too deep for Ray's sockets
        cluster = Cluster(folder)
        try:
            cluster.add(head.environment)
            yield cluster
        finally:
            cluster.close()


@pytest.fixture
def second(cluster, tmp_path):
    rig = Rig(tmp_path / "second")
    rig.node = cluster.add(rig.environment)
    yield rig
    kill(rig.node)


@pytest.fixture
def study(tmp_path):
    problems = [
        {"id": n, "kind": "math", "question": f"Riddle #{n}#", "answer": n} for n in range(PROBLEMS - 1)
    ]
    problems += [
        {"id": "c", "kind": "code", "question": "Riddle #5#", "tests": [{"input": "1", "output": "1"}]}
    ]
    (tmp_path / "problems.jsonl").write_text("\n".join(map(json.dumps, problems)))
    model = save_hollow_model(tmp_path / "model")
    words = ["reproduce", "table1", "--model", model, "--problems", tmp_path / "problems.jsonl", "--literal"]
    return [*words, "--engine", "vllm", "--budgets", "0,8", "--max-tokens", "24", "--sandbox", "local"]


def samples(folder):
    export_table(folder, folder / "samples.csv")
    return pd.read_csv(folder / "samples.csv").sort_values(IDENTITY, ignore_index=True)


def riddles(rig):
    texts = tiny_tokenizer().batch_decode(rig.lines("prompts") or [[]])
    return {text.split("Riddle #")[1][0] for text in texts if "Riddle #" in text}


def test_two_nodes_draw_one_machines_samples_even_when_one_is_killed(
    cluster, head, second, study, cli, tmp_path
):
    alone = cli(*study, "--run", tmp_path / "alone", env=Rig(tmp_path / "driver").environment)
    assert alone.returncode == 0, alone.stderr
    wanted = samples(tmp_path / "alone")
    assert len(wanted) == len(wanted.drop_duplicates(IDENTITY)) == SAMPLES
    assert wanted.correct.count() == PROBLEMS * 2 * 4

    # The second node gets through part of its work, and then holds the rest until it is killed.
    (second.folder / "hold after").write_text("60")
    command = [sys.executable, "-m", "repro", *study, "--ray", cluster.address, "--run", tmp_path / "spread"]
    with (tmp_path / "log").open("w") as log:
        run = subprocess.Popen(command, env=os.environ | LOOPBACK, stdout=log, stderr=log)
    try:
        wait_until(
            lambda: (len(second.lines("prompts")) >= 60 and riddles(head)) or run.poll() is not None, 400
        )
        assert riddles(second), (tmp_path / "log").read_text()
        assert not riddles(head) & riddles(second)
        kill(second.node)
        assert run.wait(400) == 0, (tmp_path / "log").read_text()
    finally:
        run.kill()
    assert "is left out" in (tmp_path / "log").read_text()
    assert riddles(head) >= riddles(second)
    spread = samples(tmp_path / "spread")
    assert spread.pop("redrawn").sum() > wanted.pop("redrawn").sum() == 0
    pd.testing.assert_frame_equal(spread, wanted)
    wait_until(lambda: not head.survivors())


JUDGING = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from repro.backends.ray_grader import ClusterGrader
from repro.problems.files import load_user_problems

[problem] = [each for each in load_user_problems(Path(sys.argv[2])).problems if each.kind == "code"]
def judge(n):
    return grader.grade(problem, f"```python\\nimport time; time.sleep(0.3); print({n} % 2)\\n```").correct
with ClusterGrader(sys.argv[1], "local") as grader, ThreadPoolExecutor(grader.jobs) as threads:
    grader.prepare()
    verdicts = threads.map(judge, range(12))
    first = next(verdicts)
    Path(sys.argv[3]).touch()
    Path(sys.argv[4]).write_text(json.dumps([grader.jobs, first, *verdicts]))
"""


def test_programs_get_their_verdicts_when_a_judges_node_is_killed(cluster, second, study, tmp_path):
    begun, result = tmp_path / "begun", tmp_path / "result"
    command = [sys.executable, "-c", JUDGING, cluster.address, tmp_path / "problems.jsonl", begun, result]
    with (tmp_path / "log").open("w") as log:
        run = subprocess.Popen(command, env=os.environ | LOOPBACK, stdout=log, stderr=log)
    try:
        wait_until(lambda: begun.exists() or run.poll() is not None, 400)
        kill(second.node)
        assert run.wait(400) == 0, (tmp_path / "log").read_text()
    finally:
        run.kill()
    assert json.loads(result.read_text()) == [2, *[False, True] * 6]
    assert "can't judge programs, and is left out" in (tmp_path / "log").read_text()


def test_a_model_that_no_node_can_run_is_refused_with_the_nodes_reason(cluster, head, study, cli, tmp_path):
    head.install("V100")
    try:
        refused = cli(*study, "--ray", cluster.address, "--run", tmp_path / "run", env=LOOPBACK)
    finally:
        head.install("4090")
    assert refused.returncode == 2, refused.stderr
    assert "error: No node can run" in refused.stderr
    assert "compute capability 7.5" in refused.stderr.split("error: ")[1]


@pytest.mark.parametrize(
    ("address", "words"), [("ray://head:10001", "HOST:PORT"), (None, "No Ray cluster answers")]
)
def test_a_wrong_address_is_refused_at_once(address, words):
    from repro.backends.ray_workers import joined

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ReproError, match=words), joined(address or f"127.0.0.1:{deaf.getsockname()[1]}"):
            pass


def test_a_node_with_other_code_is_refused():
    Worker().greet(code_digest(), "/no/such/folder")
    with pytest.raises(ReproError, match="another version of the kit"):
        Worker().greet(code_digest()[::-1], "/no/such/folder")
