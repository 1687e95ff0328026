"""A figure for the page, as files, and as a matplotlib object."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from riskfold.core.exhibits import Chart, Diagram, Nomogram
from riskfold.report.drawing.chart import chart_rows
from riskfold.report.drawing.flow import Flow, flow_rows
from riskfold.report.drawing.marks import ALERT, Drawing, Label, arranged
from riskfold.report.drawing.nomogram import nomogram_drawing
from riskfold.report.drawing.svg import inline_svg, svg_file
from riskfold.report.drawing.tree import tree_drawing
from riskfold.report.outline import outline
from riskfold.report.wording import SIMULATED
from riskfold.results.content import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawable = Chart | Diagram | Nomogram | Flow


class DrawnFigure(NamedTuple):
    #: Rows of panels, for the page.
    rows: list[list[Markup]]
    #: By file extension.
    files: dict[str, bytes]


def _rows(exhibit: Drawable) -> list[list[Drawing]]:
    if isinstance(exhibit, Nomogram):
        return [[nomogram_drawing(exhibit)]]
    if not isinstance(exhibit, Chart):
        return [[tree_drawing(exhibit)]] if isinstance(exhibit, Diagram) else flow_rows(exhibit)
    rows, legend = chart_rows(exhibit)
    return [[legend], *rows] if legend else rows


def _whole(rows: list[list[Drawing]], simulated: bool) -> Drawing:
    mark = Drawing(170.0, 15.0, [Label(3, 11, SIMULATED, colour=ALERT, bold=True)])
    return arranged([*rows, *[[mark]] * simulated] or [[Drawing(1.0, 1.0)]])


def whole_drawing(exhibit: Drawable, simulated: bool) -> Drawing:
    """As it stands alone, in a file or a manuscript."""
    return _whole(_rows(exhibit), simulated)


def draw(exhibit: Drawable, simulated: bool = False, with_files: bool = True) -> DrawnFigure:
    rows = _rows(exhibit)
    inline = [[inline_svg(part, exhibit.title) for part in row] for row in rows]
    if not with_files:
        return DrawnFigure(inline, {})
    from riskfold.report.drawing.pdf import pdf_file

    whole = _whole(rows, simulated)
    return DrawnFigure(inline, {"svg": svg_file(whole, exhibit.title), "pdf": pdf_file(whole, exhibit.title)})


class _Figures(Mapping[str, "Figure"]):
    def __init__(self, exhibits: dict[str, Drawable], simulated: bool) -> None:
        self._exhibits, self._simulated = exhibits, simulated

    def __getitem__(self, name: str) -> "Figure":
        from riskfold.report.drawing.canvas import matplotlib_figure

        return matplotlib_figure(whole_drawing(self._exhibits[name], self._simulated))

    def __iter__(self) -> Iterator[str]:
        return iter(self._exhibits)

    def __len__(self) -> int:
        return len(self._exhibits)

    def __repr__(self) -> str:
        return "\n".join(["Figures:", *(f"  {name}" for name in self)])


def matplotlib_figures(results: Results) -> Mapping[str, "Figure"]:
    """The report's figures, by the names of their files. Each is drawn anew when it is asked for."""
    entries = outline(results).entries
    exhibits = {entry.stem: entry.exhibit for entry in entries if isinstance(entry.exhibit, Drawable)}
    return _Figures(exhibits, results.simulated)
