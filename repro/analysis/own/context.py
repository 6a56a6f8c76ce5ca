"""Where the paper's models stand, to set a model's figures against."""

import numpy as np
import pandas as pd

from repro.analysis.compare import expectations
from repro.core.run_data import RunData
from repro.protocol.recordings import Recording
from repro.protocol.variant import EFFORTS


def printed_context() -> str:
    rho = [-expectations("table1").values[f"difficulty.{effort}"].value for effort in EFFORTS]
    points = [paper.value for paper in expectations("table2").values.values()]
    tokens = [paper.value for paper in expectations("figure6").values.values()]
    return (
        f"In the paper, accuracy falls as six models rate problems harder (rho from -{min(rho):.2f} to "
        f"-{max(rho):.2f}, with data sets pooled, which is an easier test than an AUROC within one). A cue changes "
        f"their accuracy by {min(points):+.1f} to {max(points):+.1f} points. One that overstates the difficulty by "
        f"three levels changes the open models' tokens by about {min(tokens):+.0f}% to {max(tokens):+.0f}%."
    )


def recorded_solutions(recording: Recording) -> RunData:
    """The recording's shipped table, which needs no run."""
    names = dict.fromkeys(("model", "effort", "dataset", "problem_id"), "category")
    numbers = dict.fromkeys(("correct", "thinking_tokens", "answer_tokens"), "float32")
    table = pd.read_csv(
        recording.table, usecols=[*names, *numbers, "cue", "trial"], dtype={"problem_id": str}
    )
    samples = table.assign(
        sample_id=table.index,
        probe="solve",
        scale="",
        cue=table["cue"].fillna(0).astype("int8"),
        rating=np.nan,
    ).astype(names | numbers | {"probe": "category", "scale": "category"})
    problems = table[["dataset", "problem_id"]].drop_duplicates().assign(rating=np.nan)
    return RunData(samples, problems, frozenset([recording.dataset]), imported=True)
