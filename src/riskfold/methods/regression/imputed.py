"""A regression's associations where values are missing: multiple imputation, pooled by Rubin's rules."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Exhibit, Note, Table
from riskfold.core.text import counted, listed
from riskfold.core.types import Floats, Ints
from riskfold.features.chained.chain import imputations, incomplete_sources
from riskfold.features.chained.variables import Number, form_of
from riskfold.kernels.newton import PRIOR_SD, Maximum
from riskfold.kernels.tracking import Slope, Tracker
from riskfold.methods.families import Family
from riskfold.methods.regression.inference import Inference, Test
from riskfold.metrics.rubin import Pooled
from riskfold.modelfile.design import Design

#: By default there is an imputation for each percent of patients with a gap, within these limits.
FEWEST_IMPUTATIONS, MOST_IMPUTATIONS = 20, 50
#: While imputing, each slope has a prior that is worth this share of one patient.
_PRIOR_PATIENTS = 0.04
#: With random clusters, the largest so many, of at least so many patients, have effects while imputing.
_MOST_CLUSTERS, _SMALLEST_CLUSTER = 50, 10
#: Among the random streams of a fit.
STREAM = 17


def imputation_count(setting: int | None, design: Design, train: Cohort) -> int:
    """How many imputations to make; none if nothing is missing, or if the setting asks for under two."""
    if not (incomplete := incomplete_sources(design, train.sources)):
        return 0
    if setting is not None:
        return setting if setting > 1 else 0
    share = design.gaps(train.sources)[:, incomplete].any(axis=1).mean()
    return min(max(math.ceil(100 * share), FEWEST_IMPUTATIONS), MOST_IMPUTATIONS)


def completed_matrices(
    family: Family,
    design: Design,
    train: Cohort,
    count: int,
    rng: np.random.Generator,
    by_cluster: bool = False,
) -> Iterator[Floats]:
    """The design's matrix under each imputation. `by_cluster` allows for the differences between clusters."""
    sites = _cluster_flags(train) if by_cluster else np.zeros((len(train), 0))
    return imputations(design, train.schema, train.sources, _Outcome(family, sites), count, rng)


