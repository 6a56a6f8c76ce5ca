"""Derives repro/cost/recorded.toml, on which `repro plan` is calibrated.

    python -m benchmarks.token_counts DATA > repro/cost/recorded.toml

DATA holds recorded/samples.jsonl.gz (an author's Codeforces runs, as a sample table) and problems/.
"""

import argparse
from pathlib import Path
from statistics import mean

import pandas as pd

from repro.problems.load import load_datasets
from repro.protocol.prompts import messages_for
from repro.protocol.targets import SOLVE


def derive(data: Path) -> str:
    samples = pd.read_json(data / "recorded" / "samples.jsonl.gz", lines=True)
    samples = samples.dropna(subset=["thinking_tokens", "answer_tokens", "response"])
    characters = samples.response.str.len().sum() / samples.answer_tokens.sum()
    lines = [
        "# Written by `python -m benchmarks.token_counts`, from the Codeforces runs that one of the paper's authors",
        "# published (uziahmd/p_difficulty_code at a1b3a81) and from the data sets.",
        f"solutions = {len(samples)}",
        f"characters_a_token = {characters:.2f}",
        "",
        "# The mean length of a prompt to solve, for plans made before a data set is downloaded.",
        "[prompt_characters]",
    ]
    for dataset in load_datasets(data / "problems"):
        lengths = (sum(len(turn.content) for turn in messages_for(p, SOLVE)) for p in dataset.problems)
        lines.append(f"{dataset.key} = {mean(lengths):.0f}")
    lines += ["", "# The mean tokens of a solution, over all cues."]
    for model, rows in samples.groupby("model"):
        lines.append(f'[tokens."{model}"]')
        for effort, means in rows.groupby("effort")[["thinking_tokens", "answer_tokens"]].mean().iterrows():
            lines.append(f"{effort} = {{ thinking = {means.iloc[0]:.0f}, answer = {means.iloc[1]:.0f} }}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    print(derive(parser.parse_args().data), end="")
