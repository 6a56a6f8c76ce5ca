import os
import subprocess
import sys
import time

import pytest

from repro.sandbox.runner.watch import POLL_SECONDS, Watch

IGNORING_SIGNALS = "import signal\nfor s in (2, 14, 15, 24): signal.signal(s, signal.SIG_IGN)\n"
THREADS = "import threading, time\nwhile True: threading.Thread(target=time.sleep, args=[9]).start()"

BREACHES = {
    "loop": (IGNORING_SIGNALS + "while True: pass", 0.1, "time_limit"),
    "loop in C": ("9 ** 9 ** 9", 0.1, "time_limit"),
    "loop that complains": ("import os\nwhile True: os.write(2, b'x' * 9999)", 0.1, "time_limit"),
    "loop at exit": ("import atexit; atexit.register(sum, range(10 ** 15))", 0.1, "time_limit"),
    "ends between two looks": ("import time\nwhile time.process_time() < 0.01: pass", 0.005, "time_limit"),
    "sleep": ("import time; time.sleep(99)", 0.1, "time_limit"),
    "many short sleeps": ("import time\nwhile True: time.sleep(0.01)", 0.1, "time_limit"),
    "deadlock": ("import threading; threading.Event().wait()", 0.1, "time_limit"),
    "one huge list": ("[0] * 10 ** 10", 10, "memory_limit"),
    "one huge array": ("import numpy; numpy.ones(10 ** 10)", 10, "memory_limit"),
    "growth": ("x = []\nwhile True: x.append(b'x' * 10 ** 7)", 60, "memory_limit"),
    "flood": ("while True:\n    try: print('x' * 99999)\n    except OSError: pass", 10, "output_limit"),
    "forks": ("import os\nfor _ in range(50): os.fork() or os._exit(0)", 10, "runtime_error"),
    "threads": (THREADS, 10, "runtime_error"),
    "nesting that stops the compiler": ("-" * 100_000 + "1", 10, "memory_limit"),
    "null byte": ("print(1)\0", 10, "runtime_error"),
}


@pytest.mark.parametrize("name", BREACHES)
def test_a_breach_is_named_and_the_next_program_runs(run, name):
    program, cpu_seconds, ending = BREACHES[name]
    assert run(program, cpu_seconds=cpu_seconds).ending == ending
    assert run("print(int(input()) + 1)", "1").stdout == b"2\n"


SLEEPERS = (
    "import threading, time\nfor _ in range({} - 1): threading.Thread(target=time.sleep, args=[0.5]).start()"
)
STATED = {
    "output": ("print(end='x' * {})", 16 << 20, (16 << 20) + 1, "output_limit"),
    "threads": (SLEEPERS, 64, 65, "runtime_error"),
    "memory": ("b'x' * ({} << 20)", 1000, 1024, "memory_limit"),  # Python itself takes some
    "address space": ("bytes({} << 20)", 2900, 3 << 10, "memory_limit"),
}


@pytest.mark.parametrize("name", STATED)
def test_a_stated_limit_holds_from_both_sides(run, name):
    program, most, more, ending = STATED[name]
    assert [run(program.format(size)).ending for size in (most, more)] == ["finished", ending]


def test_sleep_is_not_cpu_time(run):
    assert run("import time; time.sleep(0.4); print(1)", cpu_seconds=0.3).stdout == b"1\n"


def test_waiting_for_a_busy_cpu_is_neither_cpu_time_nor_sleep():
    core = {min(os.sched_getaffinity(0))}
    busy, starved = (subprocess.Popen([sys.executable, "-Sc", "while True: pass"]) for _ in range(2))
    try:
        os.sched_setscheduler(starved.pid, os.SCHED_IDLE, os.sched_param(0))
        for process in (busy, starved):
            os.sched_setaffinity(process.pid, core)
        watch = Watch(starved.pid, cpu_seconds=0.2)
        for _ in range(30):
            time.sleep(POLL_SECONDS)
            assert watch.breach() is None
    finally:
        for process in (busy, starved):
            process.kill()
            process.wait()


def test_a_batch_stops_at_the_first_failure(sandbox):
    with sandbox.session() as session:
        outcomes = session.run("print(1 // int(input()))", [b"0", b"1"], 10)
    assert [outcome.ending for outcome in outcomes] == ["runtime_error"]
    assert "ZeroDivisionError" in outcomes[0].detail


def test_a_run_says_how_much_cpu_time_it_took(run):
    spins = "import time\nwhile time.process_time() < 0.2: pass"
    assert run("pass").cpu_seconds < 0.1 < run(spins, cpu_seconds=0.1).cpu_seconds
    assert 0.19 < run(spins).cpu_seconds < 0.3
