import asyncio
import json
import shlex

import pytest
from aiohttp import web

from repro.core.errors import ReproError
from repro.protocol.models import model_variants
from repro.protocol.profile import load_profile
from repro.serving.overrides import MANIFEST
from repro.serving.servers import find_servers

PLAIN, THINKING, _ = model_variants("deepseek-qwen3-8b", load_profile("open"))


def ask(folder, variant, **flags):
    """Without `flags`, as a server that was started without --enable-scale-out."""

    async def manifest(request):
        return web.json_response({"manifest": {"flags": flags}}, status=200 if flags else 403)

    async def models(request):
        return web.json_response({"data": [{"id": variant.source, "max_model_len": 40_960}]})

    async def serve():
        app = web.Application()
        app.router.add_get(f"/{MANIFEST}", manifest)
        app.router.add_get("/v1/models", models)
        runner = web.AppRunner(app)
        await runner.setup()
        try:
            await web.UnixSite(runner, folder / "s").start()
            await find_servers([variant], [f"unix:{folder}/s"])
        finally:
            await runner.cleanup()

    asyncio.run(serve())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "doesn't show"),
        ({"hf_overrides": None}, "lacks them"),
        ({"hf_overrides": {"a": 1}}, "has other ones"),
    ],
)
def test_a_server_without_the_overrides_is_refused_with_a_command_that_passes(tmp_path, flags, cause):
    with pytest.raises(ReproError, match=cause) as caught:
        ask(tmp_path, THINKING, **flags)
    *start, overrides = shlex.split(str(caught.value).split("`")[1])
    assert start[2:] == [
        THINKING.source,
        "--generation-config",
        "vllm",
        "--revision",
        THINKING.revision,
        "--enable-scale-out",
        "--hf-overrides",
    ]
    ask(tmp_path, THINKING, hf_overrides=json.loads(overrides))


def test_a_model_that_needs_none_takes_any_server(tmp_path):
    ask(tmp_path, PLAIN)
