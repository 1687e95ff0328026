"""A drawing as a matplotlib figure."""

import io
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.text import Text

from riskfold.report.drawing.marks import Drawing, Label, Shape
from riskfold.report.drawing.png import outline
from riskfold.report.drawing.text import DEJAVU_SCALE, font_file
from riskfold.report.wording import printable

_ALIGNMENTS: dict[str, Any] = {"start": "left", "middle": "center", "end": "right"}


class _Shown(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook knows how to show a figure only once pyplot is imported."""
        content = io.BytesIO()
        self.savefig(content, format="png", dpi=130)
        return content.getvalue()


def matplotlib_figure(drawing: Drawing) -> Figure:
    """One pair of axes without a frame, in points from the top left, with a patch or a text for each mark."""
    figure = _Shown(figsize=(drawing.width / 72, drawing.height / 72), facecolor="white")
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
    axes.set_axis_off()
    for mark in drawing.marks:
        if isinstance(mark, Label) or any(mark.runs):
            axes.add_artist(_text(mark) if isinstance(mark, Label) else _patch(mark)).set_zorder(1)
    return figure


def _patch(shape: Shape) -> PathPatch:
    return PathPatch(
        outline(shape),
        facecolor=shape.fill or "none",
        edgecolor=shape.stroke or "none",
        linewidth=shape.width,
        linestyle=(0, (3 / shape.width, 3 / shape.width)) if shape.dashed else "solid",
        alpha=shape.opacity if shape.opacity < 1 else None,
        capstyle="round",
        joinstyle="round",
        snap=False,
    )


def _text(label: Label) -> Text:
    return Text(
        label.x,
        label.y,
        printable(label.text),
        color=label.colour,
        horizontalalignment=_ALIGNMENTS[label.anchor],
        fontproperties=FontProperties(fname=font_file(label.bold), size=DEJAVU_SCALE * label.size),
        rotation=90 * label.upward,
        rotation_mode="anchor",
        usetex=False,
        parse_math=False,
    )
