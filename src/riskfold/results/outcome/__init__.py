"""From an outcome's validated models to its figures, tables and charts."""

from collections.abc import Sequence

from riskfold.results.advice import advise
from riskfold.results.basis import basis_table, choose_basis
from riskfold.results.content import OutcomeResults
from riskfold.results.description import shareable_flow
from riskfold.results.outcome.added_value import added_value_tables
from riskfold.results.outcome.clusters import cluster_exhibits, enter_clusters
from riskfold.results.outcome.comparison import comparison_tables
from riskfold.results.outcome.featured import further_table, window_table
from riskfold.results.outcome.models import describe_model
from riskfold.results.outcome.parameters import parameter_tables
from riskfold.results.outcome.patients import describe_patients
from riskfold.results.outcome.performance import group_tables, performance_charts, performance_tables
from riskfold.results.outcome.permutations import permutation_tests
from riskfold.results.outcome.prevalence import prevalence_exhibits
from riskfold.results.outcome.sample_size import sample_size
from riskfold.results.outcome.subgroups import enter_subgroups, subgroup_exhibits
from riskfold.results.outcome.validations import assess_validations, on_unseen_patients, validation_title
from riskfold.results.settings import ReportSettings
from riskfold.results.verdicts import judge
from riskfold.validation.findings import COMPARATOR, NO_PREDICTORS, OutcomeFindings

#: With more models, a chart of them all is hard to read.
FEW_MODELS = 3


def analyse_outcome(
    findings: OutcomeFindings, settings: ReportSettings, earlier: Sequence[OutcomeFindings]
) -> OutcomeResults:
    """Exhibits that set the models side by side belong to the outcome; the others to each model."""
    outcome, records = findings.development.outcome, findings.development.records
    models = {name: describe_model(model, records.recipe) for name, model in findings.models.items()}
    validations = assess_validations(findings, models)
    enter_clusters(findings, validations, models)
    basis, measure = choose_basis(models, outcome.discrimination)
    unseen = on_unseen_patients(validations, basis)
    on_size = sample_size(findings, models)
    results = OutcomeResults(
        type=outcome.kind,
        label=findings.settings.label or findings.name,
        definition=findings.settings.definition,
        patients=len(outcome),
        events=outcome.events,
        competing_events=outcome.follow_up.competing_events if outcome.follow_up else None,
        median_follow_up=outcome.follow_up.median if outcome.follow_up and outcome.horizons else None,
        threshold=findings.settings.threshold,
        basis=basis,
        measure=measure,
        subgroups=enter_subgroups(findings, unseen, settings, models),
        flow=shareable_flow(records),
        models=models,
    )
    leading = _leading(concluded(results, outcome.error))
    for validation in validations:
        validation.lead_with(results.advice.featured if results.advice else "")
    decisive = [validation for validation in validations if validation.evaluation in basis]
    titles = {validation.evaluation: validation_title(findings, validation) for validation in decisive}
    results.exhibits = [
        *outcome.warnings(),
        basis_table(models, titles, measure, outcome),
        *performance_tables(findings, validations),
        *performance_charts(
            findings, decisive, [one for one in unseen if one.evaluation not in basis], leading
        ),
        *comparison_tables(findings, validations, results),
        *added_value_tables(findings, unseen),
        *cluster_exhibits(findings, validations, models, leading),
        *subgroup_exhibits(findings, unseen, results),
        *prevalence_exhibits(findings, unseen, settings.prevalences, models),
        *permutation_tests(findings, unseen, models),
        *on_size,
    ]
    for name, model in findings.models.items():
        if not model.automatic:
            models[name].exhibits += group_tables(name, model, validations)
    if results.advice:
        featured = models[results.advice.featured]
        featured.exhibits += window_table(featured, titles, outcome) + further_table(featured, titles, outcome)
        if results.advice.model == COMPARATOR:
            simple = models[COMPARATOR]
            simple.exhibits += parameter_tables(findings.models[COMPARATOR], simple.parameters)
    results.exhibits += describe_patients(findings, settings, models, earlier)
    return results


def _leading(results: OutcomeResults) -> list[str]:
    """The models of the main part's charts. Of many: the featured one, the best, and the added ones."""
    named = [name for name, model in results.models.items() if not model.automatic]
    if results.advice and len(named) > FEW_MODELS:
        named = [results.advice.featured, results.advice.best]
    return [name for name, model in results.models.items() if model.automatic or name in named]


def concluded(results: OutcomeResults, error: str) -> OutcomeResults:
    """With each model's verdict, and the advice. `error` is the key of the figure of error."""
    for name in results.models.keys() - {NO_PREDICTORS}:
        results.models[name].verdict = judge(name, results)
    results.advice = advise(results, error)
    return results
