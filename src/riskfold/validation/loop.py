"""The validation loop: the same folds for every model of an outcome, whatever its kind."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.prediction import Prediction, pool
from riskfold.core.recipe import OutcomeSettings
from riskfold.core.splits import Resampling
from riskfold.methods.contract import CrossValidation, Refit
from riskfold.validation.findings import ModelFindings, OutcomeFindings, Sample
from riskfold.validation.folds import Fold, FoldResult, Job
from riskfold.validation.runner import Assignment, Runner
from riskfold.validation.settings import EvidenceSettings
from riskfold.validation.standing import completed

# The first number of each kind of fold's random stream.
FINAL, CROSS_VALIDATION, LEFT_OUT, PERMUTATION, LEARNING, BOOTSTRAP, TRANSFER = range(1, 8)


@dataclass(frozen=True)
class ModelPlan:
    method_name: str
    job: Job
    external: dict[str, Cohort]
    automatic: bool = False
    wants_evidence: bool = False

    @property
    def learns(self) -> bool:
        return self.job.candidates[0].learns


@dataclass(frozen=True)
class OutcomePlan:
    name: str
    settings: OutcomeSettings
    development: Sample
    clusters: pd.Categorical | None
    external: dict[str, Sample]
    models: dict[str, ModelPlan]
    outer: Resampling
    #: By column: the subgroups to train on in turn.
    transfer: dict[str, pd.Categorical]
    evidence: EvidenceSettings = field(default_factory=EvidenceSettings)

    def most_fits(self, name: str) -> int:
        """The most outer fits that a model can take."""
        if not self.models[name].learns:
            return 1
        evidence, outer = self.evidence, self.outer
        clusters = 0 if self.clusters is None or not outer.repeats else len(self.clusters.categories)
        count = 1 + outer.repeats * outer.folds + clusters
        if self.models[name].wants_evidence:
            count += (evidence.permutations + len(evidence.shares) * evidence.curve_repeats) * outer.folds
            count += evidence.optimism
        return count


def cross_validation_folds(outer: Resampling, cohort: Cohort) -> list[Fold]:
    return [
        Fold((CROSS_VALIDATION, repeat, number), split.test, detailed=True, pooled=True)
        for repeat, splits in enumerate(outer.splits(cohort))
        for number, split in enumerate(splits)
    ]


def folds_of(plan: OutcomePlan) -> list[Fold]:
    """The final fit, the cross-validation folds, then the left-out clusters."""
    cohort = next(iter(plan.models.values())).job.cohort
    everyone = np.arange(len(cohort))
    folds = [Fold((FINAL,), everyone, everyone, final=True), *cross_validation_folds(plan.outer, cohort)]
    if plan.clusters is not None and plan.outer.repeats:
        codes = plan.clusters.codes
        folds += [Fold((LEFT_OUT, k), np.flatnonzero(codes == k)) for k in range(len(plan.clusters.categories))]
    return folds


def validate(plans: Sequence[OutcomePlan], runner: Runner) -> list[OutcomeFindings]:
    """Every outcome's folds go to the workers together. Each needs a model that can be fitted."""
    outcomes = _findings(plans, runner)
    for findings in outcomes:
        if all(model.automatic for model in findings.models.values()):
            name, cause = next(iter(findings.unfitted.items()))
            raise FitError(f"The model `{name}` cannot be fitted to the outcome `{findings.name}`. {cause}")
    return outcomes


def with_variants(
    findings: OutcomeFindings, variants: Mapping[str, OutcomePlan | str], runner: Runner
) -> OutcomeFindings:
    """`variants` holds, by label, the plan for each other definition, or why there is none."""
    plans = {label: plan for label, plan in variants.items() if not isinstance(plan, str)}
    found = iter(_findings(list(plans.values()), runner, variants=True))
    return replace(
        findings,
        variants={label: plan if isinstance(plan, str) else next(found) for label, plan in variants.items()},
    )


