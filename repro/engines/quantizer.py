"""Importing bitsandbytes safely. On some CPUs its import fetches a kernel from the hub and runs it."""

import importlib
import logging
import sys
from importlib.util import find_spec
from typing import Any


def import_bitsandbytes() -> None:
    """Call before importing peft or trl. With `kernels` hidden, bitsandbytes uses the code that it ships."""
    if not find_spec("bitsandbytes"):
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    modules: dict[str, Any] = sys.modules
    loaded, modules["kernels"] = modules.get("kernels"), None
    try:
        importlib.import_module("bitsandbytes")
    finally:
        del modules["kernels"]
        if loaded:
            modules["kernels"] = loaded
