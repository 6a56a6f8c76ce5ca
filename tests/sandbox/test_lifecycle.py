"""Starting, refusing, breaking down and being interrupted."""

import io
import os
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from repro.core.errors import ReproError
from repro.sandbox.pool import Sandbox
from repro.sandbox.runner.versions import NUMPY
from repro.sandbox.runner.watch import Watch
from repro.sandbox.selfcheck import self_check
from repro.sandbox.session import SandboxFailure
from tests.sandbox.runners import eventually, runner_processes, started_containers

SLEEP = "import time; time.sleep(600)"

HOST = f"""
import sys
from repro.sandbox.runner.watch import Watch
from repro.sandbox.pool import Sandbox
from tests.sandbox.runners import started_containers
with started_containers() as started, Sandbox(sys.argv[1], 1).session() as session:
    print(*started, flush=True)
    session.run({SLEEP!r}, [b""], 600)
"""

WITHOUT_LANDLOCK = """
import errno, pyseccomp
from repro.sandbox.runner.watch import Watch
from repro.sandbox.pool import Sandbox
old_kernel = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
old_kernel.add_rule(pyseccomp.ERRNO(errno.ENOSYS), 444)
old_kernel.load()
Sandbox().prepare()
"""


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


def gone(processes):
    def ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return eventually(lambda: all(map(ended, processes)))


def test_without_an_engine_programs_run_on_the_host(no_engine, capsys):
    with Sandbox() as sandbox, sandbox.session() as session:
        assert (sandbox.launcher, session.run("print(1)", [b""], 10)[0].stdout) == ("local", b"1\n")
    assert "no Docker engine answers" in capsys.readouterr().err


def test_asking_for_docker_never_falls_back(no_engine):
    with pytest.raises(ReproError, match=r"no Docker engine answers.*start Docker"):
        Sandbox("docker").prepare()
    (check,) = self_check("docker")
    assert not check.passed and "start Docker" in check.detail


def test_with_neither_launcher_the_refusal_names_both_remedies(no_engine):
    done = subprocess.run([sys.executable, "-c", WITHOUT_LANDLOCK], capture_output=True, text=True)
    refusal = done.stderr.splitlines()[-1]
    assert all(words in refusal for words in ("ReproError", "no Landlock", "start Docker", "Linux 5.13"))


def test_the_container_is_locked_down_and_removed(docker_client):
    with started_containers() as started, Sandbox() as sandbox:
        sandbox.prepare()
        facts = docker_client.api.inspect_container(*started)
    host = facts["HostConfig"]
    assert (host["NetworkMode"], host["ReadonlyRootfs"], host["CapDrop"]) == ("none", True, ["ALL"])
    assert host["SecurityOpt"] == ["no-new-privileges"] and not host["Privileged"]
    assert (facts["Config"]["User"], facts["Mounts"], host["Binds"]) == ("65534:65534", [], None)
    assert host["Memory"] == host["MemorySwap"] > 0 and host["PidsLimit"] > 0
    assert facts["Config"]["Env"] == docker_client.api.inspect_image(facts["Image"])["Config"]["Env"]
    assert not docker_client.api.containers(all=True, filters={"id": started[0]})


def test_the_build_context_is_the_dockerfile_and_the_runner_alone():
    from repro.sandbox.container import build_context

    with tarfile.open(fileobj=io.BytesIO(build_context())) as context:
        assert {os.path.dirname(name) for name in context.getnames()} == {"", "repro/sandbox/runner"}  # noqa: PTH120
        assert {member.mtime for member in context} == {0}  # so the tag depends on content alone


def test_nothing_outlives_a_killed_host(launcher, request):
    command = [sys.executable, "-c", HOST, launcher]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=request.config.rootpath) as host:
        try:
            container = host.stdout.readline().strip()
            if launcher == "docker":
                api = request.getfixturevalue("docker_client").api
                eventually(lambda: len(api.top(container)["Processes"]) == 4)
            else:
                eventually(lambda: len(psutil.Process(host.pid).children(recursive=True)) == 4)
            processes = psutil.Process(host.pid).children(recursive=True)
        finally:
            host.kill()
    if launcher == "docker":
        assert eventually(lambda: not api.containers(all=True, filters={"id": container}))
    else:
        assert gone(processes)


@pytest.mark.parametrize("victim", ["supervisor", "holder", "test"])
def test_a_killed_process_is_a_failure_of_the_sandbox_and_leaves_nothing(victim):
    with runner_processes() as current, ThreadPoolExecutor() as threads, Sandbox("local", 1) as sandbox:
        with pytest.raises(SandboxFailure), sandbox.session() as session:
            running = threads.submit(session.run, SLEEP, [b""], 600)
            eventually(lambda: len(current()) == 4)
            processes = dict(zip(["supervisor", "zygote", "holder", "test"], current(), strict=True))
            processes[victim].kill()
            running.result()
        assert gone(processes.values())
        with sandbox.session() as session:
            assert session.run("print(1)", [b""], 10)[0].stdout == b"1\n"


def test_a_machine_that_refuses_a_fork_is_a_failure_of_the_sandbox():
    if os.geteuid() == 0:
        pytest.skip("root is not bound by the limit on processes")
    with runner_processes() as current, Sandbox("local", 1) as sandbox, sandbox.session() as session:
        session.run("print(1)", [b""], 10)
        current()[-1].rlimit(psutil.RLIMIT_NPROC, (0, 0))
        with pytest.raises(SandboxFailure, match="fork"):
            session.run("print(1)", [b""], 10)


def test_closing_ends_a_test_in_another_thread(launcher):
    with ThreadPoolExecutor() as threads, Sandbox(launcher, 1) as sandbox, sandbox.session() as session:
        running = threads.submit(session.run, SLEEP, [b""], 600)
        time.sleep(0.1)
        sandbox.close()
        assert isinstance(running.exception(timeout=30), SandboxFailure)


@pytest.fixture
def broken_numpy(monkeypatch, tmp_path):
    def install(version):
        (tmp_path / "numpy").mkdir()
        (tmp_path / "numpy/__init__.py").write_text("raise ImportError('no BLAS')")
        (tmp_path / "numpy/version.py").write_text(f"version = {version!r}")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return install


def test_another_numpy_is_refused(broken_numpy):
    broken_numpy("1.24.2")
    with pytest.raises(ReproError, match=rf"numpy is 1\.24\.2.*numpy=={NUMPY}"):
        Sandbox("local").prepare()


def test_a_shell_that_caps_the_stack_is_refused():
    program = "from repro.sandbox.pool import Sandbox; Sandbox('local').prepare()"
    command = ["sh", "-c", 'ulimit -s 8192 && exec "$@"', "sh", sys.executable, "-c", program]
    assert "`ulimit -Hs` is 8192" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_broken_numpy_is_not_the_programs_fault(broken_numpy):
    broken_numpy(NUMPY)
    with (
        Sandbox("local") as sandbox,
        pytest.raises(SandboxFailure, match="no BLAS"),
        sandbox.session() as session,
    ):
        session.run("import numpy", [b""], 10)


def test_an_id_that_has_passed_to_another_process_is_not_signalled():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as other:
        Watch(other.pid, 1).kill(group=os.getpgid(0))
    assert other.returncode == 0
