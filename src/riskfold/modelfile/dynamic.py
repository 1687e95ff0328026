"""The dynamic block: a risk that follows one or several markers from visit to visit."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from riskfold.core.cohort import Cohort
from riskfold.core.prediction import Prediction
from riskfold.core.schema import Schema
from riskfold.core.types import Bools, Floats, StoredArray
from riskfold.metrics.proportions import Z95
from riskfold.modelfile.design import Design
from riskfold.modelfile.following import FollowsMarkers
from riskfold.modelfile.shares import as_shares, variances

#: The most markers, effects of one marker, and effects of them all.
MAX_MARKERS, MAX_TERMS, MAX_EFFECTS = 8, 5, 24
#: Patients are taken in groups whose work holds about so many numbers.
_AT_ONCE = 1_000_000


class Dynamic(FollowsMarkers):
    """Tables of time, and draws of the coefficients that weigh them.

    Row g of a table holds its value at time `start` + g * `step`; see `read_table`. For one draw, a patient
    with the design's row z has latent effects c, of which c[k] are marker k's; standardised measurements
    y[k] = (marker - centres[k]) / scales[k]; and a hazard for the event, and another for any competing event:

        c ~ Normal(means @ [z..., 1], inverse of precision)
        y[k](t) ~ Normal(trajectory(t) . c[k], noise[k] ** 2)
        log hazard(t) = baseline(t) . hazard + z . slopes + sum of associations[k, l] links[l](t) . c[k]

    The draw's risk is the expected cumulative incidence within the window, where c is conditioned on the
    measurements up to and including the landmark, and on having had no event by then. With no measurement,
    only the latter counts. `dynamic_risks` spells out the quadrature.
    """

    kind: Literal["dynamic"] = "dynamic"
    design: Design
    #: Indices among the schema's markers.
    markers: tuple[int, ...] = Field(min_length=1, max_length=MAX_MARKERS)
    centres: StoredArray
    scales: StoredArray
    step: float = Field(gt=0)
    #: The first entry and the longest follow-up, rounded outward. A window beyond them has no answer.
    start: float = Field(default=0.0, ge=0)
    end: float = Field(gt=0)
    #: Tables: (times, a marker's effects), (links, times, a marker's effects) and (times, terms).
    trajectory: StoredArray
    links: StoredArray
    baseline: StoredArray
    #: One row per draw: (causes, terms), (causes, columns) and (causes, markers, links).
    hazard: StoredArray
    slopes: StoredArray
    associations: StoredArray
    #: One row per draw: (effects, columns + 1), (effects, effects) and (markers).
    means: StoredArray
    precision: StoredArray
    noise: StoredArray

    def check(self, schema: Schema) -> None:
        self.design.check(schema)
        if (self.trajectory.ndim, self.links.ndim, self.baseline.ndim, self.hazard.ndim) != (2, 3, 2, 3):
            raise ValueError("the tables have the wrong dimensions")
        (times, terms), (draws, causes, _) = self.trajectory.shape, self.hazard.shape
        markers, columns, effects = len(self.markers), len(self.design.source), len(self.markers) * terms
        if not (
            len(set(self.markers) & set(range(len(schema.markers)))) == markers
            and self.centres.shape == self.scales.shape == (markers,)
            and times == len(self.baseline) > 1
            and 0 < terms <= MAX_TERMS
            and effects <= MAX_EFFECTS
            and draws > 0
            and causes in (1, 2)
            and self.links.shape[1:] == (times, terms)
            and self.hazard.shape[2] == self.baseline.shape[1]
            and self.slopes.shape == (draws, causes, columns)
            and self.associations.shape == (draws, causes, markers, len(self.links))
            and self.means.shape == (draws, effects, columns + 1)
            and self.precision.shape == (draws, effects, effects)
            and self.noise.shape == (draws, markers)
            and (self.noise > 0).all()
            and (self.scales > 0).all()
            and (np.linalg.eigvalsh(self.precision) > 0).all()
        ):
            raise ValueError("the tables and the draws do not fit together")

    @property
    def causes(self) -> int:
        """Two with competing events."""
        return int(self.hazard.shape[1])

    def used(self) -> set[int]:
        columns = self.slopes.any(axis=(0, 1)) | self.means[:, :, :-1].any(axis=(0, 1))
        return self.design.predictors_in(np.flatnonzero(columns).tolist())

    def shares(self, schema: Schema) -> Floats:
        """How much of the event's log hazard, a quarter of the way through follow-up, each of the schema's
        sources carries; and then each marker, by the spread of its latent effects."""
        loading = self.associations[:, 0].mean(axis=0) @ self.links[:, self.links.shape[1] // 4]
        slopes = self.slopes[:, 0].mean(axis=0) + loading.ravel() @ self.means[:, :, :-1].mean(axis=0)
        covariance = np.linalg.inv(self.precision.mean(axis=0)).reshape(*loading.shape, *loading.shape)
        of_markers = np.einsum("ka,kakb,kb->k", loading, covariance, loading)
        return as_shares(np.append(variances(self.design, len(schema.sources), slopes), of_markers))

    def gaps(self, cohort: Cohort) -> Bools:
        return self.design.gaps(cohort.sources)

    def answers(self, windows: Floats) -> Bools:
        """Which of the (landmark, horizon) rows lie within follow-up."""
        return (windows >= (self.start, 0)).all(axis=1) & (windows.sum(axis=1) <= self.end * (1 + 1e-9))

    def evaluate(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        """The mean of the draws' risks and, if there are several draws, its 95% credible band.

        The band is for the share of patients with this history who will have the event: it shows how well
        the model's coefficients are known. It is the mean of log(-log(1 - risk)) over draws, plus and minus
        1.96 of its standard deviations (dividing by the number of draws), turned back into a risk and
        widened, if need be, to hold the estimate. Risks enter the logarithms held within 1e-12 of 0 and 1.
        """
        assert windows is not None
        answered, banded = np.flatnonzero(self.answers(windows)), len(self.noise) > 1
        order = answered[np.argsort(windows[answered, 0], kind="stable")]
        found = np.full((self.causes + 2 * banded, len(windows), len(cohort)), np.nan)
        for rows, risks, _ in self._by_draw(cohort, windows[order]) if len(order) else ():
            found[: self.causes, order, rows] = risks.mean(axis=2)
            if banded:
                links = np.log(-np.log1p(-risks[0].clip(1e-12, 1 - 1e-12)))
                limits = links.mean(axis=1) + Z95 * links.std(axis=1) * np.array([-1, 1])[:, None, None]
                found[-2:, order, rows] = -np.expm1(-np.exp(limits))
        risk, competing = found[0].T.copy(), found[1].T.copy() if self.causes > 1 else None
        if not banded:
            return Prediction(risk, competing=competing)
        return Prediction(
            risk, np.minimum(found[-2].T, risk), np.maximum(found[-1].T, risk), competing=competing
        )

    def course(self, cohort: Cohort, landmark: float, times: Floats) -> list[Prediction]:
        """Each marker's expected value at `times`, (patients, times), given what is known at the landmark.

        In each draw c is taken as normal, with the mode and curvature of its conditional density. The band
        is 1.96 standard deviations of the mixture over draws. It is for the patient's underlying level:
        single measurements scatter more widely.
        """
        basis = read_table(self.trajectory, (np.asarray(times, dtype=np.float64) - self.start) / self.step)
        loading = np.kron(np.eye(len(self.markers)), basis)
        mean, sd = np.empty((2, len(cohort), len(loading)))
        for rows, _, found in self._by_draw(cohort, np.array([[landmark, 0.0]]), with_modes=True):
            root, modes = found[:-1].transpose(2, 3, 0, 1).copy(), found[-1].transpose(1, 2, 0)
            diagonal = np.arange(root.shape[-1])
            root[..., diagonal, diagonal] = 1 / root[..., diagonal, diagonal]
            axes, centre = np.linalg.inv(root), modes.mean(axis=0)
            covariance = np.einsum("dika,dikb->iab", axes, axes) + np.einsum(
                "dia,dib->iab", *[modes - centre] * 2
            )
            mean[rows] = centre @ loading.T
            sd[rows] = np.sqrt(((loading @ covariance) * loading).sum(axis=2) / len(modes))
        values, margins = (np.split(part, len(self.markers), axis=1) for part in (mean, Z95 * sd))
        return [
            Prediction(*(centre + scale * (value + side * margin) for side in (0, -1, 1)))
            for centre, scale, value, margin in zip(self.centres, self.scales, values, margins, strict=True)
        ]

    def _by_draw(
        self, cohort: Cohort, windows: Floats, with_modes: bool = False
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Groups of patients, with the risks and modes of `fill_risks`. `windows` are sorted by landmark."""
        from riskfold.kernels.latent import Normal, Work, visit_products
        from riskfold.kernels.vectors import WIDTH, pack
        from riskfold.modelfile.dynamic_risks import NODES, fill_risks, risk_rule

        visits, (draws, effects, _) = cohort.visits, self.precision.shape
        assert visits is not None
        landmarks = np.unique(windows[:, 0])
        terms = self._hazard_terms(
            np.vstack([np.c_[0 * landmarks, landmarks - self.start], windows - (self.start, 0)])
        )
        ends, rule = (
            np.searchsorted(windows[:, 0], landmarks, "right"),
            risk_rule(len(self.markers), self.causes, effects),
        )
        offsets = np.concatenate([self.slopes, np.zeros((draws, self.causes, 1))], axis=2)
        linear = np.concatenate([self.means, offsets], axis=1)
        normal = Normal(*(np.array(part, order="C") for part in (linear, self.noise**-2, self.precision)))
        z, patient = np.column_stack([self.design.matrix(cohort.sources), np.ones(len(cohort))]), visits.patient
        kept, nodes = (effects + 1) * with_modes, 2 * self.causes * NODES
        work = Work.of(effects, nodes, nodes)
        size = WIDTH * max(
            _AT_ONCE // (WIDTH * (draws * (len(windows) + kept * effects) + 4 * effects * len(ends))), 1
        )
        for first in range(0, len(cohort), size):
            count = min(size, len(cohort) - first)
            own = np.arange(visits.start[first], visits.start[first + count])
            own = own[visits.time[own] <= landmarks[-1]]
            products = visit_products(
                read_table(self.trajectory, (visits.time[own] - self.start) / self.step),
                (visits.values[own[:, None], self.markers] - self.centres) / self.scales,
                patient[own] - first,
                np.searchsorted(landmarks, visits.time[own]),
                (count, len(landmarks)),
            )
            risks = np.empty((self.causes, len(windows), draws, len(products), WIDTH))
            modes = np.empty((kept, effects, draws, len(products), WIDTH))
            fill_risks(normal, rule, work, terms, ends, pack(z[first : first + count]), products, risks, modes)
            flat = (
                part.reshape(*part.shape[:3], len(products) * WIDTH)[..., :count] for part in (risks, modes)
            )
            yield slice(first, first + count), next(flat), next(flat)

    def _hazard_terms(self, spans: Floats) -> Floats:
        """The `terms` of `fill_risks`, for rows of a time since `start` and a length."""
        from riskfold.kernels.quadrature import legendre
        from riskfold.modelfile.dynamic_risks import NODES

        (x, weight), (start, length) = legendre(NODES), spans.T[:, :, None]
        position = (start + length * x) / self.step
        log_rates = np.tensordot(self.hazard, read_table(self.baseline, position), (2, 2))
        log_rates += np.log(np.maximum(length * weight, 1e-300))
        links = np.array([read_table(table, position) for table in self.links])
        loadings = (
            np.tensordot(self.associations, links, 1).transpose(0, 1, 3, 4, 2, 5).reshape(*log_rates.shape, -1)
        )
        return np.ascontiguousarray(np.concatenate([loadings, log_rates[..., None]], axis=4).swapaxes(1, 2))


def read_table(table: Floats, position: Floats) -> Floats:
    """A table's rows at fractional row numbers: linear between rows, and along the end pairs beyond them."""
    row = np.clip(np.floor(position), 0, len(table) - 2).astype(np.int64)
    return table.take(row, axis=0) + (position - row)[..., None] * np.diff(table, axis=0).take(row, axis=0)
