"""The ways in which an outcome's models were tried, and their figures in each."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from riskfold.core.prediction import Prediction
from riskfold.core.types import Ints
from riskfold.metrics.assessment import NAMES, Assessment, without_intervals
from riskfold.metrics.calibration import SAME_RISK
from riskfold.metrics.classification import ENOUGH_REPEATS, with_jumps
from riskfold.metrics.differences import differences, on_same_patients
from riskfold.metrics.pooling import for_new_clusters
from riskfold.metrics.statistic import Statistic, Statistics, each_statistic
from riskfold.outcomes import Outcome
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.results.content import ModelResults, Performance
from riskfold.results.disclosure import assess_parts, shareable
from riskfold.results.groups import Groups
from riskfold.results.judgement import Evaluation
from riskfold.validation.findings import NO_PREDICTORS, ModelFindings, OutcomeFindings, Sample

# Each is also the field of `Performance` that holds its figures.
APPARENT, CROSS_VALIDATED, LEFT_OUT, EXTERNAL = "apparent", "cross_validated", "left_out_summary", "external"
APPARENT_TITLE = "Apparent (optimistic)"
#: If more than this share of the left-out patients met a fit without predictors, such as a tree that was pruned
#: to its root, the fits were too unlike the final model to say how well that does.
#: In clusters of so many patients, who are seldom all alike by chance, the smaller share is enough.
MOSTLY_EMPTY, PARTLY_EMPTY, TELLING_CLUSTER = 0.25, 0.05, 20


@dataclass
class Validation:
    """Apparent, cross-validated, left-out or external predictions of one sample, and their figures by model."""

    kind: str
    title: str
    sample: Sample
    predictions: dict[str, Sequence[Prediction]]
    #: The number of parts that were held out in turn; None for models that are fixed.
    folds: int | None = None
    #: The name of an external cohort.
    cohort: str = ""
    #: Each patient's left-out cluster.
    clusters: Ints | None = None
    #: By model: each patient's fold or cluster, in the first repeat, where the repeats are few.
    parts: dict[str, Ints] = field(default_factory=dict)
    #: The models that were fitted here, and whose final fit gives everyone the same prediction.
    constant: Container[str] = ()
    figures: dict[str, Assessment] = field(default_factory=dict)
    #: By (model, other model), with each pair once.
    differences: dict[tuple[str, str], Assessment] = field(default_factory=dict)

    @property
    def outcome(self) -> Outcome:
        return self.sample.outcome

    @property
    def evaluation(self) -> Evaluation:
        return Evaluation.model_validate({"setting": self.kind, "cohort": self.cohort})

    def folds_for(self, *models: ModelFindings) -> int | None:
        return self.folds if any(model.method.learns for model in models) else None

    def title_for(self, model: ModelFindings) -> str:
        if model.method.learns or self.kind == EXTERNAL:
            return self.title
        return "This study, not fitted here" + ", within clusters" * (self.kind == LEFT_OUT)

    def assessed(self, name: str, model: ModelFindings) -> Assessed:
        return Assessed(
            name,
            self.title_for(model),
            self.predictions[name],
            self.figures[name],
            automatic=model.automatic,
            uninformed=name == NO_PREDICTORS,
            constant=model.is_constant,
            grouped=model.apparent.group is not None,
            apparent=self.kind == APPARENT and model.method.learns,
        )

    def lead_with(self, name: str) -> None:
        """Put a model first, so that it has the same colour in every chart, and lies on top."""
        self.predictions = dict(sorted(self.predictions.items(), key=lambda pair: pair[0] != name))

    def side_by_side(self, findings: OutcomeFindings, names: Container[str]) -> SideBySide:
        models = [self.assessed(name, findings.models[name]) for name in self.predictions if name in names]
        return SideBySide(validation_title(findings, self), self.outcome, models, self.clusters)

    def estimates(self, name: str, predictions: Sequence[Prediction]) -> Statistics:
        return self._estimates(name, self.outcome, predictions, slice(None))

    def estimates_within(self, name: str, predictions: Sequence[Prediction], rows: Ints) -> Statistics:
        """For some of the patients, whose censoring weights are then their own."""
        outcome = self.outcome.take(rows).with_markers(False)
        return self._estimates(name, outcome, [prediction.take(rows) for prediction in predictions], rows)

    def _estimates(
        self, name: str, outcome: Outcome, predictions: Sequence[Prediction], rows: Ints | slice
    ) -> Statistics:
        clusters = None if self.clusters is None or np.ptp(self.clusters[rows]) == 0 else self.clusters[rows]
        if name == NO_PREDICTORS:
            found = outcome.statistics([replace(one, predicted=None) for one in predictions], clusters)
            found = each_statistic(found, partial(_without_ranking, len(outcome)))
        else:
            found = outcome.statistics(predictions, clusters)
        if name in self.parts and "sensitivity" in found:
            once = outcome.statistics(predictions[:1], clusters) if len(predictions) > 1 else None
            found = with_jumps(found, self.parts[name][rows], once)
        if clusters is None and self.clusters is not None:
            # A single cluster's figures are those of the one fit that left it out.
            return found
        return for_new_clusters(self._of_the_final_model(name, found), clusters)

    def _of_the_final_model(self, name: str, found: Statistics) -> Statistics:
        """Where the final model kept a predictor and the others did not, or the reverse, some of their figures
        say nothing of it, and so get no interval."""
        if self.folds is None:
            return found
        if name == NO_PREDICTORS and self.clusters is not None:
            found = each_statistic(found, _without_level)
        left_out = self.clusters if name in self.parts else None
        if left_out is not None:
            # The cluster with the most events is predicted from those with the fewest, so this slope runs low.
            found = without_intervals(found, lambda metric: metric is NAMES["pooled_calibration_slope"])
        if name in self.constant:
            ranked = left_out is not None and name != NO_PREDICTORS
            return without_intervals(found, lambda metric: metric.of_calls or (ranked and metric.of_order))
        if left_out is not None and _met_empty_fits(self.predictions[name][0], left_out):
            return without_intervals(found, lambda _: True)
        return found

    def paired(self, pair: tuple[str, str], estimates: dict[str, Statistics]) -> tuple[Statistics, Statistics]:
        """Two models' `estimates`, worked out anew if they did not answer the same patients."""
        both = on_same_patients(*(self.predictions[name] for name in pair))
        first, second = (
            estimates[name] if same is self.predictions[name] else self.estimates(name, same)
            for name, same in zip(pair, both, strict=True)
        )
        return first, second

    def compared(self, first: Statistics, second: Statistics) -> Statistics:
        return for_new_clusters(differences(first, second), self.clusters)

    def by_part(self, name: str, parts: Groups, folds: int | None) -> tuple[list[Assessment], list[Statistics]]:
        """A model's figures in each cluster or subgroup; and their statistics, which are not shareable."""
        statistics = []

        def assess(predictions: Sequence[Prediction], rows: Ints) -> Assessment:
            statistics.append(self.estimates_within(name, predictions, rows))
            return Assessment.of(statistics[-1], folds)

        return assess_parts(parts, self.predictions[name], assess), statistics


