"""One candidate model's posterior density.

Its parameters come in this order. For each cause: the baseline's spline, the predictors' slopes, and each
marker's associations. Then the terms of the effects' mean; each marker's log residual SD; and a lower triangle,
by rows, for the effects' covariance. Its diagonal holds their log SDs. With 1 there instead, and scaled to
length 1, its rows are those of the correlations' Cholesky factor.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.latent import Normal, Work
from riskfold.kernels.quadrature import hermite
from riskfold.kernels.vectors import WIDTH, aligned_zeros, pack
from riskfold.methods.joint import priors
from riskfold.methods.joint.density import Spread, Terms, log_density, spread_of
from riskfold.methods.joint.likelihood import Data, Rule, add_expectations
from riskfold.methods.joint.tables import SPLINE_TERMS, baseline_table
from riskfold.methods.joint.workspace import Workspace
from riskfold.modelfile.dynamic import Dynamic

#: Quadrature nodes on each axis of a grid, for one cause and for two, from the roughest rule to the finest.
_NODES = (
    ((3,), (5, 3), (9, 5, 3), (15, 7, 3), (25, 11, 5)),
    ((3, 3), (5, 5, 3), (7, 7, 3, 3), (11, 11, 5, 3)),
)
_NOTHING_KEPT, _LANES = np.zeros((0, 0, 0, WIDTH)), np.ones(WIDTH)


class Candidate(NamedTuple):
    #: Indices among the schema's markers.
    markers: tuple[int, ...]
    trajectory: str
    links: tuple[str, ...]
    #: Indices among the schema's predictors: in the hazard, in the markers' levels, and in their courses.
    hazard: tuple[int, ...] = ()
    level: tuple[int, ...] = ()
    course: tuple[int, ...] = ()

    def without(self, predictor: int) -> "Candidate":
        parts = (tuple(j for j in part if j != predictor) for part in (self.hazard, self.level, self.course))
        return Candidate(self.markers, self.trajectory, self.links, *parts)


class Places(NamedTuple):
    """Where each kind of parameter stands among them all."""

    #: (causes, terms), (causes, columns) and (causes, markers, links).
    spline: Ints
    slopes: Ints
    associations: Ints
    means: Ints
    noise: Ints
    root: Ints
    #: The effects' log SDs, among those of the root.
    diagonal: Ints


@cache
def _places(causes: int, columns: int, markers: int, links: int, means: int, effects: int) -> Places:
    width = SPLINE_TERMS + columns + markers * links
    spline, slopes, associations = np.split(
        np.arange(causes * width).reshape(causes, width), [SPLINE_TERMS, SPLINE_TERMS + columns], axis=1
    )
    rows, across = triangle(effects)
    rest = np.split(causes * width + np.arange(means + markers + len(rows)), [means, means + markers])
    associations = associations.reshape(causes, markers, links)
    return Places(spline.copy(), slopes, associations, rest[0], rest[1], rest[2], rest[2][rows == across])


@cache
def triangle(size: int) -> tuple[Ints, Ints]:
    return np.tril_indices(size)


@cache
def _rules(causes: int, effects: int, times: int) -> list[Rule]:
    """The axes follow each cause's expected events; then how early or late they fall; then how spread out."""
    powers = np.linspace(-1, 1, times) ** np.arange(3)[:, None]
    directions = np.array([np.kron(cause, power) for power in powers for cause in np.eye(causes)])
    counts = (nodes[:effects] for nodes in _NODES[causes - 1])
    return [Rule(*hermite(nodes), directions[: min(len(nodes), effects - 1)].copy()) for nodes in counts]


