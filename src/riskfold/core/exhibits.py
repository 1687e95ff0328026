"""Tables and charts as plain data. Methods and analyses make them, and the report draws them.

An exhibit is shareable: it never holds a single patient's values.
"""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from riskfold.core.estimate import Estimate
from riskfold.core.types import Frozen

Topic = Literal[
    "cohort", "performance", "groups", "comparison", "transport", "model", "evidence", "sensitivity"
]

#: What an exhibit is for. The report places it, and the checklist finds it, by this alone. An exhibit with
#: no role goes to the supplement. docs/report.md says where each role leads.
Role = Literal[
    "flow",
    "data_checks",
    "table_one",
    "cohorts",
    "distribution",
    "performance",
    "comparison",
    "discrimination",
    "calibration",
    "decision",
    "clusters",
    "fairness",
    "parameters",
    "specification",
    "effects",
    "nomogram",
    "selection",
    "updating",
    "sample_size",
]

#: At the start of a row's first cell, it sets the row off as part of the one above.
INDENT = "  "


def _plain(value: object) -> object:
    """NumPy scalars as Python's, and None for a number that is not finite."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and value - value != 0 else value


Number = Annotated[float | None, BeforeValidator(_plain)]
Cell = Annotated[int | float | str | Estimate | None, BeforeValidator(_plain)]


class _Titled(Frozen):
    title: str
    #: How to read it, in a sentence or two.
    caption: str = ""
    topic: Topic = "model"
    role: Role | None = None


class Note(_Titled):
    """A paragraph, held in `caption`. A warning also appears on the report's first screen."""

    kind: Literal["note"] = "note"
    warning: bool = False
    #: Guidance on writing up, which the manuscript marks for the authors to act on and delete.
    for_authors: bool = False


class _Numbered(_Titled):
    #: Detail that few readers need. It goes to the report's supplement, whatever its role.
    supplementary: bool = False


class Table(_Numbered):
    kind: Literal["table"] = "table"
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    #: By column name: "percent" for shares between 0 and 1, "p" for p-values, "precise" to compute with.
    formats: dict[str, Literal["percent", "p", "precise"]] = {}  # noqa: RUF012


class Series(Frozen):
    """`lower` and `upper` are a band around a line, and whiskers on points or bars."""

    label: str = ""
    style: Literal["line", "dashed", "points", "bars"] = "line"
    x: tuple[Number, ...]
    y: tuple[Number, ...]
    lower: tuple[Number, ...] = ()
    upper: tuple[Number, ...] = ()
    #: What the others are held against. It is drawn in grey.
    neutral: bool = False


class Panel(Frozen):
    """One pair of axes. With `categories`, x holds their indices; `horizontal` lists them down the side."""

    title: str = ""
    x_label: str = ""
    y_label: str = ""
    series: tuple[Series, ...]
    categories: tuple[str, ...] = ()
    horizontal: bool = False
    stacked: bool = False
    #: How many of the last categories sum up the others.
    summaries: int = 0
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    log_y: bool = False
    #: A thin reference line: y = x, or y = this value.
    reference: Literal["diagonal"] | float | None = None


class Chart(_Numbered):
    kind: Literal["chart"] = "chart"
    panels: tuple[Panel, ...]


class Box(Frozen):
    """A node of a diagram. `parent` is the index of an earlier box, and `edge` labels the way from it."""

    parent: int | None = None
    edge: str = ""
    lines: tuple[str, ...]
    #: What decides between its children.
    question: str = ""
    #: Shades the box.
    risk: float | None = None


class Diagram(_Numbered):
    """A decision tree."""

    kind: Literal["diagram"] = "diagram"
    boxes: tuple[Box, ...]


class NomogramLine(Frozen):
    """One line of a nomogram. Without a title, it goes on from the one before."""

    title: str
    #: Each tick's place, from 0 at the left to 1, and its label. The earlier ones have first claim on room.
    ticks: tuple[tuple[float, str], ...]
    #: Its labels are names, of which none may be left out.
    named: bool = False
    #: It is one of points or of predictions, not of a predictor.
    summary: bool = False


class Nomogram(_Numbered):
    kind: Literal["nomogram"] = "nomogram"
    scales: tuple[NomogramLine, ...]


Exhibit = Annotated[Note | Table | Chart | Diagram | Nomogram, Field(discriminator="kind")]