def assess_validations(findings: OutcomeFindings, results: dict[str, ModelResults]) -> list[Validation]:
    """Assess and compare the models in every validation, and enter the figures in `results`."""
    validations = [validation for validation in _validations(findings) if validation.predictions]
    cross_validated = any(validation.kind == CROSS_VALIDATED for validation in validations)
    for validation in validations:
        estimates = {name: validation.estimates(name, p) for name, p in validation.predictions.items()}
        for name, found in estimates.items():
            folds = validation.folds_for(findings.models[name])
            validation.figures[name] = shareable(found, folds)
            _enter(results[name].performance, validation, validation.figures[name])
        # Apparent figures flatter the more flexible model, so they are compared only for want of better.
        if validation.kind != APPARENT or not cross_validated:
            _compare(findings, validation, estimates, results)
    for name, model in findings.models.items():
        if not model.method.learns and not cross_validated:
            results[name].performance.cross_validated = results[name].performance.apparent
    return validations


def whole_cohort(validations: Sequence[Validation]) -> Validation:
    """The fairest validation of the development cohort that takes no notice of clusters."""
    return [validation for validation in validations if validation.kind in (APPARENT, CROSS_VALIDATED)][-1]


def on_unseen_patients(validations: Sequence[Validation], basis: Sequence[Evaluation]) -> list[Validation]:
    """The development cohort's validation that is in the basis, or else its hardest; then the external ones."""
    own = [validation for validation in validations if validation.kind != EXTERNAL]
    chosen = [validation for validation in own if validation.evaluation in basis] or own[-1:]
    return [*chosen, *(validation for validation in validations if validation.kind == EXTERNAL)]


def most_telling_first(validations: Sequence[Validation]) -> list[Validation]:
    return [s for s in validations if s.kind == EXTERNAL] + [
        s for s in reversed(validations) if s.kind != EXTERNAL
    ]


def asked_for(findings: OutcomeFindings, validation: Validation) -> list[str]:
    """The validation's models that the study lists."""
    return [name for name in validation.predictions if not findings.models[name].automatic]


