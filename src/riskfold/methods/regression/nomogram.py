"""A regression on paper: a scale of points for each predictor, and from their total to the prediction."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Exhibit, Nomogram, NomogramLine, Note
from riskfold.core.rounding import nearest, round_step, up_to
from riskfold.core.text import with_unit
from riskfold.core.types import Floats
from riskfold.methods.regression.estimation import Solution
from riskfold.methods.regression.profiles import Profiles, Setting, number_text
from riskfold.modelfile.additive import Additive

#: With more scales than this, a nomogram does not fit a page.
MOST_SCALES = 30
#: A category with more levels than this has no room for their names.
_MOST_LEVELS = 12
_MOST_PREDICTIONS, _GRID = 6, 401
#: In the order in which they claim room for their labels.
_RISKS = (0.5, 0.1, 0.9, 0.01, 0.3, 0.7, 0.2, 0.05, 0.8, 0.99, 0.4, 0.6, 0.95, 0.02, 0.001, 0.005)


class _Line(NamedTuple):
    """A predictor's values, where those that it is crossed with stand at `setting`."""

    predictor: int
    setting: Setting
    values: Floats
    #: For a number: which values get a tick.
    ticks: Floats


def nomograms(solution: Solution, block: Additive, profiles: Profiles, train: Cohort) -> list[Exhibit]:
    """One for each sum; or, where the first alone gives the prediction, for that."""
    if not profiles.columns:
        return []
    groups = _groups(profiles)
    counts = [np.prod([len(_stops(profiles, j)) for j in group[1:]], dtype=float) for group in groups]
    if sum(counts) > MOST_SCALES or any(len(profiles.levels(group[0])) > _MOST_LEVELS for group in groups):
        caption = "The model has too many terms or categories for a nomogram of one page. Use the calculator."
        return [Note(title="Nomogram", caption=caption)]
    lines = [list(_lines(profiles, group)) for group in groups]
    direct = _follows_first_sum(block, profiles, train, len(solution.family.sums))
    sums = range(1 if direct else len(solution.family.sums))
    return [one for k in sums for one in _nomogram(solution, block, profiles, train, lines, k, direct)]


def _groups(profiles: Profiles) -> list[list[int]]:
    """Predictors whose effects cannot be read apart. The first of each runs along the scales."""
    groups: list[set[int]] = []
    for movers in profiles.movers:
        joined = movers.union(*(group for group in groups if group & movers))
        groups = [*(group for group in groups if not group & movers), joined]
    return [sorted(group, key=profiles.precedence, reverse=True) for group in sorted(groups, key=min)]


def _round_values(low: float, high: float, count: int) -> Floats:
    step = round_step((high - low) / max(count, 1))
    return np.array([nearest(x, step) for x in np.arange(up_to(low, step), high + step / 1e6, step)])


def _stops(profiles: Profiles, j: int) -> list[float]:
    """The values of a crossed predictor that get a scale each."""
    return profiles.levels(j) if profiles.is_category(j) else _round_values(*profiles.span(j), 6).tolist()


def _lines(profiles: Profiles, group: list[int]) -> Iterator[_Line]:
    j, *others = group
    if profiles.is_category(j):
        values = ticks = np.array(profiles.levels(j) or [profiles.typical[j]])
    else:
        low, high = profiles.span(j)
        ticks = _round_values(low, high, min(12, round(high - low)) if profiles.predictors[j].whole else 12)
        if profiles.is_transformed(j) and high > 10 * low >= 0:
            powers = 10.0 ** np.arange(np.floor(np.log10(low or min(high / 100, 1))), np.log10(high))
            ticks = np.outer(powers, [1, 2, 5]).ravel().round(12)
        ticks = np.union1d(ticks[(ticks > low) & (ticks < high)], [low, high])
        # A curve may turn at any of these.
        fine = _round_values(low, high, min(100, round(high - low)) if profiles.predictors[j].whole else 100)
        values = np.union1d(ticks, fine)
    for setting in product(*(_stops(profiles, k) for k in others)):
        yield _Line(j, dict(zip(others, setting, strict=True)), values, ticks)


def _follows_first_sum(block: Additive, profiles: Profiles, train: Cohort, sums: int) -> bool:
    assert train.outcome is not None
    z = profiles.matrix([{}, {}])
    totals = block.totals(z)
    totals[1:sums, 1] += 1
    usual, moved = block.respond(totals, z, train.outcome.reported_windows).value
    return bool(np.allclose(usual, moved, rtol=0, atol=1e-12, equal_nan=True))


