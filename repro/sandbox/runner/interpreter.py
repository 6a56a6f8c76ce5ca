"""Makes a fork of a warm interpreter behave as `python3 program.py < input` does."""

import _signal  # `signal` would bring `enum` into every fork
import _thread
import atexit
import builtins
import gc
import os
import site
import sys
import threading  # ctypes has loaded it already
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import spec_from_file_location
from types import CodeType, ModuleType

from . import limits

FILE_NAME = "program.py"
STDOUT_ID = id(sys.stdout)
"""A reference would keep the stream from its last flush, and lose what destructors print."""

BROKEN = 70
"""A holder's exit status when the fault is the sandbox's. No program has run yet that could choose it."""

PRELOADED = frozenset(
    "array bisect collections copy dataclasses datetime decimal fractions functools heapq itertools json "  # noqa: SIM905
    "math numpy operator queue random re statistics string threading typing".split()
)
"""Modules whose import has no effect that a program sees, so that it can be done once for all its tests."""

PLAIN_TYPES = frozenset(kind for kind in object.__subclasses__() if not hasattr(kind, "__del__"))

RUNNER_FRAMES = 3
"""The calls that lie under the program."""


class NumpyFinder:
    """Offers numpy without putting the other packages that are installed beside it on the path."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, f"{self._folder}/__init__.py") if name == "numpy" else None


def _last_line(kind: type[BaseException], error: BaseException, _: object) -> None:
    print(f"{kind.__name__}: {error}".removesuffix(": "), file=sys.stderr)


def _widen_thread_stacks() -> None:
    set_size, asked = _thread.stack_size, 0

    def stack_size(size: int = 0) -> int:
        nonlocal asked
        set_size(size)  # refuses what Python refuses
        set_size(max(size, min(limits.THREAD_STACK_FACTOR * size, limits.STACK_BYTES)))
        before, asked = asked, size
        return before

    threading.stack_size = _thread.stack_size = stack_size


def imitate_plain_python(numpy: str) -> None:
    site.setquit()
    site.setcopyright()
    site.sethelper()
    del sys.path[0]
    sys.meta_path.append(NumpyFinder(numpy))
    sys.modules["_tkinter"] = None  # type: ignore[assignment]  # only some builds of Python have it
    sys.argv = [FILE_NAME]
    os.chdir("/")
    # Python ignores this signal, which would let a loop that catches errors write on past the limit.
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    # Only a traceback's last line is kept. Python takes longer to print one than most tests run, and after a runaway
    # recursion, in any thread, longer than the time limit.
    sys.excepthook, sys.tracebacklimit = _last_line, 0

    _widen_thread_stacks()
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit
    sys.getrecursionlimit = lambda: get_limit() - RUNNER_FRAMES
    sys.setrecursionlimit = lambda limit: set_limit(min(limit + RUNNER_FRAMES, max(limit, 2**31 - 1)))
    sys.setrecursionlimit(get_limit())


def rehearse() -> None:
    """Do what most tests do, so that the interpreter's caches are filled before the fork and not after it."""
    for _ in range(10):
        with open(os.devnull) as stdin, open(os.devnull, "w") as stdout:  # noqa: PTH123
            stdin.buffer.read()
            data = stdin.readline() + stdin.read() + "1 2"
            numbers = sorted(map(int, data.strip().split()), key=None)
            numbers.append(min(numbers) + max(numbers) + sum(numbers))
            print(" ".join(map(str, numbers)), file=stdout, flush=True)
            stdout.fileno()
        __import__("sys")
        _shutdown_matters()


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _preload(modules: list[str]) -> None:
    try:
        for module in modules:
            __import__(module)
    except Exception as error:
        print(f"{module} can't be imported in the sandbox: {' '.join(str(error).split())}", file=sys.stderr)
        os._exit(BROKEN)


class Program:
    """A compiled program with its imports loaded. None of it runs before `run`."""

    def __init__(self, source: bytes) -> None:
        self._code = compile(source, FILE_NAME, "exec", dont_inherit=True)
        names = {name.partition(".")[0] for name in _names(self._code)}
        _preload(sorted(names & PRELOADED) + ["numpy.random"] * ({"numpy", "random"} <= names))
        self._seeded = [sys.modules[name] for name in ("random", "numpy.random") if name in sys.modules]
        # C's buffers and frozen objects are out of `_shutdown_matters`' sight.
        self._needs_shutdown = not names.isdisjoint({"ctypes", "freeze"})
        main = sys.modules["__main__"] = ModuleType("__main__")
        self._globals = vars(main)
        self._globals.update(__file__=FILE_NAME, __builtins__=builtins, __cached__=None)

    def run(self) -> None:
        for generator in self._seeded:
            # Each input gets its own random numbers, and gets the same ones when it is judged again.
            generator.seed(hash(os.pread(0, 1 << 16, 0)) % 2**32)
        try:
            exec(self._code, self._globals)
        except SystemExit as stop:
            if stop.code is not None and (type(stop.code) is not int or stop.code):
                raise
        if not (self._needs_shutdown or _shutdown_matters()):
            sys.stdout.flush()
            os._exit(0)
        gc.unfreeze()  # else the program's globals, made before the fork, would never be collected


def _shutdown_matters() -> bool:
    """Whether Python's own shutdown, which costs more than most tests, could do anything but flush."""
    return bool(
        _thread._count()
        or atexit._ncallbacks()
        or id(sys.stdout) != STDOUT_ID
        or sys.stdout.closed
        or _any_finalizer(gc.get_objects())  # only the objects made since the fork
    )


def _any_finalizer(objects: list[object]) -> bool:
    """Open files and generators have one too."""
    if PLAIN_TYPES.issuperset(map(type, objects)):
        return False
    return any(hasattr(kind, "__del__") for kind in set(map(type, objects)) - PLAIN_TYPES)
