"""One simulated study for `benchmarks.coverage`: its held-out predictions, and the truth about its models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks.coverage_scenarios import FRESH, Scenario
from riskfold.core.cohort import Cohort
from riskfold.core.estimate import Estimate
from riskfold.core.prediction import Prediction
from riskfold.core.splits import Resampling
from riskfold.core.types import Ints
from riskfold.methods import method_class
from riskfold.metrics.assessment import NAMES
from riskfold.metrics.statistic import Statistic, Statistics
from riskfold.outcomes import Outcome
from riskfold.results.outcome.validations import Validation
from riskfold.validation.findings import NO_PREDICTORS, Sample
from riskfold.validation.folds import Fold, Job, run_fold
from riskfold.validation.loop import FINAL, LEFT_OUT, cross_validation_folds, pooled

#: The first of each kind is the plain regression, with which the others are compared.
METHODS = {
    "binary": ("logistic", "gam", "elastic_net", "cart"),
    "survival": ("cox", "gam"),
    "score": ("linear", "gam"),
    "ordinal": ("ordinal", "gam"),
    "nominal": ("multinomial", "gam"),
}
#: A tree of one split that is never pruned. Its cut moves the most from fit to fit.
STUMP = {"max_depth": 1, "cp": 0.0}
INNER_FOLDS, EXTERNAL_COHORTS = 5, 3

#: Where a figure is in an assessment, such as ("at", 0, "auc").
Path = tuple[str | int, ...]


@dataclass
class Study:
    outcome: Outcome
    #: For each repeat, each patient's fold; or else their cluster.
    parts: list[Ints]
    held_out: dict[str, list[Prediction]]
    #: The external cohorts, one after another.
    external_outcome: Outcome
    external: dict[str, Prediction]
    #: By model, or pair of models: the figures of the final fit on fresh patients.
    truth: dict[str | tuple[str, str], dict[Path, float]]
    #: By model: those figures in each fresh cluster.
    by_cluster: dict[str, list[dict[Path, float]]]


def each_figure(part: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(part, Statistic | Estimate):
        yield path, part
    elif isinstance(part, list) or hasattr(part, "items"):
        for key, inner in enumerate(part) if isinstance(part, list) else part.items():
            yield from each_figure(inner, (*path, key))


def validation_of(outcome: Outcome, predictions: Mapping[str, list[Prediction]], **more: Any) -> Validation:
    return Validation("", "", Sample(None, outcome), dict(predictions), **more)  # type: ignore[arg-type]


def statistics_of(validation: Validation) -> dict[str | tuple[str, str], Statistics]:
    """Of each model, and of each pair's differences, as a run works them out."""
    predictions = validation.predictions
    found = {name: validation.estimates(name, own) for name, own in predictions.items()}
    plain, *others = predictions
    pairs = [(plain, name) if name == NO_PREDICTORS else (name, plain) for name in others]
    return {**found, **{pair: validation.compared(*validation.paired(pair, found)) for pair in pairs}}


def simulate(scenario: Scenario, seed: tuple[int, ...], repeats: int) -> Study:
    rng = np.random.default_rng(seed)
    cohort, fresh = scenario.cohort(rng), scenario.fresh(rng)
    external = scenario.sample(EXTERNAL_COHORTS * scenario.external, rng)
    assert cohort.outcome is not None and external.outcome is not None
    everyone = np.arange(len(cohort))
    if cohort.clusters is None:
        folds = cross_validation_folds(Resampling(repeats, scenario.folds, seed), cohort)
    else:
        folds = [Fold((LEFT_OUT, 0, k), everyone[cohort.clusters == k]) for k in range(len(scenario.clusters))]
    rounds = [[replace(f, detailed=False) for f in folds if f.stream[1] == r] for r in range(repeats)]
    rounds = [one for one in rounds if one]
    held_out, elsewhere, on_fresh = {}, {}, {}
    methods = scenario.methods or METHODS[scenario.kind]
    for name in (*methods, NO_PREDICTORS):
        kept = [] if name == NO_PREDICTORS else list(range(scenario.predictors))
        method = method_class({NO_PREDICTORS: methods[0], "stump": "cart"}.get(name, name))
        # Imputations serve the reported parameters alone, and a tree's stability its description.
        quick = {key: 0 for key in ("imputations", "stability_resamples") if key in method.model_fields}
        settings = method.model_validate(quick | (STUMP if name == "stump" else {}))
        job = Job((settings,), cohort.keeping(kept), Resampling(1, INNER_FOLDS, seed))
        model = run_fold(job, Fold((FINAL,), everyone, everyone, final=True)).model
        predictions = [pooled(((fold, run_fold(job, fold)) for fold in one), cohort) for one in rounds]
        if model is not None:
            held_out[name] = [prediction for prediction in predictions if prediction is not None]
            elsewhere[name], on_fresh[name] = (
                model.evaluate(other.keeping(kept), cohort.windows) for other in (external, fresh)
            )
    parts = [_parts(one, len(cohort)) for one in rounds]
    return Study(cohort.outcome, parts, held_out, external.outcome, elsewhere, *_truth(fresh, on_fresh))


def _parts(folds: list[Fold], patients: int) -> Ints:
    parts = np.zeros(patients, dtype=np.int64)
    for number, fold in enumerate(folds):
        parts[fold.test] = number
    return parts


def _truth(fresh: Cohort, predictions: dict[str, Prediction]) -> tuple[dict, dict]:
    assert fresh.outcome is not None
    given = {name: [own] for name, own in predictions.items()}
    validation = validation_of(fresh.outcome, given, clusters=fresh.clusters)
    truth = {key: _values(own) for key, own in statistics_of(validation).items()}
    by_cluster = {
        name: [
            _values(validation.estimates_within(name, [own], rows), pooled_only=True)
            for rows in np.split(np.arange(len(fresh)), FRESH)
        ]
        for name, own in predictions.items()
        if fresh.clusters is not None and name != NO_PREDICTORS
    }
    return truth, by_cluster


def _values(statistics: Any, pooled_only: bool = False) -> dict[Path, float]:
    return {
        path: one.value
        for path, one in each_figure(statistics)
        if one.defined and (NAMES[str(path[-1])].pooled_on or not pooled_only)
    }
