"""Figure A1: perceived difficulty against the benchmark's own ratings."""

from matplotlib.figure import Figure

from repro.analysis.results import TargetResult
from repro.protocol.targets import LEVELS
from repro.report.figures.parts import distinct, dots_by_model, legend, name
from repro.report.figures.style import FAINT, GREY, INK, level_names, panels


def draw(result: TargetResult) -> Figure:
    frame, ratings = result.frames["agreement"], result.frames["ratings"]
    datasets = distinct(frame.dataset)
    heights = [0.5 + 0.27 * frame.model.nunique(), 1.4]
    figure, axes = panels(2, len(datasets), height=sum(heights) + 1.3, height_ratios=heights)
    for (top, bottom), dataset in zip(axes.T, datasets, strict=True):
        dots_by_model(top, frame[frame.dataset == dataset])
        top.set(title=name(dataset), xlabel="Spearman's ρ with the benchmark's rating")
        own = ratings[ratings.dataset == dataset]
        bottom.boxplot(
            [own.rating[own.level == level].dropna() for level in LEVELS],
            tick_labels=[words.replace(" ", "\n") for words in level_names("difficulty", "word")],
            whis=(0, 100),
            patch_artist=True,
            boxprops={"facecolor": FAINT, "edgecolor": GREY, "linewidth": 0.6},
            whiskerprops={"color": GREY, "linewidth": 0.6},
            capprops={"color": GREY, "linewidth": 0.6},
            medianprops={"color": INK},
        )
        bottom.set(xlabel="Perceived difficulty, all models and efforts", ylabel="Benchmark's rating")
    legend(figure)
    return figure
