"""The life of servers that the kit starts, with a fake `vllm` on made-up GPUs."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import psutil
import pytest

from repro.core.errors import ReproError
from repro.protocol.variant import Adapter
from repro.serving import probe, servers
from repro.serving.process import LocalProcess, ProcessSpec, cause_in
from tests.serving.rig import call, value_of, wait_until

OUT_OF_MEMORY = """\
WARNING 01-02 [cuda.py:3] Failed to import flash_mla: ImportError: no such module
(EngineCore pid=7) ERROR 01-02 [core.py:9] Traceback (most recent call last):
(EngineCore pid=7) ERROR 01-02 [core.py:9] torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.
(APIServer pid=1)     raise RuntimeError(
(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}
"""


async def many(backend, settings):
    return await asyncio.gather(*(backend.complete(call(settings, number)) for number in range(40)))


def test_each_replica_gets_its_cards_the_protocols_settings_and_no_key(rig, serving, monkeypatch, tmp_path):
    rig.install("4090", "4090", "busy 4090")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,2")
    for name in ("OPENAI_API_KEY", "HF_TOKEN", "REPRO_ENDPOINT_KEY_OPENROUTER_AI", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "planted")
    assert len(serving(many, adapter=Adapter(str(tmp_path), "abc123"))) == 40
    starts = {start["environment"]["CUDA_VISIBLE_DEVICES"]: start for start in rig.lines("starts")}
    assert "--gpu-memory-utilization" not in starts["0"]["words"]
    assert value_of(starts["2"], "--gpu-memory-utilization") == "0.330"
    for start in starts.values():
        assert "planted" not in start["environment"].values()
        assert start["environment"]["VLLM_NO_USAGE_STATS"] == start["environment"]["HF_HUB_OFFLINE"] == "1"
        assert value_of(start, "--generation-config") == "vllm"
        assert value_of(start, "--scheduling-policy") == "priority"
        assert value_of(start, "--max-model-len") == str(8192 + 32 + 8)
        assert value_of(start, "--lora-modules") == f"abc123={tmp_path}"
        assert value_of(start, "--max-lora-rank") == "32"
        assert not {"--reasoning-parser", "--port", "--host"} & set(start["words"])


def test_a_killed_server_is_restarted_once_as_it_was(rig, serving, monkeypatch, capfd):
    monkeypatch.setenv("REPRO_VLLM_ARGS", "--max-model-len auto")

    async def work(backend, settings):
        before = await many(backend, settings)
        os.kill(rig.lines("starts")[0]["pid"], signal.SIGKILL)
        assert await many(backend, settings) == before

    serving(work, max_tokens=6000)
    assert [value_of(start, "--max-model-len") for start in rig.lines("starts")] == ["auto", "auto"]
    said = capfd.readouterr().err
    assert "SIGKILL" in said
    assert "end there and not at 6,000" in said


@pytest.mark.parametrize(
    ("context", "words"), [(35_900, None), (30_000, "came back with a context of 30,000")]
)
def test_a_restart_may_measure_a_little_less_context_but_not_much(rig, serving, monkeypatch, context, words):
    monkeypatch.setenv("REPRO_VLLM_ARGS", "--max-model-len auto")
    (rig.folder / "context").write_text("36000")  # all of its cache

    async def work(backend, settings):
        (rig.folder / "context").write_text(str(context))
        os.kill(rig.lines("starts")[0]["pid"], signal.SIGKILL)
        await many(backend, settings)
        assert 35_000 < backend.context <= context

    with pytest.raises(ReproError, match=words) if words else nullcontext():
        serving(work)


def test_a_healthy_server_is_not_restarted_for_a_failed_request_or_for_idling(rig, serving, monkeypatch):
    monkeypatch.setattr(servers, "HUNG_SECONDS", 0.2)

    async def work(backend, settings):
        await backend._fleet.revive(backend._fleet.addresses[0])
        await asyncio.sleep(0.6)
        await backend.complete(call(settings))

    serving(work)
    assert len(rig.lines("starts")) == 1


def test_a_server_that_answers_but_moves_no_token_is_replaced(rig, serving, monkeypatch):
    monkeypatch.setattr(servers, "HUNG_SECONDS", 1)
    (rig.folder / "hold after").write_text("10")
    assert len(serving(many)) == 40
    assert len(rig.lines("starts")) == 2


def test_a_frozen_server_is_replaced(rig, serving, monkeypatch):
    monkeypatch.setattr(servers, "HUNG_SECONDS", 1)
    monkeypatch.setattr(probe, "PROBE_SECONDS", 1)

    async def work(backend, settings):
        os.kill(rig.lines("starts")[0]["pid"], signal.SIGSTOP)
        return await many(backend, settings)

    assert len(serving(work)) == 40
    assert len(rig.lines("starts")) == 2


def test_a_failed_start_names_the_cause_the_remedy_and_the_log(rig, serving):
    (rig.folder / "crash").write_text(OUT_OF_MEMORY)
    with pytest.raises(
        ReproError, match=r"stopped while starting: .*CUDA out of memory.*Free the GPUs"
    ) as caught:
        serving(many)
    assert OUT_OF_MEMORY in Path(re.findall(r"Its log is (\S+)", str(caught.value))[0]).read_text()


def test_a_key_in_a_servers_log_reaches_neither_the_error_nor_the_kept_log(rig, serving, monkeypatch):
    key = "hf_q7Zk2PvX9mWb4RtY8cLn"
    monkeypatch.setenv("HF_TOKEN", key)
    (rig.folder / "crash").write_text(f"ValueError: {'x' * 478} {key}")  # the cause is cut inside the key
    with pytest.raises(ReproError) as caught:
        serving(many)
    kept = Path(re.findall(r"Its log is (\S+)", str(caught.value))[0]).read_text()
    assert "[key]" in kept
    assert key[:6] not in kept + str(caught.value)


def test_a_server_that_keeps_dying_ends_the_run(rig, serving, monkeypatch):
    monkeypatch.setattr(servers, "RESTARTS", 1)

    async def work(backend, settings):
        for _ in range(2):
            os.kill(rig.lines("starts")[-1]["pid"], signal.SIGKILL)
            await many(backend, settings)

    with pytest.raises(ReproError, match="died again after 1 restarts"):
        serving(work)
    assert len(rig.lines("starts")) == 2


def test_a_server_that_never_gets_ready_is_given_up(rig, serving, monkeypatch):
    monkeypatch.setattr(servers, "START_SECONDS", 1)
    (rig.folder / "slow").touch()
    with pytest.raises(ReproError, match="was not ready"):
        serving(many)


@pytest.mark.parametrize("with_children", [False, True])
def test_no_server_outlives_a_killed_run(rig, tmp_path, with_children):
    """Ray kills the direct children of a dying actor too."""
    (rig.folder / "slow").touch()
    program = (
        "import pathlib, sys, time\n"
        "from repro.serving.process import LocalProcess, ProcessSpec\n"
        "held = LocalProcess(ProcessSpec([sys.argv[1], 'serve', 'model'], pathlib.Path(sys.argv[2])))\n"
        "time.sleep(600)\n"
    )
    with subprocess.Popen([sys.executable, "-c", program, os.environ["REPRO_VLLM"], tmp_path]) as run:
        try:
            wait_until(lambda: len(rig.survivors()) == 2)
            for child in psutil.Process(run.pid).children() if with_children else ():
                child.kill()
        finally:
            run.kill()
    wait_until(lambda: not rig.survivors())


@pytest.mark.parametrize("command", [["true"], ["sleep", "600"]])
def test_no_signal_goes_to_a_number_that_is_no_longer_ours(command, tmp_path, monkeypatch):
    process, killpg, still_ours = LocalProcess(ProcessSpec(command, tmp_path)), os.killpg, []

    def watched(group, number):
        if number:
            still_ours.append(group in [child.pid for child in psutil.Process().children()])
        killpg(group, number)

    monkeypatch.setattr(os, "killpg", watched)
    wait_until(lambda: process.running() == (command != ["true"]))
    process.stop()
    process.stop()
    assert still_ours == [True]
    assert not process.running()


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (OUT_OF_MEMORY, "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."),
        ("usage: vllm\nvllm: error: unrecognized arguments: --x", "error: unrecognized arguments: --x"),
        ("INFO loading\nINFO still loading", None),
    ],
)
def test_the_cause_in_a_log(log, cause):
    assert cause_in(log) == cause