def validation_title(findings: OutcomeFindings, validation: Validation) -> str:
    """For a chart of all its models. If none of the study's own was fitted, nothing was cross-validated."""
    own = [findings.models[name] for name in asked_for(findings, validation)]
    return validation.title_for(max(own, key=lambda model: model.method.learns)) if own else validation.title


def on_fixed_models(findings: OutcomeFindings, validations: Iterable[Validation]) -> str:
    """A sentence, with a leading space, for where a study's fitted and fixed models stand under one heading."""
    fixed = len({model.method.learns for model in findings.models.values() if not model.automatic}) > 1
    internal = any(validation.kind != EXTERNAL for validation in validations)
    return " A model made elsewhere is applied as it stands, whatever the validation." * (fixed and internal)


def _validations(findings: OutcomeFindings) -> Iterator[Validation]:
    models = dict(
        sorted(findings.models.items(), key=lambda item: (item[1].automatic, item[0] == NO_PREDICTORS))
    )
    sample = findings.development
    yield Validation(APPARENT, APPARENT_TITLE, sample, {name: [m.apparent] for name, m in models.items()})
    constant = {name for name, model in models.items() if model.method.learns and model.is_constant}
    repeats = {name: model.folds.predictions for name, model in models.items() if model.folds.predictions}
    if any(models[name].method.learns for name in repeats):
        few = {name: models[name].first_folds() for name, own in repeats.items() if len(own) < ENOUGH_REPEATS}
        few = {name: folds for name, folds in few.items() if models[name].method.learns}
        yield Validation(
            CROSS_VALIDATED, "Cross-validated", sample, repeats, findings.folds, parts=few, constant=constant
        )
    if findings.clusters is not None:
        left_out: dict[str, Sequence[Prediction]] = {
            name: [model.left_out] for name, model in models.items() if model.left_out is not None
        }
        codes, count = findings.clusters.codes.astype(np.int64), len(findings.clusters.categories)
        parts = {name: codes for name in left_out if models[name].method.learns}
        yield Validation(
            LEFT_OUT,
            "Left-out clusters",
            sample,
            left_out,
            count,
            clusters=codes,
            parts=parts,
            constant=constant,
        )
    for cohort, other in findings.external.items():
        external: dict[str, Sequence[Prediction]] = {
            name: [model.external[cohort]] for name, model in models.items() if cohort in model.external
        }
        yield Validation(EXTERNAL, f"External: {cohort}", other, external, cohort=cohort)


def _enter(performance: Performance, validation: Validation, assessment: Assessment) -> None:
    if validation.kind == EXTERNAL:
        performance.external[validation.cohort] = assessment
    else:
        setattr(performance, validation.kind, assessment)


def _compare(
    findings: OutcomeFindings,
    validation: Validation,
    estimates: dict[str, Statistics],
    results: dict[str, ModelResults],
) -> None:
    for pair in combinations(estimates, 2):
        models = [findings.models[name] for name in pair]
        if models[0].automatic:
            continue
        first, second = validation.paired(pair, estimates)
        for (name, other), both in ((pair, (first, second)), (pair[::-1], (second, first))):
            if not findings.models[name].automatic:
                found = shareable(validation.compared(*both), validation.folds_for(*models), null=0.0)
                _enter(results[name].differences.setdefault(other, Performance()), validation, found)
                if name == pair[0]:
                    validation.differences[pair] = found


def _met_empty_fits(prediction: Prediction, clusters: Ints) -> bool:
    """Whether too many patients are in clusters where everyone has the same prediction."""
    values = pd.Series(prediction.value.reshape(len(prediction), -1)[:, 0]).groupby(clusters)
    alike = values.transform("max") - values.transform("min") <= 1e-12
    telling = alike & (values.transform("size") >= TELLING_CLUSTER)
    return bool(alike.mean() > MOSTLY_EMPTY or telling.mean() > PARTLY_EMPTY)


def _without_level(key: str, statistic: Statistic) -> Statistic:
    """What a model without predictors explains across clusters is only how far one level is off. That is
    further for a left-out cluster than for all new ones together, so there is no interval."""
    across = statistic.scale == "explained" and not NAMES[key].pooled_on
    return replace(statistic, influence=None) if across else statistic


def _without_ranking(patients: int, key: str, statistic: Statistic) -> Statistic:
    """A model without predictors ranks nobody. Pooled over folds it seems to, and backwards: the fold with
    the most events is predicted from the patients with the fewest."""
    if not NAMES[key].of_order:
        return statistic
    chance = NAMES[key].chance
    if chance is None:
        return Statistic.undefined(SAME_RISK)
    if not statistic.defined:
        return statistic
    return Statistic(chance, np.zeros(patients), statistic.scale, repeats=statistic.repeats)
