"""Checks the replay against vLLM's own counters: `python -m benchmarks.replay.against_vllm URL`.

The server must be fresh, and speculate with the kit's draft length and corpus size. This asks it for a few short
solutions, one at a time, and then replays the tokens that it gave.
"""

import argparse
import json
import re
import sys
import urllib.request
from typing import Any

import numpy as np

from benchmarks.replay.drafter import Drafter, Sequence
from repro.serving.speculation import CORPUS_TOKENS, DRAFT_TOKENS

QUESTIONS = (
    "Write a Python function that returns the sum of the even numbers in a list.",
    "Write a Python function that says whether a number is prime.",
)


def solve(server: str, question: str, seed: int, tokens: int) -> Sequence:
    body = {"messages": [{"role": "user", "content": question}], "max_tokens": tokens, "seed": seed}
    body |= {"temperature": 0.6, "top_p": 0.95, "top_k": 20, "return_token_ids": True}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{server}/v1/chat/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as reply:
        answer: dict[str, Any] = json.load(reply)
    return Sequence(np.int32(answer["prompt_token_ids"]), np.int32(answer["choices"][0]["token_ids"]))


def steps_with_drafts(server: str) -> int:
    """That is every step of a request but its first."""
    with urllib.request.urlopen(f"{server}/metrics") as reply:
        counters = re.findall(r"^vllm:spec_decode_num_drafts_total{.*} (\S+)$", reply.read().decode(), re.M)
    if not counters:
        sys.exit("This server does not speculate.")
    return round(sum(map(float, counters)))


def replayed(drafter: Drafter, sequence: Sequence) -> int:
    sequence.known = sequence.prompt
    steps = drafter.decode([sequence], starting=1, checked=DRAFT_TOKENS, room=sequence.end)
    drafter.remember(sequence)
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", metavar="URL")
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=48, help="of each solution")
    args = parser.parse_args()
    if counted := steps_with_drafts(args.server):
        sys.exit("This server has been used, so its corpus is not empty. Start it again.")
    drafters = Drafter(CORPUS_TOKENS, DRAFT_TOKENS), Drafter(0, DRAFT_TOKENS)
    print(
        "| Trial | Tokens | Steps by vLLM | By the replay | By the replay, without a corpus |\n"
        + "|--:" * 5
        + "|"
    )
    rows = []
    for trial in range(args.trials):
        for question in QUESTIONS:
            sequence = solve(args.server, question, trial, args.tokens)
            before, counted = counted, steps_with_drafts(args.server)
            ours = [replayed(drafter, sequence) for drafter in drafters]
            rows.append([sequence.end - sequence.prompt, 1 + counted - before, *ours])
            print("", trial, *rows[-1], "", sep=" | ", flush=True)
    print("", "All", *np.sum(rows, axis=0), "", sep=" | ")


if __name__ == "__main__":
    main()
