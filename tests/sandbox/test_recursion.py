"""Deep recursion as contest programs write it. Python's calls from C, unlike its own, use the machine's stack."""

import pytest

DEPTH = 200_000
LIMIT = "import functools, resource, sys, threading\nsys.setrecursionlimit(10 ** 6)\n"
FUNCTIONS = {
    "plain": "def f(n): return n and 1 + f(n - 1)\n",
    "lru_cache": "@functools.lru_cache(None)\ndef f(n): return n and 1 + f(n - 1)\n",
    "generator": "def f(n): return n and 1 + sum(f(m) for m in [n - 1])\n",
    "map": "def f(n): return n and 1 + max(map(f, [n - 1]))\n",
}
CALLS = {
    "main thread": "print(f({}))",
    "setrlimit": "resource.setrlimit(resource.RLIMIT_STACK, (1 << 26, 1 << 26)); print(f({}))",
    "stack_size": "threading.stack_size(1 << 27); threading.Thread(target=lambda: print(f({}))).start()",
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_program_recurses_as_deep_as_a_large_input(run, function, call):
    outcome = run(LIMIT + FUNCTIONS[function] + CALLS[call].format(DEPTH))
    assert (outcome.ending, outcome.stdout) == ("finished", b"%d\n" % DEPTH), outcome.detail


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_recursion_limit_holds_until_the_program_raises_it(run, function):
    assert "RecursionError" in run(f"import functools\n{FUNCTIONS[function]}f(1000)").detail


@pytest.mark.parametrize(
    ("function", "call", "ending"),
    [
        ("plain", "main thread", "runtime_error"),
        ("plain", "stack_size", "finished"),  # only its thread fails, and it prints nothing
        ("lru_cache", "stack_size", "finished"),
    ],
)
def test_a_runaway_recursion_is_not_taken_for_a_slow_program(run, function, call, ending):
    outcome = run(LIMIT + FUNCTIONS[function] + CALLS[call].format(-1), cpu_seconds=5)
    assert (outcome.ending, outcome.stdout) == (ending, b"")


def test_a_thread_of_the_usual_size_recurses_as_deep_as_on_python_3_11(run):
    call = "threading.Thread(target=lambda: print(f(13_000))).start()"
    assert run(LIMIT + FUNCTIONS["lru_cache"] + call).stdout == b"13000\n"


def test_threads_do_not_each_reserve_the_main_threads_stack(run):
    program = """
import threading
threading.stack_size(0)
together = threading.Barrier(61)
for _ in range(60): threading.Thread(target=together.wait).start()
together.wait()
"""
    assert run(program).ending == "finished"
