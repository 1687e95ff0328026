"""Each marker by itself: whether it can be modelled, and the rough mixed model that a fit starts from."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv

from riskfold.core.errors import FitError
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.text import listed
from riskfold.core.types import Floats, Ints
from riskfold.kernels import vectors
from riskfold.kernels.compiling import inner_kernel
from riskfold.kernels.formulas import above
from riskfold.kernels.latent import visit_products
from riskfold.kernels.vectors import WIDTH, aligned_zeros

#: As shares of a marker's SD: the least noise, and the least that it must differ from a sum of the others.
_LEAST_NOISE, _LEAST_DIFFERENCE = 2e-3, 2e-2
#: Visits with all the markers in question, beyond one for each, from which they can be told to be copies.
_FEWEST_SHARED = 20
_EM_STEPS = 12


class Marker(NamedTuple):
    """A marker's scaling, and on that scale its packed products and its mixed model."""

    centre: float
    scale: float
    visits: int
    products: Floats
    mean: Floats
    covariance: Floats
    noise: float


def measure(name: str, values: Floats, patient: Ints, basis: Floats, lanes: int) -> Marker:
    """From its `values` at visits that are sorted by `patient`, and the trajectory's `basis` at each."""
    known = np.isfinite(values)
    if not known.all():
        values, patient, basis = values[known], patient[known], basis[known]
    if not len(values) or np.ptp(values) == 0:
        raise FitError(f"The marker `{name}` has no values, or never varies.")
    if np.count_nonzero(np.diff(patient)) + 1 < SMALLEST_GROUP:
        raise FitError(
            f"Fewer than {SMALLEST_GROUP} patients have a value of the marker `{name}`. Leave it out."
        )
    later = (patient[1:] == patient[:-1]) & (basis[1:, 1] != basis[:-1, 1])
    instead = "Make it one of the `predictors` instead."
    if not later.any():
        raise FitError(f"No patient has two values of the marker `{name}`, at different times. {instead}")
    if not np.diff(values)[later].any():
        raise FitError(f"The marker `{name}` is constant for every patient. {instead}")
    centre, scale = float(values.mean()), float(values.std())
    products = visit_products(basis, ((values - centre) / scale)[:, None], patient, 0, (lanes, 1))[:, 0]
    if _fits_exactly(products, len(values)):
        raise FitError(
            f"The marker `{name}` is on an exact line for every patient. Give the values as they were measured."
        )
    return Marker(centre, scale, len(values), products, *_mixed_model(products, len(values)))


def _fits_exactly(products: Floats, count: int) -> bool:
    """Whether the patients' own least-squares trajectories leave no residual, although they could."""
    terms = products.shape[1]
    room = aligned_zeros(2, terms, terms + 1, WIDTH)
    fitted, explained, _ = _solve(products, 1e-9 * np.eye(terms, terms + 1), 1.0, room)
    freedom = count - fitted
    return bool(freedom > 0.5 and count - explained < freedom * _LEAST_NOISE**2)


def _mixed_model(products: Floats, count: int) -> tuple[Floats, Floats, float]:
    """The effects' mean and covariance, and the residual SD, after a few steps of EM."""
    terms, patients = products.shape[1], np.count_nonzero(products[:, 0, 0])
    room, sides = aligned_zeros(2, terms, terms + 1, WIDTH), np.eye(terms, terms + 1)
    mean, covariance, variance = np.zeros(terms), np.eye(terms), 0.25
    for _ in range(_EM_STEPS):
        sides[:, -1], room[1] = mean, 0.0
        prior = np.multiply(variance, dgesv(covariance, sides)[2], order="C")
        fitted, explained, square = _solve(products, prior, variance, room)
        moments = room[1].sum(axis=2) / patients
        mean = moments[:, -1]
        covariance = moments[:, :-1] - mean[:, None] * mean
        variance = max((count - 2 * explained + square + variance * fitted) / count, 1e-6)
    return mean, covariance, variance**0.5


@inner_kernel
def _solve(packed: Floats, prior: Floats, variance: float, room: Floats) -> tuple[float, float, float]:
    """A patient with the products [A, b] has the effects c = inv(A + P) (b + p), where [P, p] is the `prior`.

    Adds each [c c' + variance inv(A + P), c] to `room[1]`. Returns the sums of trace(inv(A + P) A), c . b and
    c' A c.
    """
    terms, products = len(prior), vectors.batches(packed)
    system, moments = vectors.batches(room)[0], vectors.batches(room)[1]
    fitted, explained, square = 0.0, 0.0, 0.0
    for block in range(len(products)):
        own = products[block]
        measured = above(own[0, 0], 0.0)
        for a in range(terms):
            for b in range(terms + 1):
                system[a, b] = own[a, b] + prior[a, b]
        # Gauss-Jordan elimination leaves the inverse, and c.
        for k in range(terms):
            factor, system[k, k] = 1 / system[k, k], 1.0
            for b in range(terms + 1):
                system[k, b] *= factor
            for a in range(terms):
                if a != k:
                    factor, system[a, k] = system[a, k], 0.0
                    for b in range(terms + 1):
                        system[a, b] -= factor * system[k, b]
        for a in range(terms):
            effect = system[a, terms] * measured
            moments[a, terms] += effect
            explained += effect * own[a, terms]
            for b in range(terms):
                moments[a, b] += effect * system[b, terms] + measured * variance * system[a, b]
                fitted += system[a, b] * own[a, b]
                square += effect * system[b, terms] * own[a, b]
    return vectors.total(fitted), vectors.total(explained), vectors.total(square)


def refuse_copies(names: list[str], values: Floats) -> None:
    """Refuse markers of which one is another in other units, or a sum of others, as a total is of its parts."""
    known, everything = np.isfinite(values), tuple(range(len(names)))
    fewer = combinations(everything, len(names) - 1) if len(names) > 3 else ()
    for chosen in dict.fromkeys([*combinations(everything, 2), everything, *fewer]):
        shared = values[known[:, chosen].all(axis=1)][:, chosen]
        if len(shared) < _FEWEST_SHARED + len(chosen) or not np.ptp(shared, axis=0).all():
            continue
        sizes, directions = np.linalg.eigh(np.corrcoef(shared.T))
        if sizes[0] < _LEAST_DIFFERENCE**2:
            copies = [
                f"`{names[k]}`" for k, part in zip(chosen, directions[:, 0], strict=True) if abs(part) > 0.02
            ]
            what = "are copies of each other" if len(copies) == 2 else "add up to each other"
            raise FitError(f"The markers {listed(copies)} {what}. Leave one of them out.")
