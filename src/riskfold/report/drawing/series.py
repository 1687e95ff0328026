"""Lines, bands, points and bars inside one pair of axes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from riskfold.core.exhibits import Panel, Series
from riskfold.report.drawing.axis import Axis
from riskfold.report.drawing.marks import GREY, INK, Point, Shape

#: Outlines of the markers that follow the round one, so that series differ in black and white too.
_MARKERS = (
    ((-2, -2), (2, -2), (2, 2), (-2, 2)),
    ((0, -2.9), (2.7, 2), (-2.7, 2)),
    ((0, -3), (2.6, 0), (0, 3), (-2.6, 0)),
    ((0, 2.9), (2.7, -2), (-2.7, -2)),
)


class Look(NamedTuple):
    colour: str
    marker: int = 0


class Datum(NamedTuple):
    x: float
    y: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Frame:
    """Where a panel's data go. A horizontal one has x down its side and y along its foot."""

    x: Axis
    y: Axis
    left: float
    top: float
    width: float
    height: float
    horizontal: bool

    def at(self, x_share: float, y_share: float) -> Point:
        if self.horizontal:
            return self.left + y_share * self.width, self.top + x_share * self.height
        return self.left + x_share * self.width, self.top + (1 - y_share) * self.height

    def nearest(self, x: float, y: float) -> Point:
        """The place of a value, or the nearest place inside the frame."""
        return self.at(min(max(self.x.share(x), 0), 1), min(max(self.y.share(y), 0), 1))

    def holds(self, x: float, y: float) -> bool:
        return all(-1e-9 <= share <= 1 + 1e-9 for share in (self.x.share(x), self.y.share(y)))

    def line(self, values: Sequence[Point]) -> list[list[Point]]:
        """The stretches of a line that are inside the frame."""
        runs: list[list[Point]] = []
        for a, b in pairwise((self.x.share(x), self.y.share(y)) for x, y in values):
            if inside := _clipped(a, b):
                start, end = self.at(*inside[0]), self.at(*inside[1])
                if runs and runs[-1][-1] == start:
                    runs[-1].append(end)
                else:
                    runs.append([start, end])
        return runs


def _clipped(a: Point, b: Point) -> tuple[Point, Point] | None:
    """The part of a segment inside the unit square (Liang and Barsky 1984)."""
    enter, leave = 0.0, 1.0
    for start, end in zip(a, b, strict=True):
        if max(start, end) < -1e-9 or min(start, end) > 1 + 1e-9:
            return None
        if abs(end - start) > 1e-9:
            first, second = sorted((-start / (end - start), (1 - start) / (end - start)))
            enter, leave = max(enter, first), min(leave, second)
    if enter > leave:
        return None
    ends = [(a[0] * (1 - t) + b[0] * t, a[1] * (1 - t) + b[1] * t) for t in (enter, leave)]
    return ends[0], ends[1]


def stretches(series: Series) -> list[list[Datum]]:
    """The series between its gaps. A missing limit is the value itself."""
    blank = (None,) * len(series.y)
    rows = zip(series.x, series.y, series.lower or blank, series.upper or blank, strict=False)
    data = [
        None if x is None or y is None else Datum(x, y, y if low is None else low, y if high is None else high)
        for x, y, low, high in rows
    ]
    return [list(filter(None, run)) for known, run in groupby(data, key=bool) if known]


def _data(series: Series) -> list[Datum]:
    return [datum for run in stretches(series) for datum in run]


def _bar_spacing(panel: Panel) -> float:
    places = sorted({datum.x for series in panel.series if series.style == "bars" for datum in _data(series)})
    return 1.0 if panel.categories else min((b - a for a, b in pairwise(places)), default=1.0)


def extents(panel: Panel) -> tuple[list[float], list[float]]:
    """The values that each axis must reach."""
    xs: list[float] = []
    ys: list[float] = [panel.reference] if isinstance(panel.reference, float) else []
    stacks: dict[float, float] = {}
    half = _bar_spacing(panel) / 2
    for series in panel.series:
        for datum in _data(series):
            xs.append(datum.x)
            ys += datum[1:]
            if series.style == "bars":
                stacks[datum.x] = stacks.get(datum.x, 0.0) * panel.stacked + datum.y
    if stacks:
        xs += min(stacks) - half, max(stacks) + half
        ys += 0.0, *stacks.values()
    return xs, ys


def markers(places: Sequence[Point], look: Look, size: float = 1.0) -> Shape:
    kind = look.marker % (len(_MARKERS) + 1)
    if kind == 0:  # A very short stroke with round ends is a disc.
        return Shape([[(x, y), (x + 0.02, y)] for x, y in places], look.colour, width=4.6 * size)
    outline = _MARKERS[kind - 1]
    return Shape([[(x + a * size, y + b * size) for a, b in outline] for x, y in places], fill=look.colour)


