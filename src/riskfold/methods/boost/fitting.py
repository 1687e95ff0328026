"""From a cohort to a boosted model: the design, the knots, inner validation and the stored block."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.privacy import round_outward
from riskfold.core.splits import Resampling
from riskfold.core.types import Floats, Ints
from riskfold.features.design import learn_design
from riskfold.kernels.compiling import inner_kernel
from riskfold.methods.boost.engine import Iterations, boost
from riskfold.methods.boost.families.family import Start
from riskfold.methods.boost.learners import Knots, make_learners
from riskfold.methods.boost.settings import BoostSettings
from riskfold.methods.inner import InnerFold, Losses, mean_losses
from riskfold.modelfile.additive import Additive, Sum
from riskfold.modelfile.design import Design
from riskfold.modelfile.distributions import Distribution
from riskfold.modelfile.spline import Spline
from riskfold.outcomes import Score

#: A column with fewer distinct values gets only its slope.
_FEWEST_VALUES = 4
#: Most folds have the same ranges.
_rounded = lru_cache(maxsize=1024)(round_outward)


@dataclass(frozen=True)
class Boosted:
    block: Additive
    path: Iterations
    #: The mean held-out loss after 0, 1, 2, ... iterations; None if their number was fixed.
    inner_loss: Floats | None

    @property
    def iterations(self) -> int:
        return len(self.path.learner)

    @property
    def capped(self) -> bool:
        """Whether the held-out loss was still falling at the last iteration allowed."""
        return self.inner_loss is not None and 0 < self.iterations == len(self.inner_loss) - 1


@dataclass(frozen=True)
class _Run:
    design: Design
    knots: list[Knots]
    lengths: Floats
    start: Start
    path: Iterations

    def sum(self, parameter: int) -> Sum:
        unit = self.start.unit if parameter == 0 else 1.0
        offset = self.start.offsets[parameter] * unit + (math.log(self.start.unit) if parameter else 0.0)
        coefficients = self.path.coefficients[parameter] * unit
        lines, curves = coefficients[: len(self.lengths), 0] / self.lengths, coefficients[len(self.lengths) :]
        splines = tuple(
            Spline(column=knots.column, low=knots.low, high=knots.high, coefficients=curve)
            for knots, curve, used in zip(self.knots, curves, curves.any(axis=1), strict=True)
            if used
        )
        return Sum(intercept=offset + lines[0], slopes=lines[1:], splines=splines)


def fit_boosted(settings: BoostSettings, train: Cohort, inner: Resampling) -> Boosted:
    """Choose the number of iterations, unless it is fixed, and boost on all of `train`."""
    response = settings.response(train.outcome_as(Score))
    iterations, inner_loss = settings.iterations, None
    if iterations is None:
        inner_loss = _inner_loss(settings, response, train, inner)
        iterations = int(inner_loss.argmin())
    run = _run(settings, response, train, None, iterations)
    block = Additive(design=run.design, sums=(run.sum(0), run.sum(1)), response=response)
    return Boosted(block, run.path, inner_loss)


def _inner_loss(settings: BoostSettings, response: Distribution, train: Cohort, inner: Resampling) -> Floats:
    def score(fold: InnerFold) -> Losses:
        run = _run(settings, response, fold.train, fold.test, settings.max_iterations)
        return Losses(run.path.held_out_loss, len(fold.test))

    return mean_losses(train, inner, score, "the number of iterations")


def _run(
    settings: BoostSettings, response: Distribution, train: Cohort, test: Cohort | None, iterations: int
) -> _Run:
    design, z = learn_design(train)
    scores = train.outcome_as(Score).y
    if test is not None:
        z, scores = np.vstack([z, design.matrix(test.sources)]), np.append(scores, test.outcome_as(Score).y)
    # A likelihood is quickest where neighbours have the same score. The ceiling goes next to the floor.
    ends_first = np.where(scores == response.bounds[1], -np.inf, scores)
    order = np.lexsort([ends_first, np.arange(len(z)) >= len(train)])
    z, scores = z[order], scores[order]
    knots = place_knots(design, train.x) if settings.splines else []
    learners, start = make_learners(z, len(train), knots), settings.starter(scores, len(train), response)
    path = boost(start.family, learners, len(scores), start.offsets, iterations, settings.step)
    return _Run(design, knots, learners.lengths, start, path)


def place_knots(design: Design, x: Floats) -> list[Knots]:
    """A spline for each column of numbers that varies enough. Its range is rounded outward, for privacy."""
    spans, distinct = np.empty((x.shape[1], _FEWEST_VALUES)), np.zeros(x.shape[1], np.int64)
    _survey(np.ascontiguousarray(x), spans, distinct)
    knots, ranges, curved = [], spans.tolist(), (distinct == _FEWEST_VALUES).tolist()
    columns = zip(design.source, design.level, design.centre.tolist(), design.scale.tolist(), strict=True)
    crossed = design.products
    for column, (j, level, centre, scale) in enumerate(columns):
        if level < 0 and curved[j] and column not in crossed:
            low, high = _rounded(*ranges[j][:2])
            knots.append(Knots(column, (low - centre) / scale, (high - centre) / scale))
    return knots


@inner_kernel
def _survey(x: Floats, spans: Floats, distinct: Ints) -> None:
    """Count each column's distinct values, up to the width of `spans`, whose rows end as (least, most, ...)."""
    for j in range(x.shape[1]):
        least, most, count = np.inf, -np.inf, 0
        for i in range(len(x)):
            value = x[i, j]
            least, most = value if value < least else least, value if value > most else most
            if count < spans.shape[1]:
                new = value == value
                for k in range(count):
                    new &= value != spans[j, k]
                spans[j, count] = value
                count += new
        spans[j, 0], spans[j, 1], distinct[j] = least, most, count
