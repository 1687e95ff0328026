"""What the outcome looks like: histograms of scores, and curves of risk over time. Both are binned."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Cell, Chart, Exhibit, Panel, Series, Table, Topic
from riskfold.core.privacy import SMALLEST_GROUP, round_outward
from riskfold.core.rounding import round_step
from riskfold.core.text import span_text, with_unit
from riskfold.core.types import Floats
from riskfold.metrics.follow_up import FollowUp

SPREAD_BARS = (
    f"Bars of under {SMALLEST_GROUP} patients are evened out with sparse neighbours, or else not drawn."
)
END_BARS = "The end bars hold all that lies beyond."


class RatedItem(NamedTuple):
    """One item of a scale, for every patient."""

    title: str
    range: tuple[float, float] | None
    values: Floats


def histogram(
    values: Floats, limits: tuple[float, float] | None, x_label: str, title: str = "", repeats: int = 1
) -> Panel:
    """`limits` are the possible values, where those are known. Each patient has `repeats` values."""
    values = values[~np.isnan(values)]
    ordered = np.sort(values)
    # Unknown limits come from the fifth patient at each end, so that an outlier does not show.
    low, high = limits or sorted((ordered[SMALLEST_GROUP * repeats - 1], ordered[-SMALLEST_GROUP * repeats]))
    whole = bool((values % 1 == 0).all())
    step = max(round_step((high - low or 1.0) / 36), whole)
    first, last = math.floor(low / step), math.floor(high / step)
    bins = np.clip(np.floor(values / step), first, last).astype(np.int64) - first
    centres = (np.arange(first, last + 1) + 0.5) * step - 0.5 * whole
    heights = 100 * _spread(np.bincount(bins, minlength=len(centres)) / repeats) * repeats / len(values)
    names = (
        tuple(f"{centre:g}" for centre in centres)
        if limits and whole and step == 1 and len(centres) <= 9
        else ()
    )
    bars = Series(style="bars", x=tuple(range(len(names)) or centres.round(10)), y=tuple(heights.round(2)))
    return Panel(title=title, x_label=x_label, y_label="Patients (%)", series=(bars,), categories=names)


def _spread(counts: Floats) -> Floats:
    """The counts, with neighbouring sparse bins evened out in runs of five patients or more, or else zero."""
    heights = np.where(counts >= SMALLEST_GROUP, counts, 0.0)
    for sparse, stretch in groupby(range(len(counts)), key=lambda bin: counts[bin] < SMALLEST_GROUP):
        left, run = (list(stretch) if sparse else []), []
        while left:
            run.append(left.pop(0))
            if counts[run].sum() >= SMALLEST_GROUP and not 0 < counts[left].sum() < SMALLEST_GROUP:
                heights[run], run = counts[run].mean(), []
    return heights


def rating_charts(ratings: Iterable[RatedItem]) -> list[Chart]:
    panels = [
        histogram(values, limits, "Rating", title)
        for title, limits, values in ratings
        if np.isfinite(values).sum() >= SMALLEST_GROUP
    ]
    top = max((y or 0 for panel in panels for y in panel.series[0].y), default=1.0)
    alike = tuple(panel.model_copy(update={"y_range": round_outward(0, top)}) for panel in panels)
    title = "Distribution of the outcome’s items"
    return (
        [Chart(title=title, caption=SPREAD_BARS, topic="cohort", panels=alike, supplementary=True)]
        if alike
        else []
    )


def _risk_curve(label: str, at: Floats, figures: list[Estimate]) -> Series:
    limits = [[f.estimate if x is None else x for x in (f.estimate, f.lower, f.upper)] for f in figures]
    y, lower, upper = map(tuple, (100 * np.array(limits)).round(2).T)
    return Series(label=label, x=tuple(at.round(10)), y=y, lower=lower, upper=upper)


def risk_over_time(
    title: str, caption: str, groups: Mapping[str, FollowUp], clock: str, unit: str, topic: Topic
) -> list[Exhibit]:
    """Curves, and a table with the numbers at risk. `groups` are by label."""
    ends = {
        label: np.sort(group.time)[-SMALLEST_GROUP]
        for label, group in groups.items()
        if len(group.time) >= SMALLEST_GROUP
    }
    if max(ends.values(), default=0) <= 0:
        return []
    clock = with_unit(clock, unit)
    step = round_step(max(ends.values()) / 9)
    series: list[Series] = []
    competing: list[Series] = []
    cells: dict[float, dict[str, tuple[Cell, Cell]]] = defaultdict(dict)
    for label, end in ends.items():
        group = groups[label]
        at = np.arange(math.floor(max(end, 0) / step * 5) + 1) * step / 5
        tabulated = list(range(0, len(at), 5))
        if end > at[tabulated[-1]] and (group.time == end).sum() >= SMALLEST_GROUP:  # The study's own end.
            at = np.r_[at[at < end], end]
            tabulated = [*(index for index in tabulated if end - at[index] > step / 10), len(at) - 1]
        figures = group.cumulative_risk(at)
        series.append(_risk_curve(label * (len(ends) > 1), at, figures))
        if group.competing is not None and group.competing.sum() >= SMALLEST_GROUP:
            other = replace(group, event=group.competing, competing=group.event)
            competing.append(_risk_curve(label * (len(ends) > 1), at, other.cumulative_risk(at)))
        for index in tabulated:
            cells[at[index]][label] = group.followed_to(at[index]), figures[index]
    estimator = "Kaplan-Meier estimates"
    if any(group.competing is not None for group in groups.values()):
        estimator = "Aalen-Johansen estimates of the cumulative incidence"
    caption = (
        f"{caption} {estimator} with 95% intervals, in steps of {span_text(step / 5, unit)}, "
        f"for as long as {SMALLEST_GROUP} patients are at risk."
    ).strip()
    panels = [Panel(x_label=clock, y_label="Patients with the event (%)", series=tuple(series))]
    if len(competing) == len(series):
        panels.append(Panel(x_label=clock, y_label="With a competing event (%)", series=tuple(competing)))
    heads = [(f"{label}: at risk", f"{label}: cumulative risk") for label in ends]
    heads = heads if len(heads) > 1 else [("At risk", "Cumulative risk")]
    return [
        Chart(
            title=title,
            caption=caption,
            topic=topic,
            role="distribution" if topic == "cohort" else None,
            panels=tuple(panels),
        ),
        Table(
            title=f"{title}: numbers at risk",
            topic=topic,
            columns=(clock, *chain.from_iterable(heads)),
            rows=tuple(
                (f"{when:.10g}", *(cell for label in ends for cell in cells[when].get(label, (None, None))))
                for when in sorted(cells)
            ),
            formats={risk: "percent" for _, risk in heads},
            role="distribution" if topic == "cohort" else None,
        ),
    ]
