"""The rising curves that make numbers normal, given the other predictors. They are drawn like any parameter.

The known values alone would give the wrong shape wherever high or low values are the ones that go missing, and
a curve that stayed fixed would hide the doubt about it. So each round draws it from the completed values.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from riskfold.core.types import Floats
from riskfold.features.chained.variables import PIECES, Number

#: Each piece's slope has a gamma prior about that of the number's own scale, worth so many patients.
_PRIOR_PATIENTS = 4.0
#: The prior standard deviation of a fan, and the most that it may add to a log standard deviation.
_FAN_SD, WIDEST = 0.3, 1.0
_MAX_STEPS = 20
#: [piece of a value, other piece]: the knot at which the value leaves off in the other piece.
_ENDS = np.clip(np.arange(PIECES) - (np.arange(PIECES)[:, None] < np.arange(PIECES)), 0, PIECES - 2)


class Transformations:
    """For each number, a broken line from its own scale to its working column, and how its spread fans out."""

    def __init__(self, numbers: Sequence[Number], weight: Floats) -> None:
        self._weight = weight
        #: (numbers, knots): the line's height at each knot; and (numbers, pieces): its slopes.
        self._heights = np.array([number.knots for number in numbers]).reshape(-1, PIECES - 1)
        self._slopes = np.ones((len(numbers), PIECES))
        #: Where an equation expects m, its standard deviation is multiplied by exp(fan * m + offset).
        self._fan, self._offset = np.zeros((2, len(numbers), 1))
        self._heaps = [(v, end) for v, number in enumerate(numbers) for end in (0, -1) if number.heaped[end]]

    def table(self) -> Floats:
        """A row for each number: its fan, offset, heights and slopes. The line is flat beyond a heap."""
        slopes = self._slopes.copy()
        for place in self._heaps:
            slopes[place] = 1e-9
        return np.hstack([self._fan, self._offset, self._heights, slopes])

    def draw(self, values: Floats, means: Floats, spread: Floats, rng: np.random.Generator) -> Floats:
        """From the (numbers, patients) working `values`, and the means and standard deviations of their
        equations. Returns the values under the new lines, which are standardised."""
        spreads = spread[:, None] * self._widening(means)
        for v, end in self._heaps:
            _redraw_beyond(values[v], self._heights[v, end], 2 * end + 1, means[v], spreads[v], rng)
        self._draw_fans(((values - means) / spreads) ** 2, means, rng)
        return self._draw_lines(
            values, means, self._weight / (spread[:, None] * self._widening(means)) ** 2, rng
        )

    def _widening(self, means: Floats) -> Floats:
        return np.exp(np.clip(self._fan * means + self._offset, -WIDEST, WIDEST))

    def _draw_fans(self, squares: Floats, means: Floats, rng: np.random.Generator) -> None:
        """One step of Fisher's scoring, from the squared standard residuals. The mean variance stays 1."""
        share = self._weight / self._weight.sum()
        variance = (means * means @ share)[:, None]
        excess = squares / (squares @ share)[:, None] - 1
        score = (means * excess @ self._weight)[:, None] - self._fan / _FAN_SD**2
        information = 2 * self._weight.sum() * variance + _FAN_SD**-2
        self._fan += np.clip(score / information, -_FAN_SD, _FAN_SD)
        self._fan += rng.standard_normal(score.shape) / np.sqrt(information)
        self._offset = -(self._fan**2) * variance

    def _draw_lines(self, values: Floats, means: Floats, precision: Floats, rng: np.random.Generator) -> Floats:
        """A value is the sum of its stretches in all the pieces, and each stretch gets a new factor."""
        piece = (values > self._heights.T[:, :, None]).sum(axis=0, dtype=np.int8)
        place = piece + PIECES * np.arange(len(values))[:, None]

        def by_piece(terms: Floats) -> Floats:
            return (
                np.bincount(place.ravel(), terms.ravel(), self._slopes.size)
                .reshape(-1, PIECES)
                .astype(np.float64)
            )

        weighted, own = values * precision, np.eye(PIECES, dtype=np.float64)
        totals, sums = by_piece(precision), by_piece(weighted)
        ends = self._heights[:, _ENDS] * (1 - own)
        ends -= ((_times(totals, ends) + sums) / totals.sum(axis=1, keepdims=True))[:, None]
        crossed = sums[:, :, None] * ends
        gram = ends.transpose(0, 2, 1) @ (totals[:, :, None] * ends) + crossed + crossed.transpose(0, 2, 1)
        gram += by_piece(weighted * values)[:, None] * own
        pull = _times(by_piece(means * precision), ends) + by_piece(means * weighted)
        counts = by_piece(np.broadcast_to(self._weight, values.shape))
        factors = _draw_factors(gram, pull - _PRIOR_PATIENTS * self._slopes, counts + _PRIOR_PATIENTS, rng)
        levels = _times(factors, ends.transpose(0, 2, 1))
        values = levels.take(place) + factors.take(place) * values
        share = self._weight / self._weight.sum()
        values -= (centre := (values @ share)[:, None])
        scale = np.sqrt(values * values @ share)[:, None]
        self._heights = (levels[:, 1:] + factors[:, 1:] * self._heights - centre) / scale
        self._slopes *= factors / scale
        return values / scale


def _redraw_beyond(
    values: Floats, edge: float, side: int, means: Floats, spreads: Floats, rng: np.random.Generator
) -> None:
    """A value on a floor (`side` 1) or a ceiling (-1) is known only to lie beyond its `edge`."""
    rows = (side * values < side * edge).nonzero()[0]
    mean, spread = means[rows], side * spreads[rows]
    values[rows] = mean + spread * ndtri_exp(
        log_ndtr((edge - mean) / spread) - rng.standard_exponential(len(rows))
    )


def _times(rows: Floats, matrices: Floats) -> Floats:
    return (rows[:, None] @ matrices)[:, 0]


def _draw_factors(gram: Floats, pull: Floats, counts: Floats, rng: np.random.Generator) -> Floats:
    """Each row f has the log posterior f @ pull - f @ gram @ f / 2 + counts @ log(f), whose last term is from
    the Jacobian. That is concave, and nearly normal in log(f)."""
    factors, own = np.ones_like(pull), np.eye(PIECES, dtype=np.float64)
    for _ in range(_MAX_STEPS):
        information = gram * factors[:, None] * factors[:, :, None] + counts[:, None] * own
        score = (pull - _times(factors, gram)) * factors + counts
        covariance = np.linalg.inv(information).astype(np.float64, copy=False)
        step = _times(score, covariance)
        factors *= np.clip(1 + step, 0.5, 2)
        if np.abs(step).max() < 0.25:
            break
    root = np.linalg.cholesky(information).astype(np.float64, copy=False)
    noise = _times(rng.standard_normal(pull.shape), root.transpose(0, 2, 1))
    return factors * np.exp(_times(noise, covariance))
