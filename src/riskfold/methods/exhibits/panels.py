"""The panels that several methods draw: an effect with its band, and how often each predictor was chosen."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riskfold.core.exhibits import Panel, Series
from riskfold.core.types import Floats

#: Ratios are drawn no further than this from 1, on the log scale.
_FURTHEST = 30.0


class EffectBand(NamedTuple):
    """Differences in a sum, and their 95% limits if they have any."""

    value: Floats
    lower: Floats | None = None
    upper: Floats | None = None


def effect_panel(
    x: Floats,
    bands: Mapping[str, EffectBand],
    name: str,
    exponential: bool,
    x_label: str,
    categories: Sequence[str] = (),
) -> Panel:
    """A line for each of `bands`, by its label; or with `categories`, which `x` then counts, points."""

    def shown(values: Floats | None) -> tuple[float, ...]:
        if values is None:
            return ()
        return tuple((np.exp(values.clip(-_FURTHEST, _FURTHEST)) if exponential else values).tolist())

    series = tuple(
        Series(
            label=label,
            style="points" if categories or len(x) == 2 else "line",
            x=tuple(x.tolist()),
            y=shown(band.value),
            lower=shown(band.lower),
            upper=shown(band.upper),
        )
        for label, band in bands.items()
    )
    return Panel(
        x_label=x_label,
        y_label=name,
        series=series,
        categories=tuple(categories),
        log_y=exponential,
        reference=float(exponential),
    )


def percent_bars(of: str, names: Sequence[str], percents: Mapping[str, ArrayLike], title: str = "") -> Panel:
    """For each name, the percentage `of` folds or resamples: a bar for each label of `percents`."""
    series = tuple(
        Series(label=label, style="bars", x=tuple(range(len(names))), y=tuple(np.asarray(values)))
        for label, values in percents.items()
    )
    return Panel(
        title=title,
        y_label=f"{of} (%)",
        series=series,
        categories=tuple(names),
        horizontal=True,
        y_range=(0, 100),
    )