def joined(fits: Sequence[Maximum]) -> Maximum:
    """From a fit to the imputations of each of `Family.for_imputing`, each sum's own slopes."""
    if len(fits) == 1:
        return fits[0]
    own = np.repeat(np.eye(len(fits)), len(fits[0].coefficients) // len(fits), axis=1)
    return Maximum(
        np.sum([fit.coefficients * mask for fit, mask in zip(fits, own, strict=True)], axis=0),
        np.sum([fit.covariance * np.outer(mask, mask) for fit, mask in zip(fits, own, strict=True)], axis=0),
    )


def pooled_inference(
    family: Family, design: Design, train: Cohort, fits: Iterable[Maximum], left: float
) -> Inference:
    """From a fit to each imputation. Complete data would leave `left` degrees of freedom."""
    pooled = Pooled.of(((fit.coefficients, fit.covariance) for fit in fits), left)
    return Inference(
        family,
        pooled.coefficients,
        pooled.covariance,
        degrees=pooled.degrees,
        test=lambda tested: Test.of(*pooled.test(tested)),
        test_name="Pooled Wald tests (D1)",
        caveat=f"Estimates are pooled over {pooled.count} imputations of the missing values.",
        pooled=pooled,
        exhibits=(
            _what_to_quote(pooled),
            _equations(pooled, family, design, train),
            *_gaps_in_sites(design, train),
        ),
        on_missing=(
            f"The reported associations, but not the predictions, came from {pooled.count} imputations by "
            "chained equations that used the outcome and were compatible with the model’s terms. The fits were "
            "pooled by Rubin’s rules with Barnard and Rubin’s degrees of freedom."
        ),
    )


class _Outcome:
    """The family's regression, as the imputations draw from it."""

    def __init__(self, family: Family, sites: Floats) -> None:
        self._family, self.sites, self.weight = family, sites, family.weight(len(sites))
        self._tracker: Tracker | None = None
        self._prior = np.zeros(0)

    def draw(self, z: Floats, rows: Ints, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        width, columns = z.shape[1], np.hstack([z, self.sites]) if self.sites.size else z
        tracker = self._tracker = self._tracker or self._start(columns)
        family, degrees = self._family, len(tracker.mode)

        def at(coefficients: Floats) -> Slope:
            point, pull = family.point(columns, coefficients), self._prior * coefficients
            return Slope(
                point.loss + float(coefficients @ pull) / 2,
                point.score(columns) - pull,
                lambda: point.information(columns) + np.diag(self._prior),
            )

        precision = 1.0
        if math.isfinite(left := max(family.residual_degrees(degrees), 1.0)):
            slopes, constants = family.split(tracker.mode)
            family = family.rescaled(slopes @ columns.T, constants, len(z) - left)
            precision = rng.chisquare(left) / left
            tracker.forget()
        slopes, constants = family.split(tracker.draw(at, rng))
        own, eta = slopes[:, :width], slopes @ columns.T
        each_patient = family.each_patient(eta, constants)
        offset, other = slopes[:, width:] @ self.sites[rows].T, eta.copy()

        def log_likelihood(theirs: Floats) -> Floats:
            other[:, rows] = own @ theirs.T + offset
            return precision * each_patient(other).take(rows)

        return log_likelihood

    def _start(self, columns: Floats) -> Tracker:
        family = self._family
        null = family.at_null(len(columns))
        penalty = np.full(len(family.sums) * columns.shape[1], _PRIOR_PATIENTS * null.curvature.mean())
        if (
            family.exponential
            and family.maximum(columns[:, : columns.shape[1] - self.sites.shape[1]]).separated
        ):
            penalty[:] = 1 / PRIOR_SD**2
        self._prior = np.append(penalty, np.zeros(len(family.constants)))
        return Tracker(np.append(0 * penalty, family.start()))


def _cluster_flags(train: Cohort) -> Floats:
    """Standardised flags of the larger clusters. The small ones, or else the smallest, are the reference."""
    if train.clusters is None:
        return np.zeros((len(train), 0))
    labels, sizes = np.unique(train.clusters, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_CLUSTERS, len(labels) - 1)]
    flags = train.clusters[:, None] == labels[largest[sizes[largest] >= _SMALLEST_CLUSTER]]
    return (flags - flags.mean(axis=0)) / flags.std(axis=0)


def _what_to_quote(pooled: Pooled) -> Note:
    caption = (
        f"Some values are missing, so this model has two sets of coefficients. The associations are pooled "
        f"over {pooled.count} imputations, which use the outcome: quote them, with their intervals and tests, "
        "for how a predictor relates to the outcome. The prediction equation is fitted to blanks filled "
        "without the outcome, as a new patient’s are: quote it for computing a prediction. It is the model "
        "that was validated, and the one in the model file and the calculator."
    )
    return Note(title="Which coefficients to quote", caption=caption, role="effects", for_authors=True)


def _equations(pooled: Pooled, family: Family, design: Design, train: Cohort) -> Table:
    sources, rows = train.sources, []
    shares = family.split(pooled.missing_share(np.eye(len(pooled.coefficients))))[0].max(axis=0)
    described = train.schema.sources
    for j in incomplete_sources(design, sources):
        holds = {j} | {k for k, one in enumerate(described) if described[j].expression in one.rests_on}
        own = [c for c in range(len(design.source)) if holds & design.predictors_in([c])]
        form = form_of(described[j], sources[:, j])
        if isinstance(form, Number):
            equation = "Linear regression, after a learnt transformation"
        elif len(form.scores) == 2:
            equation = "Logistic regression"
        elif form.width > 1:
            equation = "Multinomial regression"
        else:
            equation = "Ordinal regression, with observed values as donors"
        rows.append((described[j].title, equation, shares[own].max() if own else None))
    share = "Variance due to missing values"
    caption = (
        "Each variable is imputed from the other predictors and the outcome. That is valid if, given those, "
        "whether a value is missing does not depend on the value itself. The last column is the greatest share "
        "among the variable’s coefficients. The imputations’ own randomness adds at most "
        f"{math.sqrt(shares.max() / (pooled.count + 1)):.2f} standard errors to a coefficient; more "
        "`imputations` make that smaller."
    )
    columns = ("Variable", "Equation", share)
    return Table(
        title="Multiple imputation",
        caption=caption,
        columns=columns,
        rows=tuple(rows),
        formats={share: "percent"},
    )


def _gaps_in_sites(design: Design, train: Cohort) -> list[Exhibit]:
    """Variables that nobody in some cluster, or in some category of a predictor, has a value of."""
    sources, described = train.sources, train.schema.sources
    groupings = {} if train.clusters is None else {"the {} clusters": train.clusters}
    for j, one in enumerate(described):
        if (one.type == "nominal" or one.flag) and not np.isnan(sources[:, j]).any():
            groupings["the {} categories of " + one.title] = sources[:, j].astype(np.int64)
    found = []
    for j in incomplete_sources(design, sources):
        places = []
        for words, group in groupings.items():
            sizes, known = np.bincount(group), np.bincount(group, ~np.isnan(sources[:, j]))
            if unseen := int(((known == 0) & (sizes >= _SMALLEST_CLUSTER)).sum()):
                places.append(f"{unseen} of " + words.replace("{}", str(np.count_nonzero(sizes)), 1))
        if places:
            found.append(f"{described[j].title} is missing for every patient in {listed(places)}.")
    caption = (
        f"{' '.join(found)} There it is imputed from its relations to the other predictors and the outcome "
        "elsewhere, as for an average group. The data cannot show whether that holds, and the intervals take "
        "it as true."
    )
    title = f"{counted(len(found), 'variable')} missing in a whole group"
    return [Note(title=title, caption=caption, warning=True)] if found else []
