"""Takes vLLM's command line and speaks its API, with faults on demand and no model.

A file in $FAKE_VLLM steers it: `crash` (its text is the log of a failed start), `slow` (never gets ready) or
`hold after` (answers that many requests, then takes more and moves no token; a restart ends that). Each start
adds a line to `starts` there, and each answer one to `prompts`.

A file `context` holds what `--max-model-len auto` finds, and `state blocks` how many sequences of a hybrid model
fit. `seconds` is how long an answer takes under load. With the prefix `speculating `, a file counts only for a
server that does.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from aiohttp import web

CONTROL = Path(os.environ["FAKE_VLLM"])
counts = {"asked": 0, "running": 0, "tokens": 0}


def steering(name, default=None):
    files = [CONTROL / f"speculating {name}"] * bool(options.speculative_config) + [CONTROL / name]
    return next((file.read_text() for file in files if file.exists()), default)


async def models(_):
    context = int(steering("context", 5000) if options.max_model_len == "auto" else options.max_model_len)
    cards = [
        {"id": options.served_model_name, "root": options.model, "parent": None, "max_model_len": context}
    ]
    cards += [
        {"id": module.split("=")[0], "parent": options.served_model_name} for module in options.lora_modules
    ]
    return web.json_response({"data": cards})


async def health(_):
    return web.Response()


async def metrics(_):
    return web.Response(
        text=f'vllm:num_requests_running{{engine="0"}} {counts["running"]}.0\n'
        f'vllm:generation_tokens_total{{engine="0"}} {counts["tokens"]}.0\n'
        'vllm:cache_config_info{block_size="16",engine="0",kv_cache_size_tokens="36000"} 1.0\n'
        + 'vllm:spec_decode_num_drafts_total{engine="0"} 0.0\n'
        * bool(options.speculative_config)
    )


async def complete(request):
    """Letters, or a label, that depend on the prompt and the seed alone."""
    body = await request.json()
    counts["running"] += 1
    counts["asked"] += 1
    if counts["asked"] > answers:
        await asyncio.Future()
    await asyncio.sleep(seconds if counts["running"] > 8 else 0)
    dice = random.Random(f"{body['seed']} {body['prompt']}")
    if body["structured_outputs"]:
        text = dice.choice(body["structured_outputs"]["choice"]).replace(" ", "Ġ")
    else:
        text = "".join(dice.choices("abcdefgh", k=body["max_tokens"]))
    with (CONTROL / "prompts").open("a") as prompts:
        prompts.write(json.dumps(body["prompt"]) + "\n")
    counts["running"] -= 1
    counts["tokens"] += len(text)
    return web.json_response({"choices": [{"token_ids": [vocabulary[c] for c in text]}], "usage": {}})


parser = argparse.ArgumentParser(allow_abbrev=False)
for name in ("serve", "model", "--uds", "--served-model-name", "--max-model-len", "--speculative-config"):
    parser.add_argument(name)
parser.add_argument("--max-num-seqs", type=int)
parser.add_argument("--lora-modules", nargs="*", default=[])
options = parser.parse_known_args()[0]
# Like vLLM's engine processes, this one survives its parent.
worker = subprocess.Popen(["sleep", "600"])
with (CONTROL / "starts").open("a") as starts:
    start = {"pid": os.getpid(), "worker": worker.pid, "words": sys.argv[1:], "environment": dict(os.environ)}
    starts.write(json.dumps(start) + "\n")
if log := steering("crash"):
    sys.exit(log)
if (blocks := steering("state blocks")) and options.max_num_seqs > int(blocks):
    sys.exit(
        f"ValueError: max_num_seqs ({options.max_num_seqs}) exceeds available Mamba cache blocks ({blocks})."
    )
seconds = float(steering("seconds", 0))
if (CONTROL / "slow").exists():
    time.sleep(600)
answers = float("inf")
if (hold := CONTROL / "hold after").exists():
    answers = int(hold.read_text())
    hold.unlink()
vocabulary = json.loads(Path(options.model, "tokenizer.json").read_text())["model"]["vocab"]
app = web.Application()
app.add_routes([web.get("/v1/models", models), web.get("/health", health), web.get("/metrics", metrics)])
app.add_routes([web.post("/v1/completions", complete)])
web.run_app(app, path=options.uds, shutdown_timeout=0.01, backlog=1024)
