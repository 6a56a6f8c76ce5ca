"""What programs are judged on. Both launchers must have it, so that no verdict depends on the launcher."""

import platform
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

PYTHON = "3.14"
NUMPY = "2.6.0"
"""`Dockerfile.sandbox` and `pyproject.toml` install these two."""


def find_numpy() -> Path:
    """numpy's folder. Raises OSError where Python or numpy is another version."""
    spec = find_spec("numpy")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    # Importing numpy would take longer than the rest of the start.
    numpy = runpy.run_path(str(folder / "version.py"))["version"] if folder else "missing"
    if not folder or (f"{sys.version_info.major}.{sys.version_info.minor}", numpy) != (PYTHON, NUMPY):
        raise OSError(
            f"verdicts need Python {PYTHON} with numpy {NUMPY}, "
            f"but Python is {platform.python_version()} and numpy is {numpy}"
        )
    return folder