def data_shapes(panel: Panel, looks: Sequence[Look], frame: Frame) -> Iterator[Shape]:
    """Bars and bands first, then the reference, lines and points over them."""
    styled = list(zip(panel.series, looks, strict=True))
    curves = [(series, look) for series, look in styled if series.style not in ("points", "bars")]
    yield from _bars(panel, [pair for pair in styled if pair[0].style == "bars"], frame)
    for series, look in curves:
        if series.lower or series.upper:
            yield Shape([_band(run, frame) for run in stretches(series)], fill=look.colour, opacity=0.15)
    if panel.reference is not None:
        ends = [
            (x, x if panel.reference == "diagonal" else panel.reference) for x in (frame.x.low, frame.x.high)
        ]
        yield Shape(frame.line(ends), GREY, dashed=True)  # type: ignore[arg-type]
    crowd = sum(not series.label for series, _ in curves) > 4
    for series, look in sorted(curves, key=lambda pair: _depth(pair[0]))[::-1]:
        lines = [[datum[:2] for datum in run] for run in stretches(series)]
        width, opacity = (0.5, 0.35) if crowd and not series.label else (1.3, 1.0)
        runs = [run for line in lines for run in frame.line(line)]
        yield Shape(runs, look.colour, None, width, series.style == "dashed", opacity)
        if lone := [frame.nearest(*line[0]) for line in lines if len(line) == 1 and frame.holds(*line[0])]:
            yield markers(lone, look, 0.8)
    yield from _points(panel, [pair for pair in styled if pair[0].style == "points"], frame)


def _depth(series: Series) -> int:
    """Where curves coincide, the first model's must show: only dashes, which hide little, lie over it."""
    return 2 if series.neutral or not series.label else int(series.style != "dashed")


def _band(run: Sequence[Datum], frame: Frame) -> list[Point]:
    return [frame.nearest(d.x, d.lower) for d in run] + [frame.nearest(d.x, d.upper) for d in reversed(run)]


def _whiskers(data: Sequence[Datum], frame: Frame) -> list[list[Point]]:
    spans = [[(datum.x, datum.lower), (datum.x, datum.upper)] for datum in data if datum.lower < datum.upper]
    return [run for span in spans for run in frame.line(span)]


def _points(panel: Panel, styled: Sequence[tuple[Series, Look]], frame: Frame) -> Iterator[Shape]:
    sharing = Counter(x for series, _ in styled for x in {datum.x for datum in _data(series)})
    placed: Counter[float] = Counter()
    for series, look in styled:
        data = _data(series)
        taken = {datum.x for datum in data}
        if panel.categories:  # Series that share a category stand side by side in it.
            shift = {x: (placed[x] - (sharing[x] - 1) / 2) * min(0.25, 0.7 / sharing[x]) for x in taken}
            data = [datum._replace(x=datum.x + shift[datum.x]) for datum in data]
        placed.update(taken)
        yield Shape(_whiskers(data, frame), look.colour, width=0.9)
        inside = [frame.nearest(datum.x, datum.y) for datum in data if frame.holds(datum.x, datum.y)]
        yield markers(inside, look, 1.0 if len(data) <= 40 else 0.7)
        beyond = [datum for datum in data if 0 <= frame.x.share(datum.x) <= 1]
        yield Shape(list(_arrowheads(beyond, frame)), look.colour, width=0.9)


def _arrowheads(data: Sequence[Datum], frame: Frame) -> Iterator[list[Point]]:
    """Where a value or its interval runs off the axis."""
    for datum in data:
        for limit, outward in ((datum.lower, -1), (datum.upper, 1)):
            if outward * (frame.y.share(limit) - 0.5) > 0.5 + 1e-9:
                x, y = frame.nearest(datum.x, limit)
                if frame.horizontal:
                    yield [(x - 3 * outward, y - 2), (x, y), (x - 3 * outward, y + 2)]
                else:
                    yield [(x - 2, y + 3 * outward), (x, y), (x + 2, y + 3 * outward)]


def _bars(panel: Panel, styled: Sequence[tuple[Series, Look]], frame: Frame) -> Iterator[Shape]:
    room = _bar_spacing(panel) * (0.72 if panel.categories else 0.9)
    sharing = Counter(datum.x for series, _ in styled for datum in _data(series))
    placed: Counter[float] = Counter()
    heights: dict[float, float] = {}
    for series, look in styled:
        bars, centred = [], []
        for datum in _data(series):
            width = room if panel.stacked else room / sharing[datum.x]
            start = datum.x - room / 2 + (0 if panel.stacked else placed[datum.x] * width)
            base = heights.get(datum.x, 0.0) if panel.stacked else 0.0
            placed[datum.x] += 1
            top = heights[datum.x] = base + datum.y
            corners = (start, base), (start + width, base), (start + width, top), (start, top)
            bars.append([frame.nearest(*corner) for corner in corners])
            centred.append(Datum(start + width / 2, top, base + datum.lower, base + datum.upper))
        yield Shape(bars, fill=look.colour, opacity=1.0 if panel.stacked else 0.8)
        yield Shape(_whiskers(centred, frame), INK)
