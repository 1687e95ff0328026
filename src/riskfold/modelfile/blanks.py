"""The cost of a patient's blanks: how far the answer could move if those values were known."""

from dataclasses import replace

import numpy as np

from riskfold.core.blocks import marked_rows
from riskfold.core.cohort import Cohort
from riskfold.core.schema import Predictor
from riskfold.core.types import Bools, Floats
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.coverage import Accountable
from riskfold.modelfile.landmark import Landmark
from riskfold.modelfile.model import Block, Model
from riskfold.modelfile.points import Points
from riskfold.modelfile.tree import Tree

_NUMBERS_TRIED = 5
#: Several values are tried together, in up to this many rows.
_AT_ONCE = 5000


def likely_values(source: Predictor) -> Floats:
    """What a blank could well turn out to be: any category, or numbers across the usual range."""
    if source.levels or source.flag:
        return np.arange(float(len(source.levels) or 2))
    span = source.usual or source.observed or source.range
    return np.linspace(*span, _NUMBERS_TRIED) if span else np.zeros(0)


def blank_sources(model: Model) -> list[int]:
    """The sources whose blanks bear on the answer. A tree or a score fills nothing, and has only predictors."""
    assert isinstance(model.block, Accountable)
    used, sources = model.block.used(), model.schema.sources
    if isinstance(model.block, Tree | Points):
        return sorted(used)
    inputs = {expression for j in used for expression in sources[j].rests_on}
    return [j for j, one in enumerate(sources) if (j in used and not one.rests_on) or one.expression in inputs]


def if_known(model: Model, cohort: Cohort, windows: Floats | None, answer: Floats) -> tuple[Floats, Floats]:
    """The lowest and highest that each patient's `answer` could become; NaN for a patient with no blank.

    Each blank is tried at its likely values, with the other blanks at their middle ones. Then all are set to
    those that lowered the answer most, and to those that raised it most.
    """
    low, high = np.full(answer.shape, np.nan), np.full(answer.shape, np.nan)
    tried = {j: values for j in blank_sources(model) if len(values := likely_values(model.schema.sources[j]))}
    block, columns = model.block, list(tried)
    gaps = _gaps(block, cohort)[:, columns]
    rows = marked_rows(gaps)
    rows = rows[~np.isnan(answer.reshape(len(answer), -1)[rows]).all(axis=1)]
    if not len(rows):
        return low, high
    cohort, gaps, shape = cohort.take(rows), gaps[rows], answer.shape[1:]
    if isinstance(block, Additive):
        model = replace(model, block=block.without_intervals())
    if isinstance(block, Additive) and block.adds_up:
        # The effects add up, so what lowers one patient's answer most does so for every patient.
        first = cohort.take(np.zeros(1, np.int64))
        lowering, raising, _ = _search(model, first, windows, tried, np.atleast_2d(gaps.any(axis=0)), shape)
        answers, several = [answer[rows]], np.arange(len(rows))
    else:
        lowering, raising, extremes = _search(model, cohort, windows, tried, gaps, shape)
        # A patient with a single blank has been tried at all its values.
        answers, several = [answer[rows], *extremes], np.flatnonzero(gaps.sum(axis=1) > 1)
        lowering, raising, cohort, gaps = (
            lowering[several],
            raising[several],
            cohort.take(several),
            gaps[several],
        )
    lowest, highest, sources = (
        np.fmin.reduce(answers),
        np.fmax.reduce(answers),
        cohort.sources.copy(order="K"),
    )
    blank = np.nonzero(gaps)
    for setting in (lowering, raising) if len(several) else ():
        sources[blank[0], np.take(columns, blank[1])] = np.broadcast_to(setting, gaps.shape)[blank]
        found = model.unchecked(cohort.with_sources(sources), windows).value
        lowest[several], highest[several] = np.fmin(lowest[several], found), np.fmax(highest[several], found)
    low[rows], high[rows] = lowest + 0 * answer[rows], highest + 0 * answer[rows]
    return low, high


def _gaps(block: Block, cohort: Cohort) -> Bools:
    if isinstance(block, Tree | Points):
        return np.isnan(cohort.sources)
    return block.gaps(cohort) if isinstance(block, Landmark) else block.design.gaps(cohort.sources)  # type: ignore[attr-defined]


def _search(
    model: Model,
    cohort: Cohort,
    windows: Floats | None,
    tried: dict[int, Floats],
    gaps: Bools,
    shape: tuple[int, ...],
) -> tuple[Floats, Floats, list[Floats]]:
    """The (patients, blanks) values that lower and raise the answer most, and the extreme answers met.

    `shape` is that of one patient's answer.
    """
    columns, sources = list(tried), cohort.sources.copy(order="K")
    sources[:, columns] = np.where(
        gaps, [values[len(values) // 2] for values in tried.values()], sources[:, columns]
    )
    middling = replace(cohort.with_sources(sources), doubts=None)
    lowering, raising = sources[:, columns], sources[:, columns]
    lowest, highest = np.full((2, len(cohort), *shape), np.nan)
    for k, (j, values) in enumerate(tried.items()):
        if not len(rows := np.flatnonzero(gaps[:, k])):
            continue
        answers, step = [], max(1, _AT_ONCE // len(rows))
        for some in np.split(values, range(step, len(values), step)):
            again = middling.take(np.tile(rows, len(some)))
            supposed = again.sources
            supposed[:, j] = some.repeat(len(rows))
            found = model.unchecked(again.with_sources(supposed), windows).value
            answers += np.split(found, len(some))
        totals = np.nansum(np.reshape(answers, (len(values), len(rows), -1)), axis=2)
        lowering[rows, k], raising[rows, k] = values[totals.argmin(axis=0)], values[totals.argmax(axis=0)]
        lowest[rows] = np.fmin.reduce([lowest[rows], *answers])
        highest[rows] = np.fmax.reduce([highest[rows], *answers])
    return lowering, raising, [lowest, highest]
