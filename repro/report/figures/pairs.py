"""Figures 3 and A4: how well each pair of models agrees on which problems are hard."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from repro.analysis.results import TargetResult
from repro.protocol.variant import EFFORTS
from repro.report.figures.parts import blank, distinct, name
from repro.report.figures.style import COLOURS, FAINT, INK, panels

MOST_NUMBERED = 24
"""Past this many rows the cells are too small for their numbers."""


def draw(result: TargetResult) -> Figure:
    frame = result.frames["pairs"]
    variants = list(dict.fromkeys(zip(frame.model, frame.effort, strict=True)))
    found = frame.set_index(["model", "effort", "other_model", "other_effort"]).value.to_dict()
    rho = np.array([[found.get((*one, *other), np.nan) for other in variants] for one in variants])
    side = min(1.6 + 0.2 * len(variants), 5.2)
    figure, axes = panels(2, 1, height=side + 1.2, height_ratios=[side, 0.9])
    square = axes[0, 0]
    # Without its darkest ends, so that one ink is legible on every cell.
    colours = ListedColormap(colormaps["RdBu"](np.linspace(0.16, 0.84, 255))).with_extremes(bad=FAINT)
    mesh = square.pcolormesh(rho, cmap=colours, vmin=-1, vmax=1, edgecolor="white", linewidth=0.3)
    figure.colorbar(
        mesh, label="Spearman's ρ between ratings", ticks=[-1, -0.5, 0, 0.5, 1], aspect=30, pad=0.02
    )
    if len(variants) <= MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(rho):
            text = "n/a" if np.isnan(value) else f"{value:.2f}".replace("0.", ".").replace("-", "−")
            square.text(
                column + 0.5,
                row + 0.5,
                text,
                color="black",
                size=5.5 if len(variants) > 9 else 7,
                ha="center",
                va="center",
                in_layout=False,
            )
    for model in distinct(frame.model):
        own = [at for at, variant in enumerate(variants) if variant[0] == model]
        box = Rectangle((own[0], own[0]), len(own), len(own), fill=False, color=COLOURS[1], clip_on=False)
        square.add_patch(box)
    centres = np.arange(len(variants)) + 0.5
    short = [effort[0] if effort in EFFORTS else name(effort) for _, effort in variants]
    square.set_xticks(centres, short, rotation=0 if max(map(len, short)) == 1 else 90)
    square.set_yticks(centres, [f"{name(model)}, {name(effort)}" for model, effort in variants])
    square.set(xlabel="The same models and efforts, in the same order", ylim=(len(variants), 0))
    square.tick_params(length=0)
    square.spines[:].set_visible(False)
    _histogram(axes[1, 0], rho[np.triu_indices(len(variants), 1)])
    return figure


def _histogram(axes: Axes, values: NDArray[np.float64]) -> None:
    values = values[~np.isnan(values)]
    axes.set(xlim=(-1, 1), xlabel="Spearman's ρ, off the diagonal", ylabel="Pairs")
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    if not values.size:
        blank(axes, "no pair has a defined correlation")
        return
    axes.hist(values, bins=80, range=(-1, 1), color=COLOURS[0])
    axes.axvline(np.median(values), color=INK, linestyle="--", label=f"median {np.median(values):.3f}")
    axes.legend(loc="upper left")
