"""The flow of patients from the files to an analysis, in each cohort."""

from collections.abc import Sequence
from typing import Literal

from riskfold.core.flow import FlowStep
from riskfold.core.text import counted
from riskfold.core.types import Frozen
from riskfold.report.drawing.marks import GREY, LINE_HEIGHT, PAGE_WIDTH, WHITE, Drawing, Label, Shape, rectangle
from riskfold.report.drawing.text import wrap

_MOST_ABREAST = 3
_WIDEST, _STEM, _ASIDE, _GAP = 300.0, 14.0, 28.0, 10.0


class Stage(Frozen):
    """A group of patients, and the steps that led to it from the stage before."""

    patients: int
    text: str
    steps: tuple[FlowStep, ...] = ()


class Stream(Frozen):
    title: str
    stages: tuple[Stage, ...]


class Flow(Frozen):
    kind: Literal["flow"] = "flow"
    role: Literal["flow"] = "flow"
    title: str
    caption: str = ""
    streams: tuple[Stream, ...]


def flow_rows(flow: Flow) -> list[list[Drawing]]:
    abreast = min(len(flow.streams), _MOST_ABREAST)
    drawings = [_stream(stream, min(PAGE_WIDTH / abreast, _WIDEST)) for stream in flow.streams]
    return [drawings[start : start + abreast] for start in range(0, len(drawings), abreast)]


def _stream(stream: Stream, width: float) -> Drawing:
    title = wrap(stream.title, width - _GAP, bold=True)
    drawing = Drawing(width, len(title) * LINE_HEIGHT + 4)
    drawing.write(title, Label(2, LINE_HEIGHT - 1, "", bold=True))
    for index, stage in enumerate(stream.stages):
        if index:
            start = drawing.height
            drawing.height += 6
            if stage.steps:
                _exclusions(drawing, stage.steps)
            drawing.height += 9
            _arrow(drawing, _STEM, start, _STEM, drawing.height)
        _box(drawing, 2, counted(stage.patients, "patient"), [stage.text], "#e9f1f7")
    drawing.height += 6
    return drawing


def _exclusions(drawing: Drawing, steps: Sequence[FlowStep]) -> None:
    """A box beside the stem, with an arrow to it."""
    top = drawing.height
    bullet = "• " * (len(steps) > 1)
    texts = [
        f"{bullet}{step.reason} (n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{step.excluded:,})" for step in steps
    ]
    _box(drawing, _ASIDE, f"{sum(step.excluded for step in steps):,} excluded", texts, WHITE)
    middle = (top + drawing.height) / 2
    _arrow(drawing, _STEM, middle, _ASIDE, middle)


def _box(drawing: Drawing, left: float, heading: str, texts: Sequence[str], fill: str) -> None:
    width = drawing.width - left - _GAP
    lines = [line for text in texts for line in wrap(text.replace("`", ""), width - 10)]
    top, height = drawing.height, (len(lines) + 1) * LINE_HEIGHT + 8
    drawing.add(Shape([rectangle(left, top, width, height)], GREY, fill))
    drawing.add(Label(left + 5, top + 11, heading, size=8.5, bold=True))
    drawing.write(lines, Label(left + 5, top + 22, ""))
    drawing.height += height


def _arrow(drawing: Drawing, x: float, y: float, to_x: float, to_y: float) -> None:
    """Downward or to the right."""
    back = (
        [(to_x - 2.5, to_y - 5), (to_x + 2.5, to_y - 5)]
        if x == to_x
        else [(to_x - 5, y - 2.5), (to_x - 5, y + 2.5)]
    )
    drawing.add(Shape([[(x, y), (to_x, to_y)]], GREY, width=0.8), Shape([[(to_x, to_y), *back]], fill=GREY))
