"""What a vLLM on this machine was built for, and whether it can build its kernels."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Importing torch would take many seconds, so its version file is read alone.
QUESTION = """\
import importlib.util, json, os, runpy, sysconfig
torch = os.path.dirname(importlib.util.find_spec("torch").origin)
cuda = runpy.run_path(os.path.join(torch, "version.py"))["cuda"]
print(json.dumps([cuda, os.path.join(sysconfig.get_config_var("INCLUDEPY"), "Python.h")]))
"""


@dataclass(frozen=True)
class Installation:
    cuda: int | None
    """The major version that its torch was built for. None for a build without CUDA."""
    header: Path
    """Where its Python.h belongs."""
    compiler: str | None
    """The C compiler that Triton would find."""


def installation_of(program: str) -> Installation | None:
    """None for a wrapper, such as one that enters a container, behind which the kit can't look."""
    script = Path(program).resolve()
    with script.open("rb") as file:
        first_line = Path(os.fsdecode(file.readline(4096)).removeprefix("#!").strip())
    # In a long path, pip and uv start the interpreter beside the script through a shell.
    python = first_line if first_line.name.startswith("python") else script.with_name("python")
    try:
        answer = subprocess.run([python, "-P", "-c", QUESTION], capture_output=True, timeout=60, check=True)
        cuda, header = json.loads(answer.stdout)
    except OSError, ValueError, subprocess.SubprocessError:
        return None
    path = os.pathsep.join([str(Path(program).parent), *os.get_exec_path()])
    names = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    compiler = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return Installation(int(cuda.split(".")[0]) if cuda else None, Path(header), compiler)
