"""From a study to the work that it asks for. Whatever can be refused is refused here, before any fitting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskfold.cohort.overlap import check_other_patients
from riskfold.cohort.records import Records
from riskfold.cohort.sensitivity import variants
from riskfold.core.cohort import Cohort
from riskfold.core.errors import DataError, LimitError, PatientError, RiskfoldError, StudyError, prefixed
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.recipe import OutcomeSettings, Recipe
from riskfold.core.schema import Schema
from riskfold.core.splits import Resampling
from riskfold.outcomes import Outcome
from riskfold.results.description import check_report
from riskfold.results.groups import by_column
from riskfold.study.comparisons import comparisons
from riskfold.study.settings import ModelSettings, Study
from riskfold.validation.clusters import left_out_sets
from riskfold.validation.findings import OutcomeFindings, Sample
from riskfold.validation.folds import Job
from riskfold.validation.loop import ModelPlan, OutcomePlan

MAX_FOLDS = 1_000_000


@dataclass(frozen=True)
class Plan:
    study: Study
    records: Records
    external: dict[str, Records]
    outcomes: list[OutcomePlan]
    _rebuilt: dict[str, Records] = field(default_factory=dict)

    def records_by(self, recipe: Recipe) -> Records:
        """The development cohort under another recipe, which several outcomes may share."""
        if recipe == self.study.development.recipe:
            return self.records
        if (key := recipe.model_dump_json()) not in self._rebuilt:
            self._rebuilt[key] = replace(self.study.development, recipe=recipe).read()
        return self._rebuilt[key]


def make_plan(study: Study) -> Plan:
    records = study.development.read()
    schema = records.schema(study.predictors)
    check_report(records, study.settings.report, study.models)
    external = {name: cohort.read() for name, cohort in study.external.items()}
    for name, others in external.items():
        check_other_patients(records, others, name, schema)
    outcomes = [
        plan_outcome(study, name, settings, records, external)
        for name, settings in study.settings.outcomes.items()
    ]
    if (folds := sum(outcome.most_fits(name) for outcome in outcomes for name in outcome.models)) > MAX_FOLDS:
        raise LimitError(
            f"The study asks for {folds:,} outer fits; the most is {MAX_FOLDS:,}. "
            "Lower `repeats` or `permutations`, or split the study."
        )
    return Plan(study, records, external, outcomes)


def plan_variants(plan: Plan, findings: OutcomeFindings) -> dict[str, OutcomePlan | str]:
    """By label: one repeat of the fitted models under each other reasonable definition, or why it cannot be."""
    study = plan.study
    plans: dict[str, OutcomePlan | str] = {}
    models = [name for name in findings.models if _wants_evidence(study, name)]
    if not (study.settings.evidence.sensitivity and models):
        return {}
    for label, (recipe, settings) in variants(study.development.recipe, findings.settings).items():
        try:
            variant = plan_outcome(study, findings.name, settings, plan.records_by(recipe), {})
        except RiskfoldError:
            # The error's own words could name a patient's row.
            plans[label] = "Write it into the study file and run `riskfold check` to see why."
        else:
            plans[label] = replace(
                variant,
                models={name: variant.models[name] for name in models},
                clusters=None,
                outer=replace(variant.outer, repeats=min(variant.outer.repeats, 1)),
            )
    return plans


def _wants_evidence(study: Study, model: str) -> bool:
    wanted = study.settings.evidence.models
    return model in (study.models if wanted is None else wanted)


def plan_outcome(
    study: Study, name: str, settings: OutcomeSettings, records: Records, external: dict[str, Records]
) -> OutcomePlan:
    validation, seed = study.settings.validation, (study.settings.seed,)
    models = {key: model for key, model in study.models.items() if name in model.outcomes}
    schemas = {key: _schema(key, model, records) for key, model in models.items()}
    if models:
        outcome = records.with_outcome(name, settings, list(schemas.values()))[1]
        _check_size(name, outcome, validation.folds if validation.repeats else 0, models)
        # Other cohorts are read with the same levels.
        settings = settings.model_copy(update={"levels": outcome.levels})
        added = comparisons(study, models, schemas, records, outcome)
        if taken := added.keys() & models.keys():
            raise StudyError(
                f"The name `{taken.pop()}` is kept for a model that is added for comparison. Rename yours."
            )
        schemas |= {key: _schema(key, model, records) for key, model in added.items()}
        models |= added

    def sample(patients: Records) -> Sample:
        kept, outcome = patients.with_outcome(name, settings, list(schemas.values()))
        return Sample(kept, outcome.with_markers(any(schema.markers for schema in schemas.values())))

    development, others = sample(records), {}
    for cohort, patients in external.items():
        with prefixed(f"In the external cohort `{cohort}`"):
            others[cohort] = sample(patients)
    inner = Resampling(validation.inner_repeats, validation.inner_folds, seed)
    plans = {}
    for key, model in models.items():
        job = Job(
            tuple(candidate.for_outcome(settings) for candidate in model.candidates),
            development.records.cohort(schemas[key], development.outcome),
            inner if key in study.models else replace(inner, repeats=1),
            settings.threshold,
        )
        cohorts = {place: other.records.cohort(schemas[key], other.outcome) for place, other in others.items()}
        where = f"[models.{key}], for the outcome `{name}`"
        _check_model([one.check for one in model.candidates], job.cohort, development.records, settings, where)
        for place, other in others.items():
            checks = [one.check_external for one in model.candidates]
            _check_model(checks, cohorts[place], other.records, settings, f"{where} in `{place}`")
        plans[key] = ModelPlan(
            model.method_name, job, cohorts, key not in study.models, _wants_evidence(study, key)
        )
    clusters = (
        left_out_sets(development.records.clusters, validation.smallest_cluster)
        if validation.leave_out
        else None
    )
    outer = Resampling(validation.repeats, validation.folds, seed)
    transfer = {text: _subgroups(development.records, text) for text in study.settings.evidence.transfer}
    return OutcomePlan(
        name, settings, development, clusters, others, plans, outer, transfer, study.settings.evidence
    )


def _check_model(
    checks: Sequence[Callable[[Cohort], None]],
    cohort: Cohort,
    records: Records,
    outcome: OutcomeSettings,
    where: str,
) -> None:
    try:
        for check in checks:
            check(cohort)
    except PatientError as error:
        raise DataError(
            f"{where}: {records.place_of_outcome(outcome, error.position)}: {error.fault}"
        ) from None
    except RiskfoldError as error:
        raise type(error)(f"{where}: {error}") from None


def _subgroups(records: Records, text: str) -> pd.Categorical:
    groups = by_column(records.column(text)).without_few_left()
    return pd.Categorical.from_codes(groups.codes, pd.Index(np.array(groups.labels, dtype=object)))


def _schema(name: str, model: ModelSettings, records: Records) -> Schema:
    schema = model.candidates[0].variables(model.predictors, records.schema)
    if not (schema.predictors or schema.markers) and model.outcomes:
        raise StudyError(
            f"[models.{name}] has no predictors. List `predictors` there, or at the top of the study file."
        )
    return schema


def _check_size(name: str, outcome: Outcome, folds: int, models: dict[str, ModelSettings]) -> None:
    if len(outcome) < SMALLEST_GROUP:
        raise DataError(
            f"Only {len(outcome)} patients have the outcome `{name}`; at least {SMALLEST_GROUP} are needed. "
            "`riskfold check` shows who was excluded, and why."
        )
    outcome.check(name)
    counts = outcome.counts
    what = min(counts, key=counts.__getitem__)
    if not any(model.candidates[0].learns for model in models.values()):
        return
    outcome.check_for_learning(name)
    if counts[what] < folds:
        raise DataError(
            f"The outcome `{name}` has {counts[what]} {what}, fewer than the {folds} folds. "
            "Set fewer `folds` under [validation], or gather more patients."
        )
