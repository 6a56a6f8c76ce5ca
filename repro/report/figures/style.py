"""What the figures share: size, type, and colours that colour-blind readers can tell apart."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from repro.protocol.variant import PAPER_MODELS

WIDTH = 7.0
"""Inches: the text width of a two-column paper."""
INK, GREY, FAINT = "#222222", "#6b6b6b", "#e4e4e4"

RC: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # a model's name may hold dollar signs
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}

LEVEL_COLOURS = {1: "#fde725", 2: "#5ec962", 3: "#21918c", 4: "#3b528b", 5: "#440154"}
"""Viridis: ordered by lightness, so the levels also read in greyscale."""

# Okabe and Ito's palette without its faint yellow. Each series also has a marker of its own.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^vDPX*<>ph"


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    """A figure and its two-dimensional array of axes. `options` go to `Figure.subplots`."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def level_names(probe: str, scale: str) -> tuple[str, ...]:
    if scale == "numeric":
        return ("1", "2", "3", "4", "5")
    low, high = ("low", "high") if probe == "confidence" else ("easy", "hard")
    return (f"very {low}", low, "moderate", high, f"very {high}")


def model_style(model: str, models: Sequence[str]) -> dict[str, Any]:
    """Each of the paper's models looks the same in every figure. Any other stands out in black or grey."""
    if model in PAPER_MODELS:
        at = PAPER_MODELS.index(model)
        return {"color": COLOURS[at], "marker": MARKERS[at]}
    at = [other for other in models if other not in PAPER_MODELS].index(model)
    return {"color": (INK, GREY)[at % 2], "marker": MARKERS[(6 + at) % len(MARKERS)], "linestyle": "--"}
