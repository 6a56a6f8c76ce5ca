"""Where the kit's data files are, in a checkout and in an installed wheel, and where it caches downloads."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE / "_shipped" if (PACKAGE / "_shipped").is_dir() else PACKAGE.parent
"""The folder that holds `paper_targets/`, `expected/`, `docker/` and the Dockerfiles."""


def cache_dir() -> Path:
    """The per-user folder for downloaded data sets: `REPRO_CACHE`, else under the XDG cache."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("REPRO_CACHE") or shared / "difficulty-repro")
