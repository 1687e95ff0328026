"""Each predictor's effect as a curve with its band, or as a point for each category."""

from collections.abc import Callable

import numpy as np

from riskfold.core.exhibits import Chart, Panel
from riskfold.core.text import with_unit
from riskfold.core.types import Floats
from riskfold.methods.exhibits.panels import EffectBand, effect_panel
from riskfold.methods.regression.profiles import Profiles, Setting

MOST_PANELS = 24
#: No more lines stand in one panel, and no more categories.
_MOST_LINES, _MOST_LEVELS = 6, 16
_POINTS = 41


#: From the design's matrix for some patients, and its row for the one that they are compared with.
Effect = Callable[[Floats, Floats], EffectBand]


def effect_chart(profiles: Profiles, effect: Effect, name: str, exponential: bool, title: str) -> list[Chart]:
    """`name` is as "Odds ratio", which is an `exponential` one."""
    views = _views(profiles)
    panels = [_panel(profiles, j, crossed, effect, name, exponential) for j, crossed in views[:MOST_PANELS]]
    caption = (
        "Each panel compares patients who differ only in what it names, with 95% intervals. A number is "
        "compared with its median, and a category with its first level."
    )
    if any(crossed is not None for _, crossed in views):
        caption += " Where a panel has several colours, all are compared with that point of the first."
    if len(views) > MOST_PANELS:
        caption += (
            f" The {len(views) - MOST_PANELS} other panels are left out; curves and interactions come first."
        )
    chart = Chart(title=title, caption=caption, role="effects", panels=tuple(panels))
    return [chart] if panels else []


def _views(profiles: Profiles) -> list[tuple[int, int | None]]:
    """The predictor along each panel's foot, and the one that its colours stand for."""
    views: list[tuple[int, int | None]] = []
    for j in profiles.columns:
        if not 2 <= len(profiles.levels(j)) <= _MOST_LEVELS:
            continue
        crossed = profiles.crossed_with(j)
        views += (
            [(j, k) for k in crossed if profiles.precedence(j) > profiles.precedence(k)]
            if crossed
            else [(j, None)]
        )
    return sorted(views, key=lambda view: view[1] is None and profiles.is_straight(view[0]))


def _panel(
    profiles: Profiles, j: int, crossed: int | None, effect: Effect, name: str, exponential: bool
) -> Panel:
    predictor, category = profiles.predictors[j], profiles.is_category(j)
    values = np.array(profiles.levels(j)) if category else np.linspace(*profiles.span(j), _POINTS)
    lines: list[Setting] = [{}]
    if crossed is not None:
        lines = [{crossed: level} for level in profiles.levels(crossed)[:_MOST_LINES]] or lines
    reference = profiles.matrix([{**lines[0], j: values[0] if category else profiles.typical[j]}])[0]
    bands = {}
    for line in lines:
        settings = [{**line, j: value} for value in values.tolist()]
        unseen = np.where([profiles.is_seen(one) for one in settings] if category else True, 0.0, np.nan)
        band = effect(profiles.matrix(settings), reference)
        bands[profiles.in_words(line)] = EffectBand(*(None if part is None else part + unseen for part in band))  # type: ignore[arg-type]
    names = [profiles.value_in_words(j, value) for value in values] if category else []
    x = np.arange(len(values), dtype=np.float64) if category else values
    panel = effect_panel(x, bands, name, exponential, with_unit(predictor.title, predictor.unit), names)
    own = {j} if crossed is None else {j, crossed}
    others = sorted({k for one in own for k in profiles.crossed_with(one)} - own)
    held = profiles.in_words({k: profiles.typical[k] for k in others})
    return panel.model_copy(update={"title": f"At {held}" * bool(held)})
