"""The same samples drawn by the kit and by Inspect, one after the other.

    python -m benchmarks.harness gpu     --inspect PYTHON
    python -m benchmarks.harness vllm    --inspect PYTHON --server URL --data DIR
    python -m benchmarks.harness instant --inspect PYTHON
    python -m benchmarks.harness scale

PYTHON has `inspect-ai` and `openai`. `gpu` starts a local vLLM for each side, with that side's default settings. In
the other modes they share a server, and `vllm` needs a freshly started one of SmolLM2-135M-Instruct. The kit's
times are of the whole command, so they include grading and the report; Inspect only generates.
"""

import argparse
import asyncio
import dataclasses
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from repro.backends.opening import EngineOptions
from repro.protocol.profile import PAPER_BUDGETS, PAPER_MAX_TOKENS, load_profile
from repro.protocol.prompts import labels_for, messages_for, wording
from repro.protocol.variant import hub_revision
from repro.run.pipeline import plan_study
from repro.serving.command import users_arguments
from repro.serving.launcher import local_vllm
from repro.serving.probe import healthy
from repro.serving.weights import download_weights
from repro.store.database import read_run
from tests.instant_server import instant_server
from tests.tiny_model import tiny_tokenizer

CONNECTIONS = 64


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def timed(*command: object) -> Timing:
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1) or (process.returncode and "repro" not in command):
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])
    return Timing(time.perf_counter() - started, usage.ru_maxrss / 1024)


class Work:
    """One study, which either side can draw."""

    def __init__(self, folder: Path, server: str | None, target: str = "table1", **settings: Any) -> None:
        """Without a server, the kit starts its own."""
        self.folder, self.server, self.target = folder, server, target
        self.profile = folder / "bench.toml"
        self.profile.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
        self.study = plan_study([target], load_profile(str(self.profile)), EngineOptions(launcher="local"))

    def kit(self, run: str, *more: str) -> Timing:
        words = ["--profile", self.profile, "--run", self.folder / run]
        words += ["--server", self.server] if self.server else ["--launcher", "local"]
        return timed(sys.executable, "-m", "repro", "reproduce", self.target, *more, *words)

    def stored(self, run: str) -> int:
        with read_run(self.folder / run) as store:
            return store.query("SELECT count(*) FROM samples")[0][0]

    def inspect(self, python: str) -> Timing:
        study = self.study
        tasks = [
            {
                "name": f"{variant.effort}-{ask.probe}-{ask.cue}",
                "variant": dataclasses.asdict(variant),
                "labels": labels_for(ask),
                "trials": study.trials(ask),
                "prompts": [messages_for(problem, ask) for problem in study.problems],
            }
            for variant in study.work
            for ask in sorted(study.targets[0].asks)
        ]
        model = next(iter(study.work)).source
        work = {"tasks": tasks, "model": model, "server": self.server, "cut": wording().cut}
        (self.folder / "work.json").write_text(json.dumps(work | {"connections": CONNECTIONS}))
        peer = Path(__file__).with_name("inspect_peer.py")
        return timed(python, peer, self.folder / "work.json", self.folder / "logs")

    @property
    def samples(self) -> int:
        return sum(sum(self.study.samples(variant).values()) for variant in self.study.work)


def token_counts(server: str) -> tuple[int, int]:
    """Tokens that the server has prefilled (not found in its cache) and generated."""
    with urllib.request.urlopen(f"{server}/metrics") as reply:
        metrics = reply.read().decode()

    def total(name: str) -> int:
        return round(sum(map(float, re.findall(rf"^vllm:{name}_total{{.*}} (\S+)$", metrics, re.MULTILINE))))

    return total("prompt_tokens") - total("prompt_tokens_cached"), total("generation_tokens")


def on_vllm(args: argparse.Namespace, folder: Path) -> None:
    if token_counts(args.server) != (0, 0):
        sys.exit("This server has been used, so its cache may favour the kit. Start it again.")
    settings = {"data": str(Path(args.data).resolve()), "per_dataset": args.per_dataset}
    work = Work(
        folder,
        args.server,
        models=["smollm2-135m"],
        budgets=args.budgets,
        max_tokens=args.max_tokens,
        **settings,
    )
    print(
        "| Harness | Samples drawn | Tokens prefilled | Tokens generated | Seconds |\n|---|--:|--:|--:|--:|"
    )
    ours = work.kit("run")
    first = token_counts(args.server)
    print(
        f"| This kit | {work.stored('run'):,} | {first[0]:,} | {first[1]:,} | {ours.seconds:.0f} |",
        flush=True,
    )
    theirs = work.inspect(args.inspect)
    prefilled, generated = (
        after - before for after, before in zip(token_counts(args.server), first, strict=True)
    )
    print(f"| Inspect | {work.samples:,} | {prefilled:,} | {generated:,} | {theirs.seconds:.0f} |")
    print(f"\nThe kit took {ours.seconds / theirs.seconds:.0%} of Inspect's time.")


