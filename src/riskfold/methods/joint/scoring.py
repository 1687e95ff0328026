"""Roughly the expected information of a joint model: the curvature from which the search for its mode starts.

The hazards' coefficients and the effects' mean get that of the penalised Poisson model at the patients' modes,
less what the effects absorb. The variances get that of a mixed model. It is always positive definite.
"""

import numpy as np

from riskfold.core.types import Floats
from riskfold.kernels.vectors import WIDTH
from riskfold.methods.joint.likelihood import Data, Rule
from riskfold.methods.joint.posterior import Posterior, triangle
from riskfold.methods.joint.priors import SD_SHAPE, correlation_power

#: Patients are taken so many blocks at a time, to stay in the processor's cache.
_BLOCKS = 32


def scoring_matrix(posterior: Posterior, theta: Floats) -> Floats:
    """With the priors, but for the splines' roughness."""
    at, effects = posterior.places, posterior.effects
    first, nodes = at.noise[0], posterior.workspace.causes * len(posterior.workspace.shares)
    information, products = np.diag(posterior.weights), np.zeros((effects**2, effects**2))
    information[at.noise, at.noise] = 2 * posterior.counts + SD_SHAPE
    spread = posterior.spread(theta[None])
    _, (weight,), (shrinks,), (root,), _, (precision,) = spread
    modes_only = Rule(np.zeros((0, 0)), np.zeros(0), np.zeros((0, nodes)))
    for start in range(0, len(posterior.data.present), _BLOCKS):
        data = Data(*(part[start : start + _BLOCKS] for part in posterior.data))
        kept = np.empty((nodes + effects, effects + 1, len(data.present), WIDTH))
        posterior.expectations(theta[None], spread, modes_only, data, kept)
        present = data.present.ravel() > 0
        kept = kept.reshape(*kept.shape[:2], -1) * present
        axes = kept[nodes:, :-1]
        pulls = (precision @ axes.reshape(effects, -1)).reshape(axes.shape)
        information[:first, :first] += _of_coefficients(posterior, data, kept, precision, pulls, present)
        information[at.noise, at.noise] -= _absorbed(axes, _lanes_last(data.products)[:, :-1], weight)
        weights = (precision[:, :, None] * present - np.einsum("ain,bin->abn", pulls, pulls)).reshape(
            effects**2, -1
        )
        products += weights @ weights.T
    shrinking = root * (shrinks**2 / root.diagonal())[:, None]
    information[at.root[0] :, at.root[0] :] = _of_root(products, root, shrinking)
    rows, columns = triangle(effects)
    of_correlations = correlation_power(len(at.noise), effects) * shrinks[rows] ** 2
    information[at.root, at.root] += np.where(rows == columns, SD_SHAPE, of_correlations)
    return information


def _lanes_last(packed: Floats) -> Floats:
    moved = packed.transpose(*range(1, packed.ndim - 1), 0, -1)
    return moved.reshape(*packed.shape[1:-1], -1)


def _of_coefficients(
    posterior: Posterior, data: Data, kept: Floats, precision: Floats, pulls: Floats, present: np.ndarray
) -> Floats:
    at, space, lanes = posterior.places, posterior.workspace, kept.shape[2]
    times, z, first = len(space.shares), _lanes_last(data.z) * present, at.means[0]
    splines, width = at.spline.shape[1], first // space.causes
    x = np.empty((width, times, lanes))
    x[:splines] = _lanes_last(data.basis).transpose(1, 0, 2)
    x[splines : splines + len(posterior.columns)] = z[np.searchsorted(posterior.used, posterior.columns), None]
    modes = kept[-posterior.effects :, -1].reshape(-1, posterior.terms, lanes)
    x[splines + len(posterior.columns) :] = np.einsum("ljan,kan->kljn", _lanes_last(data.links), modes).reshape(
        -1, times, lanes
    )

    information, absorbed = np.zeros((at.noise[0],) * 2), np.empty((at.noise[0], posterior.effects, lanes))
    for cause in range(space.causes):
        own, nodes = slice(cause * width, (cause + 1) * width), kept[cause * times : (cause + 1) * times]
        weighted = x * (nodes[:, -1] * (space.shares > 0)[:, None])
        information[own, own] = weighted.reshape(width, -1) @ x.reshape(width, -1).T
        np.einsum("mjn,jin->min", weighted, nodes[:, :-1], out=absorbed[own])
    terms, target = z[np.searchsorted(posterior.used, posterior.sources)], posterior.target
    information[first:, first:] = precision[target[:, None], target] * (terms @ terms.T)
    absorbed[first:] = -terms[:, None] * pulls[target]
    flat = absorbed.reshape(len(absorbed), -1)
    return information - flat @ flat.T


def _absorbed(axes: Floats, products: Floats, weight: Floats) -> Floats:
    """What the effects take from the information about each log residual SD."""
    by_marker = axes.reshape(len(weight), -1, *axes.shape[1:])
    covariance = np.einsum("kain,kbin->kabn", by_marker, by_marker)
    hat = np.einsum("kabn,kbcn->kacn", covariance, products.reshape(covariance.shape))
    return 4 * np.einsum("kaan->k", hat) * weight - 2 * np.einsum("kabn,kban->k", hat, hat) * weight**2


def _of_root(products: Floats, root: Floats, shrinking: Floats) -> Floats:
    """For the triangle's entries: half the sum of trace(W dD W dD), from the sum of W[a, b] W[c, d].

    An entry off the diagonal adds to its place in the root, and is `shrinking` the whole row there.
    """
    effects = len(root)
    rows, columns = triangle(effects)
    entries, off = np.arange(len(rows)), rows != columns
    of_row = root[rows] * np.where(off, -shrinking[rows, columns], 1)[:, None]
    of_row[entries, columns] += off * root[rows, rows]
    moves = np.zeros((len(rows), effects, effects))
    moves[entries, rows] = of_row @ root.T
    flat = (moves + moves.transpose(0, 2, 1)).reshape(len(rows), -1)
    paired = products.reshape((effects,) * 4).transpose(0, 2, 1, 3).reshape(products.shape)
    return flat @ paired @ flat.T / 2
