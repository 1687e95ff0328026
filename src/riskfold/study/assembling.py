"""The step from findings to results. Every fit is done by now."""

from collections.abc import Sequence
from importlib import import_module
from platform import python_version

from riskfold.core.exhibits import Note
from riskfold.core.recipe import Recipe, Scale
from riskfold.core.version import __version__
from riskfold.expressions.expansion import spelt_out
from riskfold.expressions.words import name_in_words, outcome_unit
from riskfold.results.content import OutcomeResults, Results
from riskfold.results.description import describe_cohort, describe_external, describe_sample
from riskfold.results.disclosure import protected, protection_notes
from riskfold.results.evidence import add_evidence
from riskfold.results.outcome import analyse_outcome
from riskfold.results.sensitivity import sensitivity_table
from riskfold.scales.catalogue import load_scale, ranges, shipped
from riskfold.scales.glossary import Glossary
from riskfold.study.plan import Plan
from riskfold.validation.findings import OutcomeFindings
from riskfold.validation.folds import fingerprint


def assemble(plan: Plan, findings: Sequence[OutcomeFindings]) -> Results:
    study, settings = plan.study, plan.study.settings
    origins = [model.candidates[0].origin for model in study.models.values()]
    shareable = [protected(outcome) for outcome in findings]
    outcomes = {}
    for index, whole in enumerate(findings):
        results = outcomes[whole.name] = _outcome_results(plan, shareable[index], shareable[:index])
        results.external = {name: describe_sample(sample) for name, sample in whole.external.items()}
        results.exhibits += protection_notes(whole)
    return Results(
        title=study.title,
        population=settings.population,
        simulated=settings.simulated or any(origin and origin.simulated for origin in origins),
        seed=settings.seed,
        data_hash=fingerprint(*(records.fingerprint() for records in (plan.records, *plan.external.values()))),
        versions={"riskfold": __version__, "python": python_version()}
        | {package: import_module(package).__version__ for package in ("numpy", "scipy", "pandas", "numba")},
        study=study.as_run(),
        criteria={text: Glossary(plan.records.recipe).words(text) for text in settings.cohort.include},
        scales={scale.name: scale.label or scale.name for scale in _scales(plan.records.recipe)},
        definitions=plan.records.scale_definitions(study.expressions),
        cohort=describe_cohort(plan.records, plan.external, shareable, settings.report),
        external={name: describe_external(records) for name, records in plan.external.items()},
        outcomes=outcomes,
    )


def _outcome_results(
    plan: Plan, findings: OutcomeFindings, earlier: Sequence[OutcomeFindings]
) -> OutcomeResults:
    results = analyse_outcome(findings, plan.study.settings.report, earlier)
    results.exhibits += [
        Note(title=f"{name} could not be fitted", caption=cause, topic="performance", warning=True)
        for name, cause in findings.unfitted.items()
    ]
    recipe, settings = plan.records.recipe, findings.settings
    results.time_unit = outcome_unit(recipe.data, settings.time)
    expression = settings.value or settings.event or ""
    glossary = Glossary(recipe, time_unit=results.time_unit)
    words = glossary.words(expression)
    if isinstance(settings.competing, str):
        results.competing_in_words = settings.competing_label or glossary.words(settings.competing)
    results.in_words = "" if words == name_in_words(expression) else words
    if results.label == "outcome" or (results.label == expression and results.in_words):
        # A draft calls its outcome just that, and `validate` names one by its condition. Words say more.
        results.label, results.in_words = words, ""
    elif settings.label and glossary.is_code(expression):
        results.in_words = ""
    definition = spelt_out(findings.settings, plan.records.recipe.derived)
    for name, model in findings.models.items():
        results.models[name].exhibits += model.method.notes_on(definition)
        if cause := model.method.not_shipped:
            results.models[name].exhibits.insert(0, Note(title="No model file or calculator", caption=cause))
        add_evidence(results.models[name], model, model.evidence)
    if findings.variants:
        planned = next(outcome for outcome in plan.outcomes if outcome.name == findings.name)
        models = [name for name in findings.models if planned.models[name].wants_evidence]
        results.exhibits += sensitivity_table({"As in the study file": findings} | findings.variants, models)
    return results


def _scales(recipe: Recipe) -> list[Scale]:
    """Those that the study lists, and those whose total is a variable with the scale's name and range."""
    stated = {name.casefold(): variable.range for name, variable in recipe.variables.items()}
    totals = (load_scale(name) for name in shipped() if stated.get(name))
    return [
        *map(load_scale, recipe.data.scales),
        *(one for one in totals if stated[one.name] in ranges(one).values()),
    ]
