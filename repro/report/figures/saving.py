"""Draws a figure in the kit's style, stamps it with the run's marks, and encodes it."""

import io
import pkgutil
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import Bbox

from repro.analysis.results import TargetResult
from repro.report.exports import mark_line
from repro.report.figures.fonts import drawable, families_for
from repro.report.figures.style import GREY, RC
from repro.report.text_tables import one_line

DPI = 200
MOST_DRAWN = {"model": 16, "effort": 8, "dataset": 6}
"""More than this can't be read in one figure. The tables and the figure's CSV file hold them all."""
STAMP_COLUMNS, STAMP_LINE_INCHES = 140, 0.13


def render(function: str, result: TargetResult, marks: Sequence[str]) -> dict[str, bytes]:
    """The figure's bytes, by file type. They hold no date, so equal results give equal files."""
    result, omissions = _legible(result)
    stamp = one_line(" ".join([*mark_line(marks), *omissions]))
    # From matplotlib's own defaults, since a user's settings (LaTeX text above all) would change what is drawn.
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(RC | {"font.family": families_for("".join([stamp, *_names(result)]))})
        figure = pkgutil.resolve_name(f"{__package__}.{function}")(result)
        # Laid out once and then fixed, or each file would be drawn twice over.
        ConstrainedLayoutEngine(h_pad=0.06).execute(figure)
        figure.set_layout_engine(None)
        area = _stamp(figure, drawable(stamp))
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=DPI, bbox_inches=area)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None}, bbox_inches=area)
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _legible(result: TargetResult) -> tuple[TargetResult, list[str]]:
    frames, omissions = dict(result.frames), []
    for column, most in MOST_DRAWN.items():
        found = list(dict.fromkeys(key for f in frames.values() if column in f for key in f[column].unique()))
        if len(found) > most:
            omissions.append(f"Only the first {most} of {len(found)} {column}s are drawn.")
            for key, frame in frames.items():
                named = [name for name in (column, f"other_{column}") if name in frame]
                frames[key] = frame[frame[named].isin(found[:most]).all(axis=1)]
    return replace(result, frames={k: frame for k, frame in frames.items() if not frame.empty}), omissions


def _names(result: TargetResult) -> Iterator[str]:
    for frame in result.frames.values():
        for _, column in frame.select_dtypes(exclude="number").items():
            yield from map(str, column.unique())


def _stamp(figure: Figure, text: str) -> Bbox:
    """A figure travels without its page, so it carries the marks in a strip below it. Gives the area of both."""
    lines, (width, height) = textwrap.wrap(text, STAMP_COLUMNS), figure.get_size_inches()
    figure.text(0.006, 0, "\n".join(lines), size=6, color=GREY, va="top")
    return Bbox([[0, -STAMP_LINE_INCHES * len(lines)], [width, height]])