def _nomogram(
    solution: Solution,
    block: Additive,
    profiles: Profiles,
    train: Cohort,
    groups: list[list[_Line]],
    k: int,
    direct: bool,
) -> list[Nomogram]:
    total, typical = block.sums[k], profiles.matrix([{}])

    def effect(line: _Line) -> Floats:
        return (
            profiles.matrix([{**line.setting, line.predictor: x} for x in line.values]) - typical
        ) @ total.slopes

    effects = [[effect(line) for line in group] for group in groups]
    lowest, highest = np.array([(np.min(own), np.max(own)) for own in effects]).T
    if not (widest := (highest - lowest).max()) > 0:
        return []
    scales = [
        NomogramLine(title="Points", ticks=tuple((x / 100, str(x)) for x in range(0, 101, 10)), summary=True)
    ]
    for group, own, floor in zip(groups, effects, lowest, strict=True):
        for line, values in zip(group, own, strict=True):
            scales += _scales_of(profiles, line, (values - floor) / widest)
    # A total of 0 points is this sum, and 100 points add `widest` to it.
    start = float(total.value(typical)[0] + lowest.sum())
    reached = np.quantile(total.value(solution.z) - start, 0.995) * 1.15
    most = max(up_to(100 * min((highest - lowest).sum(), reached) / widest, 20), 100)
    ticks = tuple((x / most, number_text(x)) for x in _round_values(0, most, 14))
    scales.append(NomogramLine(title="Total points", ticks=ticks, summary=True))
    sums = start + np.linspace(0, most / 100 * widest, _GRID)
    caption = "Read each predictor’s points straight above its value, add them up, and read the "
    if direct:
        scales += _prediction_scales(block, typical, sums, train, solution.family.exponential)
        caption += "prediction straight below the total."
    else:
        # The equation of a hazard has no intercept, where its block is centred.
        centred = total.slopes @ (block.design.centre / block.design.scale) * solution.family.partial
        x = sums + centred
        scales += _inverted("x", x, _round_values(x[0], x[-1], 10), number_text)
        caption += "value of x straight below the total. The full equation turns each x into the prediction."
    if any(len(group) > 1 for group in groups):
        caption += " Where predictors are crossed, use only the line that fits the patient, or go between two."
    title = f"Nomogram: {solution.family.sums[k]}".removesuffix(": ")
    return [
        Nomogram(title=title, caption=caption, role="nomogram", supplementary=not direct, scales=tuple(scales))
    ]


def _scales_of(profiles: Profiles, line: _Line, places: Floats) -> Iterator[NomogramLine]:
    """A curve that turns back gets a scale for each stretch."""
    predictor, last = profiles.predictors[line.predictor], len(places) - 1
    title = with_unit(predictor.title, predictor.unit) + f", where {profiles.in_words(line.setting)}" * bool(
        line.setting
    )
    named = profiles.is_category(line.predictor)
    for first, end in pairwise([0, *([] if named else _turns(places)), last]):
        inner = [i for i in range(first + 1, end) if line.values[i] in line.ticks]
        shown = dict.fromkeys([first, end, *inner])
        ticks = tuple((places[i], profiles.value_in_words(line.predictor, line.values[i])) for i in shown)
        yield NomogramLine(title="" if first else title, ticks=ticks, named=named)


def _turns(places: Floats) -> list[int]:
    """The peaks and troughs from which a curve goes back by at least a point."""
    turns, furthest, direction = [], 0, 0.0
    for i, place in enumerate(places):
        gone = place - places[furthest]
        if gone * direction > 0:
            furthest = i
        elif abs(gone) >= 0.01:
            turns += [furthest] if direction else []
            furthest, direction = i, gone
    return turns


def _prediction_scales(
    block: Additive, typical: Floats, sums: Floats, train: Cohort, risks: bool
) -> Iterator[NomogramLine]:
    assert train.outcome is not None
    z = np.repeat(typical, len(sums), axis=0)
    totals = block.totals(z)
    totals[0] = sums
    named = train.outcome.named_predictions(block.respond(totals, z, train.outcome.reported_windows))
    for title, values in list(named.items())[:_MOST_PREDICTIONS]:
        if risks:
            yield from _inverted(title, values, _RISKS, lambda risk: f"{100 * risk:g}%")
        elif np.ptp(values):
            # A mean that is held to its range is flat at the ends.
            inside = _round_values(values.min(), values.max(), 12)
            yield from _inverted(
                title, values, inside[(inside > values.min()) & (inside < values.max())], number_text
            )


def _inverted(
    title: str, values: Floats, wanted: Sequence[float] | Floats, words: Callable[[float], str]
) -> list[NomogramLine]:
    """Where `values`, which rise along the scale, reach each of those `wanted`."""
    places = np.interp(wanted, values, np.linspace(0, 1, len(values)), left=np.nan, right=np.nan)
    ticks = tuple((place, words(x)) for place, x in zip(places, wanted, strict=True) if place == place)
    return [NomogramLine(title=title, ticks=ticks, summary=True)] if ticks else []