def _findings(plans: Sequence[OutcomePlan], runner: Runner, variants: bool = False) -> list[OutcomeFindings]:
    work = {}
    for number, plan in enumerate(plans):
        folds = folds_of(plan)
        # Of another definition, only the cross-validated figures are shown where there are any.
        learnt = [replace(folds[0], reported=not (variants and plan.outer.repeats)), *folds[1:]]
        for name, model in plan.models.items():
            label = "comparison models" if model.automatic else f"{plan.name}: {name}"
            shown = "other definitions" if variants else label
            work[number, name] = Assignment(shown, model.job, learnt if model.learns else folds[:1])
    results = dict(zip(work, runner.run(list(work.values())), strict=True))
    outcomes = []
    for number, plan in enumerate(plans):
        models, unfitted = {}, {}
        for name, model in plan.models.items():
            its_results = results.pop((number, name))
            if its_results[0].failure:
                unfitted[name] = its_results[0].failure
            else:
                models[name] = _gather(plan, model, work[number, name].folds, its_results)
        findings = OutcomeFindings(
            plan.name, plan.settings, plan.development, plan.clusters, plan.external, models,
            plan.outer.folds, plan.outer.seed[0], unfitted,
        )  # fmt: skip
        outcomes.append(findings)
    return outcomes


def pooled(done: Iterable[tuple[Fold, FoldResult]], cohort: Cohort) -> Prediction | None:
    """The folds' predictions as one; None if they all failed."""
    parts = [(fold.test, result.prediction) for fold, result in done if result.prediction is not None]
    return completed(pool(parts, len(cohort)), cohort) if parts else None


def _gather(
    plan: OutcomePlan, model: ModelPlan, folds: Sequence[Fold], results: list[FoldResult]
) -> ModelFindings:
    final, cohort = results[0], model.job.cohort
    assert final.fit and final.model and final.prediction is not None
    done = list(zip(folds, results, strict=True))
    left_out: Prediction | None = None if plan.clusters is None else final.prediction
    cross_validation = CrossValidation(predictions=[final.prediction])
    if model.learns:
        left_out = pooled(((fold, result) for fold, result in done if fold.stream[0] == LEFT_OUT), cohort)
        cross_validation = _cross_validation(done, cohort)
    chosen = final.fit.choice.settings if final.fit.choice else {}
    return ModelFindings(
        method_name=model.method_name,
        method=max(
            model.job.candidates, key=lambda c: sum(chosen.get(k) == v for k, v in c.model_dump().items())
        ),
        automatic=model.automatic,
        cohort=cohort,
        fit=final.fit,
        model=final.model,
        apparent=final.prediction,
        folds=cross_validation,
        left_out=left_out,
        external={name: final.model.evaluate(other, cohort.windows) for name, other in model.external.items()},
        attempted=len(folds) - 1,
        failures=tuple(result.failure for result in results if result.failure),
    )


def _cross_validation(done: Sequence[tuple[Fold, FoldResult]], cohort: Cohort) -> CrossValidation:
    repeats: dict[int, list[tuple[Fold, FoldResult]]] = {}
    for fold, result in done:
        if fold.stream[0] == CROSS_VALIDATION and not result.failure:
            repeats.setdefault(fold.stream[1], []).append((fold, result))
    refits, predictions = [], [pooled(pairs, cohort) for pairs in repeats.values()]
    alternatives: dict[str, list[Prediction]] = {}
    for repeat, pairs in enumerate(repeats.values()):
        refits += [
            Refit(repeat, fold.test, r.fit.choice, r.fit.selected, r.fit.notes) for fold, r in pairs if r.fit
        ]
        for name in dict.fromkeys(name for _, result in pairs for name in result.alternatives):
            parts = [(fold.test, r.alternatives[name]) for fold, r in pairs if name in r.alternatives]
            alternatives.setdefault(name, []).append(pool(parts, len(cohort)))
    return CrossValidation(refits, list(filter(None, predictions)), alternatives)
