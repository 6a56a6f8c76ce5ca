"""Proof that a server which the user started has the changes to config.json that its model needs."""

import json
import shlex

from repro.core.errors import ReproError
from repro.protocol.variant import Variant, hub_revision
from repro.serving.probe import NO_ANSWER, get_text

MANIFEST = "inference/v1/render_fingerprint"
"""Only here does vLLM show its overrides, short of its development mode, and only with --enable-scale-out."""


async def require_overrides(address: str, variant: Variant) -> None:
    if not variant.config_overrides:
        return
    try:
        shown = json.loads(await get_text(address, MANIFEST))["manifest"]["flags"]["hf_overrides"]
    except (*NO_ANSWER, ValueError, LookupError, TypeError):
        cause = "doesn't show whether it has them"
    else:
        if shown == json.loads(variant.config_overrides):
            return
        cause = "has other ones" if shown else "lacks them"
    raise ReproError(
        f"{variant.source} is served rightly only with changes to its config.json, and {address} {cause}. "
        f"Start it with `{serve_command(variant)}`."
    )


def serve_command(variant: Variant) -> str:
    """What a user must at least run."""
    words = ["vllm", "serve", variant.source, "--generation-config", "vllm"]
    if revision := hub_revision(variant):
        words += ["--revision", revision]
    if variant.config_overrides:
        words += ["--enable-scale-out", "--hf-overrides", variant.config_overrides]
    return shlex.join(words)
