"""Moves every pin in constraints.txt to its latest release: `.venv/bin/python scripts/pin.py`.

Where one library's bounds hold another back, the pin says so. Run it on Linux, and `make test` after it.
"""

import json
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
HEADER = "# The versions that the kit is tested with. scripts/pin.py writes this file.\n"
EXTRAS = "local,finetune,ray,dev"


def uv(*words: str) -> str:
    return subprocess.check_output([ROOT / "scripts/uv", *words], cwd=ROOT, text=True)


def bounds(name: str, pinned: str, latest: str, libraries: list[metadata.Distribution]) -> list[str]:
    """The requirements that allow the pinned release and exclude the latest."""
    found = {
        f"{library.name} needs {need.specifier}"
        for library in libraries
        for need in map(Requirement, library.requires or [])
        if canonicalize_name(need.name) == name and pinned in need.specifier and latest not in need.specifier
        # Extras are left out, but for the one library that bounds others only through them.
        if not need.marker or need.marker.evaluate() or library.name == "cuda-toolkit"
    }
    return sorted(found)


def main() -> None:
    with tempfile.TemporaryDirectory() as venv:
        uv("venv", "--quiet", "--no-project", "--python", sys.executable, venv)
        there = "--python", venv
        uv("pip", "install", *there, "--quiet", "--refresh", "--only-binary", ":all:", "-e", f".[{EXTRAS}]")
        listing = "pip", "list", *there, "--quiet", "--exclude-editable", "--format", "json"
        pins = {row["name"]: row["version"] for row in json.loads(uv(*listing))}
        latest = {row["name"]: row["latest_version"] for row in json.loads(uv(*listing, "--outdated"))}
        libraries = list(metadata.distributions(path=[*map(str, Path(venv).glob("lib/*/site-packages"))]))
        lines = []
        for name, version in pins.items():
            lines.append(f"{name}=={version}")
            if name in latest:
                reasons = bounds(name, version, latest[name], libraries)
                lines[-1] += f"  # not {latest[name]}: {'; '.join(reasons) or 'see `uv pip tree --invert`'}"
    (ROOT / "constraints.txt").write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
