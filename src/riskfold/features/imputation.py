"""Standardising, and single imputation by chained ridge regressions.

Each incomplete column is regressed on the others among the patients who have it, and its gaps are filled
with the fitted means, round after round until they settle. All regressions come from one Gram matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.types import Bools, Floats, Ints
from riskfold.kernels.compiling import inner_kernel, inner_routine, kernel
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.lanes import add_scaled, sweep
from riskfold.kernels.memory import floats, ints, padded

#: A column is filled from at most this many others: those most correlated with it.
MAX_HELPERS = 50
MAX_ROUNDS = 25
#: The chain has settled when no filled value moves by more than this many standard deviations in a round.
TOLERANCE = 0.01
#: The rounds in which each ridge penalty takes a step towards its greatest marginal likelihood.
_TUNING_ROUNDS = 3


class Completion(NamedTuple):
    """`z` is `(x - centre) / scale` with its gaps filled. An unusable column has scale 0, and zeros in `z`."""

    z: Floats
    centre: Floats
    scale: Floats
    imputed: Ints
    #: (imputed, columns + 1): coefficients on the columns of `z`, then the intercept.
    regressions: Floats
    converged: bool


def complete(x: Floats, patients: int, regress: bool = True, overwrite: bool = False) -> Completion:
    """Learn from the first `patients` rows of `x`. Later rows are treated alike, and influence nothing."""
    z = np.ascontiguousarray(x) if overwrite else np.array(x, order="C")
    centre, scale, gaps = _moments(z, patients)
    imputed = np.flatnonzero(gaps * regress)
    if not len(imputed):
        _standardise(z, centre, scale)
        return Completion(z, centre, scale, imputed, np.zeros((0, x.shape[1] + 1)), True)
    imputed, missing = imputed[np.argsort(gaps[imputed], kind="stable")], np.isnan(z)
    _standardise(z, centre, scale)
    learned = np.column_stack([z[:patients], np.ones(patients)])
    regressions = np.zeros((len(imputed), x.shape[1] + 1))
    converged = _chain(z, missing, patients, imputed, learned.T @ learned, regressions)
    shift, spread, _ = _moments(z, patients)
    _standardise(z, shift, spread)
    regressions[:, -1] += regressions[:, :-1] @ shift - shift[imputed]
    regressions[:, :-1] *= spread
    regressions /= spread[imputed, None]
    return Completion(z, centre + scale * shift, scale * spread, imputed, regressions, converged)


def _moments(x: Floats, patients: int) -> tuple[Floats, Floats, Floats]:
    """Means, standard deviations (divisor n) and the number of gaps."""
    centre, scale, gaps = np.zeros((3, x.shape[1]))
    _add_moments(x[:patients], centre, scale, gaps)
    return centre, scale, gaps


@inner_kernel
def _add_moments(x: Floats, centre: Floats, scale: Floats, gaps: Floats) -> None:
    patients, p = x.shape
    for i in range(patients):
        for j in range(p):
            value = x[i, j]
            gaps[j] += 0.0 if value == value else 1.0
            centre[j] += value if value == value else 0.0
    for j in range(p):
        centre[j] /= patients - gaps[j] if gaps[j] < patients else 1.0
    for i in range(patients):
        for j in range(p):
            deviation = x[i, j] - centre[j]
            scale[j] += deviation * deviation if deviation == deviation else 0.0
    for j in range(p):
        known, scale[j] = patients - gaps[j], math.sqrt(scale[j] / (patients - gaps[j]))
        if (gaps[j] and known < SMALLEST_GROUP) or not scale[j] > 1e-10 * abs(centre[j]):
            scale[j] = gaps[j] = 0.0


def _standardise(x: Floats, centre: Floats, scale: Floats) -> None:
    """In place, with zero for a gap."""
    _rescale(x, centre, 1 / np.where(scale, scale, np.inf))


@inner_kernel
def _rescale(x: Floats, centre: Floats, factor: Floats) -> None:
    for i in range(len(x)):
        for j in range(len(centre)):
            deviation = x[i, j] - centre[j]
            x[i, j] = deviation * factor[j] if deviation == deviation else 0.0


@kernel
def _chain(z: Floats, missing: Bools, patients: int, imputed: Ints, gram: Floats, regressions: Floats) -> bool:
    """Fill `z` and `regressions`. `gram` is that of the first `patients` rows and a last column of ones."""
    rows, p = z.shape
    terms, counts, penalty = ints(len(imputed), MAX_HELPERS + 2), ints(len(imputed)), floats(len(imputed))
    system, scratch = padded(MAX_HELPERS + 3, MAX_HELPERS + 2), floats(p + 1)
    for c in range(len(imputed)):
        counts[c] = _choose_terms(terms[c], missing, patients, imputed[c], gram, scratch)
        penalty[c] = counts[c] - 1.0
    patient = system[MAX_HELPERS + 2]
    for number in range(MAX_ROUNDS):
        moved = 0.0
        for c in range(len(imputed)):
            j, size, term, regression = imputed[c], counts[c], terms[c], regressions[c]
            for a in range(size):
                for b in range(size):
                    system[a, b] = gram[np.uintp(term[a]), np.uintp(term[b])]
            for i in range(patients):
                if missing[i, j]:
                    patient[0] = 1.0
                    for a in range(1, size):
                        patient[a] = z[i, np.uintp(term[a])]
                    for a in range(size):
                        add_scaled(system[a], -patient[a], patient, size)
            better = _ridge(system, size, penalty[c])
            if number < _TUNING_ROUNDS:
                penalty[c] = better
            for a in range(size - 1):
                regression[term[a]] = system[a, size - 1]
            for i in range(rows):
                if missing[i, j]:
                    value = regression[p]
                    for k in range(p):
                        value += regression[k] * z[i, k]
                    change = value - z[i, j]
                    if i < patients:
                        moved = at_least(moved, abs(change))
                        for k in range(p):
                            gram[j, k] += change * z[i, k]
                        gram[j, j] += change * value
                        gram[j, p] += change
                    z[i, j] = value
            for k in range(p + 1):
                gram[k, j] = gram[j, k]
        if moved < TOLERANCE and number >= _TUNING_ROUNDS:
            return True
    return False


@inner_routine
def _choose_terms(terms: Ints, missing: Bools, patients: int, j: int, gram: Floats, merit: Floats) -> int:
    """List the column of ones, column j's helpers, then j itself; return how many that makes.

    A column that is mostly missing when j is cannot help. That keeps a category from being filled from its
    fellows, and an item from a total that needs it, which would only echo the starting values.
    """
    p = missing.shape[1]
    for k in range(p):
        merit[k] = 0.0
    for i in range(patients):
        if missing[i, j]:
            for k in range(p):
                merit[k] += missing[i, k]
    gaps = merit[j]
    for k in range(p):
        merit[k] = abs(gram[j, k]) if 2 * merit[k] <= gaps and gram[k, k] > 0 else -1.0
    terms[0], count = p, 1
    while count <= MAX_HELPERS:
        best, most = -1, -1.0
        for k in range(p):
            if merit[k] > most:
                best, most = k, merit[k]
        if best < 0:
            break
        terms[count], merit[best] = best, -1.0
        count += 1
    terms[count] = j
    return count + 1


@inner_routine
def _ridge(system: Floats, size: int, penalty: float) -> float:
    """Sweep the Gram matrix of (ones, helpers, target), which leaves the coefficients in its last column.

    Returns the next penalty by MacKay's (1992) update: the residual variance over that of the coefficients.
    """
    last, patients = size - 1, system[0, 0]
    for a in range(1, last):
        system[a, a] += penalty
    for a in range(last):
        sweep(system, a, size)
    used, squares = last - 1.0, 1e-12
    for a in range(1, last):
        used -= penalty * system[a, a]
        squares += system[a, last] * system[a, last]
    variance = (system[last, last] - penalty * squares) / at_least(patients - 1 - used, 1.0)
    return at_most(at_least(variance * used / squares, 1e-3 * patients), 1e3 * patients)