@contextmanager
def default_server(model: str, log: Path) -> Iterator[str]:
    """vLLM as it comes, but for a context that fits, since a 24 GB card can't hold the model's longest."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = [local_vllm(), "serve", model, "--host", host, "--port", str(port), "--max-model-len", "auto"]
    with (
        log.open("wb") as out,
        subprocess.Popen([*command, *users_arguments()], stdout=out, stderr=out) as server,
    ):
        try:
            while not asyncio.run(healthy(f"http://{host}:{port}")):
                if server.poll() is not None:
                    sys.exit(log.read_text()[-3000:])
                time.sleep(1)
            yield f"http://{host}:{port}"
        finally:
            server.terminate()


def on_gpu(args: argparse.Namespace, folder: Path) -> None:
    """Each time includes the server's start. The model must be one that can think and not think."""
    settings = {"per_dataset": args.per_dataset, "budgets": args.budgets, "max_tokens": args.max_tokens}
    data = str(Path(args.data).resolve()) if Path(args.data).is_dir() else args.data
    work = Work(folder, None, args.target, models=[args.model], data=data, **settings)
    first = next(iter(work.study.work))
    download_weights(first.source, hub_revision(first))
    ours = work.kit("run").seconds
    print(f"This kit drew {work.stored('run'):,} samples in {ours:,.0f} seconds.", flush=True)
    started = time.perf_counter()
    with default_server(first.source, folder / "vllm.log") as work.server:
        work.inspect(args.inspect)
        theirs = time.perf_counter() - started
    print(f"Inspect drew {work.samples:,} in {theirs:,.0f}. The kit took {ours / theirs:.0%} of its time.")


@contextmanager
def instant_work(folder: Path, problems: int, budgets: list[int]) -> Iterator[Work]:
    tiny_tokenizer().save_pretrained(folder / "model")
    text = "Find the remainder when the sum of the first {} odd squares is divided by a thousand. " * 5
    rows = (
        {"id": n, "kind": "math", "question": text.replace("{}", str(n)), "answer": 1}
        for n in range(problems)
    )
    (folder / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with instant_server(folder / "model") as server:
        yield Work(folder, server, models=[str(folder / "model")], problems="sums.jsonl", budgets=budgets)


def on_instant(args: argparse.Namespace, folder: Path) -> None:
    """One request a sample and no savings, so that both sides make the same requests."""
    with instant_work(folder, args.problems, [0]) as work:
        timings = {
            "This kit, `--literal`": work.kit("run", "--literal"),
            "Inspect": work.inspect(args.inspect),
        }
        assert work.stored("run") == work.samples
    print("| Harness | Samples | Seconds | Samples a second | Peak MB |\n|---|--:|--:|--:|--:|")
    for name, (seconds, megabytes) in timings.items():
        print(
            f"| {name} | {work.samples:,} | {seconds:.1f} | {work.samples / seconds:,.0f} | {megabytes:.0f} |"
        )
    ours, theirs = timings.values()
    print(f"\nThe kit drew {theirs.seconds / ours.seconds:.1f} times as many samples a second.")


def at_scale(args: argparse.Namespace, folder: Path) -> None:
    """Every probe and cue, generated and graded. 3,948 problems on one model are the paper's 658 on six."""
    print("| Samples | Seconds | Samples a second | Peak MB | Resume, seconds |\n|--:|--:|--:|--:|--:|")
    for problems in args.sizes:
        (here := folder / str(problems)).mkdir()
        with instant_work(here, problems, [0, 8, 30]) as work:
            draw = (sys.executable, "-m", "benchmarks.draw_only", work.profile, work.server, here / "run")
            whole, resume = timed(*draw), timed(*draw)
        count = work.stored("run")
        rate = count / whole.seconds
        print(
            f"| {count:,} | {whole.seconds:.0f} | {rate:,.0f} | {whole.megabytes:.0f} | {resume.seconds:.1f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    modes = parser.add_subparsers(required=True)
    gpu, vllm, instant, scale = (modes.add_parser(name) for name in ("gpu", "vllm", "instant", "scale"))
    for mode, run in ((gpu, on_gpu), (vllm, on_vllm), (instant, on_instant), (scale, at_scale)):
        mode.set_defaults(run=run)
    for mode in (gpu, vllm, instant):
        mode.add_argument("--inspect", required=True)
    gpu.add_argument("--model", default="qwen3-8b")
    gpu.add_argument("--target", choices=("table1", "takeaway3"), default="table1")
    gpu.add_argument("--data", default="upstream")
    gpu.add_argument("--per-dataset", type=int, default=5)
    gpu.add_argument("--budgets", type=int, nargs="+", default=list(PAPER_BUDGETS))
    gpu.add_argument("--max-tokens", type=int, default=PAPER_MAX_TOKENS)
    vllm.add_argument("--server", required=True)
    vllm.add_argument("--data", required=True)
    vllm.add_argument("--per-dataset", type=int, default=1)
    vllm.add_argument("--budgets", type=int, nargs="+", default=[0, 8, 64])
    vllm.add_argument("--max-tokens", type=int, default=128)
    instant.add_argument("--problems", type=int, default=400)
    scale.add_argument("--sizes", type=int, nargs="+", default=[395, 3948], help="problems; 216 samples each")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        args.run(args, Path(folder))


if __name__ == "__main__":
    main()