class Posterior:
    def __init__(self, space: Workspace, candidate: Candidate) -> None:
        self.workspace, self.candidate = space, candidate
        self.markers = markers = space.markers(candidate.markers, candidate.trajectory)
        links = [space.link(candidate.trajectory, name) for name in candidate.links]
        #: Each marker's effects.
        self.terms = terms = len(markers[0].mean)
        self.effects = effects = len(markers) * terms
        #: The design's columns in the hazard.
        self.columns = space.columns(candidate.hazard)
        intercept = space.z.shape[1] - 1
        own = [(a, intercept) for a in range(terms)]
        own += [(0, c) for c in space.columns(candidate.level + candidate.course)]
        own += [(a, c) for c in space.columns(candidate.course) for a in range(1, terms)]
        #: For each term of the mean: the effect that it adds to, and its column, the intercept being the last.
        self.target, self.sources = np.array([(k + a, c) for k in range(0, effects, terms) for a, c in own]).T
        self.places = at = _places(
            space.causes, len(self.columns), len(markers), len(links), len(self.target), effects
        )
        self.size = size = int(at.root[-1]) + 1
        #: The columns in `data.z`.
        self.used = np.array(sorted({*self.columns, *self.sources.tolist()}))
        self.data = Data(
            *space.shared,
            _joined([link.values[:, None] for link in links]),
            pack(space.z[:, self.used]),
            _joined([marker.products for marker in markers]),
        )
        self.rules = _rules(space.causes, effects, len(space.shares))

        #: (markers, links): of the standardised markers' links, over patients and their time at risk.
        self.link_sds = np.array([[link.sd(marker) for link in links] for marker in markers])
        #: The precisions of the normal priors. An association's is that of a slope on its link, standardised.
        self.weights = np.zeros(size)
        self.weights[: at.noise[0]] = priors.VAGUE_SD**-2
        self.weights[at.slopes] = priors.EFFECT_SD**-2
        self.weights[at.associations] = (self.link_sds / priors.EFFECT_SD) ** 2
        self.counts = np.array([marker.visits for marker in markers], dtype=np.float64)
        sds = np.concatenate([[m.noise for m in markers], *(np.diag(m.covariance) ** 0.5 for m in markers)])
        # The normal densities' divisors join the priors' terms of the same form.
        patients, tilt = space.shared[0].sum(), np.zeros(size)
        tilt[at.noise], tilt[at.diagonal] = priors.SD_SHAPE - self.counts, priors.SD_SHAPE - patients
        power, (gathered, scatter) = priors.correlation_power(len(markers), effects) - patients, self._lay_out()
        self._terms = Terms(
            gathered, self.weights, tilt, priors.SD_SHAPE / sds, self.counts, float(power), at.spline, scatter
        )

    def _lay_out(self) -> tuple[Ints, int]:
        """Set where the kernel's arrays find their parameters. Return where its sums hold their gradients, and
        the effects' scatter."""
        at, effects, causes = self.places, self.effects, self.workspace.causes
        rows = causes * len(self.workspace.shares) + effects + 1
        self._work, self._moments = (
            Work.of(effects, rows - effects - 1, rows),
            aligned_zeros(rows, effects + 1, WIDTH),
        )
        self._linear = np.full((effects + causes, len(self.used)), self.size)
        self._linear[self.target, np.searchsorted(self.used, self.sources)] = at.means
        self._linear[effects:, np.searchsorted(self.used, self.columns)] = at.slopes
        self._offsets = np.zeros(self._linear.shape)
        self._offsets[effects:, -1] = self.workspace.log_rates
        root = np.full((effects, effects), self.size)
        root[triangle(effects)] = at.root
        hazard = np.concatenate([at.spline, at.associations.reshape(causes, -1)], axis=1).ravel()
        in_sums = np.concatenate([hazard, at.noise, root.ravel(), self._linear.ravel(), [self.size]])
        self._width = len(in_sums)
        return np.argsort(in_sums)[: self.size], len(hazard) + len(at.noise)

    def start(self) -> Floats:
        theta, root, at = np.zeros(self.size), np.zeros((self.effects, self.effects)), self.places
        for k, marker in enumerate(self.markers):
            own = slice(k * self.terms, (k + 1) * self.terms)
            root[own, own] = np.linalg.cholesky(marker.covariance)
            theta[at.means.reshape(len(self.markers), -1)[k, : self.terms]] = marker.mean
            theta[at.noise[k]] = np.log(marker.noise)
        theta[at.root] = (root / root.diagonal()[:, None])[triangle(self.effects)]
        theta[at.diagonal] = np.log((root * root).sum(axis=1)) / 2
        return theta

    def spread(self, draws: Floats) -> Spread:
        return Spread(*spread_of(np.ascontiguousarray(draws), len(self.markers), self.effects))

    def expectations(
        self, draws: Floats, spread: Spread, rule: Rule, data: Data, kept: Floats = _NOTHING_KEPT
    ) -> Floats:
        """The kernel's sums."""
        values, sums = np.zeros((len(draws), self.size + 1)), np.zeros((len(draws), self._width, WIDTH))
        values[:, :-1] = draws
        normal = Normal(values.take(self._linear, axis=1) + self._offsets, spread.weight, spread.precision)
        spline, associations = values.take(self.places.spline, 1), values.take(self.places.associations, 1)
        add_expectations(data, rule, spline, associations, normal, self._work, self._moments, sums, kept)
        return sums @ _LANES

    def at(self, draws: Floats, rule: Rule, freedom: Floats) -> tuple[Floats, Floats]:
        """The log density and its gradient at (draws, parameters). `add_spline_prior` explains `freedom`."""
        draws, spread = np.ascontiguousarray(draws), self.spread(draws)
        return log_density(
            self._terms, draws, spread, self.expectations(draws, spread, rule, self.data), freedom
        )

    def block(self, draws: Floats) -> Dynamic:
        """The model whose risks are averaged over these (draws, parameters)."""
        space, at, count = self.workspace, self.places, len(draws)
        tables = space.tables(self.candidate.trajectory)
        slopes = np.zeros((count, space.causes, len(space.design.source)))
        slopes[:, :, self.columns] = draws[:, at.slopes]
        means = np.zeros((count, self.effects, slopes.shape[2] + 1))
        means[:, self.target, self.sources] = draws[:, at.means]
        return Dynamic(
            design=space.design,
            markers=self.candidate.markers,
            centres=np.array([marker.centre for marker in self.markers]),
            scales=np.array([marker.scale for marker in self.markers]),
            step=space.clock.step,
            start=space.start,
            end=round(space.start + space.clock.end, 10),
            trajectory=tables["value"],
            links=np.array([tables[name] for name in self.candidate.links]),
            baseline=baseline_table(space.clock.rows),
            hazard=draws[:, at.spline] + space.log_rates[:, None],
            slopes=slopes,
            associations=draws[:, at.associations],
            means=means,
            precision=self.spread(draws).precision,
            noise=np.exp(draws[:, at.noise]),
        )


def _joined(parts: list[Floats]) -> Floats:
    """Packed arrays, end to end along their second axis."""
    if len(parts) == 1:
        return parts[0]
    blocks, length, *rest = parts[0].shape
    return np.concatenate(parts, axis=1, out=aligned_zeros(blocks, length * len(parts), *rest))
