"""Each guard, tried on files, listeners and processes that the test sets up."""

import os
import socket
import subprocess
import sys
import uuid

import psutil
import pytest

from repro.sandbox import selfcheck
from repro.sandbox.pool import Sandbox
from repro.sandbox.selfcheck import self_check


def attempt(run, action):
    program = f"import fcntl, os, resource, socket\ntry:\n    {action}\nexcept (OSError, ValueError): print('refused')"
    outcome = run(program)
    assert outcome.ending == "finished", outcome.detail
    return outcome.stdout.decode().strip()


@pytest.mark.parametrize(
    "action",
    [
        "open(FILE).read()",
        "os.listdir(FOLDER)",
        "open(FILE, 'a').write('x')",
        "os.open(FILE, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(FILE, 0)",
        "os.unlink(FILE)",
        "os.rename(FILE, FILE + '2')",
        "os.link(FILE, FILE + '2')",
        "os.symlink(FILE, FILE + '2')",
        "os.mkdir(FILE + '2')",
        "os.chmod(FILE, 0)",
        "os.utime(FILE, (0, 0))",
    ],
)
def test_a_host_file_is_out_of_reach(run, tmp_path, action):
    file = tmp_path / "answers"
    file.write_text("42")
    before = file.stat()
    assert attempt(run, f"FILE, FOLDER = {str(file)!r}, {str(tmp_path)!r}; {action}") == "refused"
    assert (file.stat(), list(tmp_path.iterdir())) == (before, [file])


@pytest.mark.parametrize("file", [__file__, selfcheck.__file__, pytest.__file__])
def test_the_checkout_and_its_packages_are_unreadable(run, file):
    assert attempt(run, f"open({file!r}).read()") == "refused"


def test_no_listener_can_be_reached(run):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"\0{uuid.uuid4()}", family=socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        for listener in (tcp, udp, unix):
            action = (
                f"socket.socket({listener.family:d}, {listener.type:d}).connect({listener.getsockname()!r})"
            )
            assert attempt(run, action) == "refused"


def test_another_process_of_the_user_is_out_of_reach(run):
    with subprocess.Popen([sys.executable, "-Sc", "input()"], stdin=subprocess.PIPE) as bystander:
        for action in (
            "os.kill(PID, 9)",
            "open(f'/proc/{PID}/environ').read()",
            "open(f'/proc/{PID}/fd/0', 'w')",
            "resource.prlimit(PID, resource.RLIMIT_CORE, (0, 0))",
        ):
            assert attempt(run, f"PID = {bystander.pid}; {action}") == "refused"
        assert psutil.Process(bystander.pid).status() != psutil.STATUS_ZOMBIE
        bystander.communicate(b"\n")


RUNNER_ATTEMPTS = [
    "os.kill(os.getppid(), 9)",
    "open(f'/proc/{os.getppid()}/mem', 'r+b')",
    "os.setsid()",
    "os.execv(os.sys.executable, ['python', '-c', ''])",
    "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
    "resource.setrlimit(resource.RLIMIT_CPU, (1, 1))",
    "fcntl.fcntl(1, fcntl.F_SETFL, os.O_APPEND)",
    "fcntl.flock(0, fcntl.LOCK_EX)",
    *(f"open('{folder}/repro-test-leftover', 'w')" for folder in ("/tmp", "/dev/shm", "/dev/mqueue")),
]


@pytest.mark.parametrize("action", RUNNER_ATTEMPTS)
def test_the_runner_and_the_next_test_are_out_of_reach(run, action):
    assert attempt(run, action) == "refused"


def test_a_container_holds_without_landlock(docker_client, monkeypatch):
    from repro.sandbox.container import LOCKDOWN

    old_kernel = """seccomp={"defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["landlock_create_ruleset"], "action": "SCMP_ACT_ERRNO"}]}"""
    monkeypatch.setitem(LOCKDOWN, "security_opt", [*LOCKDOWN["security_opt"], old_kernel])
    with Sandbox("docker", jobs=1) as sandbox, sandbox.session() as session:
        assert "Landlock" not in sandbox.description
        for action in [*RUNNER_ATTEMPTS, "open('/proc/1/fd/1', 'w')"]:
            assert attempt(lambda program: session.run(program, [b""], 10)[0], action) == "refused", action


def test_a_test_holds_only_the_three_standard_descriptors(run):
    program = "import os; print([fd for fd in range(64) if os.path.exists(f'/proc/self/fd/{fd}')])"
    assert run(program).stdout == b"[0, 1, 2]\n"


def test_no_state_passes_to_the_next_test(run):
    program = """
import builtins, math, os
print(hasattr(builtins, 'mark'), hasattr(math, 'mark'), os.getcwd(), open(0, closefd=False).read())
builtins.mark = math.mark = 1
os.chdir('/usr')
open('/dev/stdin', 'a').write('left behind')
"""
    assert [run(program, stdin).stdout for stdin in "ab"] == [b"False False / a\n", b"False False / b\n"]


def test_a_forked_test_holds_nothing_earlier_in_its_memory(monkeypatch):
    """Read from outside, because a program is not allowed to list its own memory."""
    if os.geteuid():
        pytest.skip("only root may read the runner's memory")
    key, old_program, old_input, old_output, program_now = (uuid.uuid4().hex for _ in range(5))
    monkeypatch.setenv("OPENAI_API_KEY", key)
    before = set(psutil.Process().children(recursive=True))
    with Sandbox("local", jobs=1) as sandbox, sandbox.session() as session:
        session.run(f"print({old_program!r})", [b""], 10)
        session.run(
            f"{program_now!r}; print(input()[::-1])", [f"{old_input} {old_output[::-1]}".encode()], 10
        )
        # The holder waits, and the next test would start as a copy of it.
        holder = max(set(psutil.Process().children(recursive=True)) - before, key=lambda p: len(p.parents()))
        try:
            with open(f"/proc/{holder.pid}/mem", "rb") as file:  # noqa: PTH123
                spans = [m.addr.split("-") for m in holder.memory_maps(grouped=False) if "w" in m.perms]
                memory = b"".join(
                    os.pread(file.fileno(), int(b, 16) - int(a, 16), int(a, 16)) for a, b in spans
                )
        except PermissionError:
            pytest.skip("this root may not trace processes")
    found = [
        text for text in (key, old_program, old_input, old_output, program_now) if text.encode() in memory
    ]
    assert found == [program_now]


def test_the_self_check_passes(launcher):
    checks = self_check(launcher)
    assert len(checks) > 10
    assert [check for check in checks if not check.passed] == []


def test_the_self_check_would_notice_a_missing_guard():
    with selfcheck.guards() as probes:
        for probe in probes:
            printed = subprocess.check_output([sys.executable, "-Sc", probe.program], text=True)
            assert printed.strip() != probe.prints, probe.name


def test_the_self_check_reports_a_probe_that_goes_otherwise(monkeypatch):
    monkeypatch.setattr(selfcheck, "LIMITS", [selfcheck.Attempt("stops it", "print(1)", "", "time_limit")])
    assert [check.name for check in self_check("local") if not check.passed] == ["stops it"]
