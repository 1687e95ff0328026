"""The files that a run writes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from riskfold.calculator.card import card_page
from riskfold.calculator.page import calculator_page
from riskfold.core.recipe import OutcomeSettings, Recipe
from riskfold.core.text import file_stems
from riskfold.expressions.expansion import spelt_out
from riskfold.expressions.syntax import Call, parse_accepted, unparse
from riskfold.metrics.assessment import Assessment
from riskfold.modelfile.file import Context, EntryCriterion, ModelFile, QuotedValidation, StoredBlock, Target
from riskfold.modelfile.points import Points
from riskfold.report.render import render
from riskfold.report.verdicts import headline_text
from riskfold.results.bands import risk_bands
from riskfold.results.basis import windows_behind
from riskfold.results.content import ModelResults, Results
from riskfold.results.disclosure import merged
from riskfold.results.leading import held_out, leading_figures
from riskfold.study.patient_tables import cohort_table, held_out_table
from riskfold.study.plan import Plan
from riskfold.validation.findings import OutcomeFindings
from riskfold.writing.csv_text import csv_bytes

ModelFiles = dict[tuple[str, str], ModelFile]


def model_files(plan: Plan, outcomes: Sequence[OutcomeFindings], results: Results) -> ModelFiles:
    """A file for each model that the study names and that can be evaluated on new patients."""
    files = {}
    for findings in outcomes:
        outcome, reported = findings.development.outcome, results.outcomes[findings.name]
        target = Target(
            name=findings.name,
            label=reported.label,
            type=outcome.kind,
            definition=spelt_out(findings.settings, plan.records.recipe.derived).definition,
            competing=findings.settings.competing or "",
            competing_label=findings.settings.competing_label,
            range=outcome.range,
            levels=outcome.levels,
            higher=findings.settings.higher,
            landmarks=outcome.landmarks,
            onset=_onset(findings.settings, plan.records.recipe),
            horizons=outcome.horizons,
            time_unit=reported.time_unit,
        )
        for name, found in findings.models.items():
            model = found.model
            if found.automatic or not isinstance(model.block, StoredBlock):
                continue
            context = Context(
                title=results.title,
                population=results.population,
                entry=tuple(EntryCriterion(when=text) for text in plan.study.settings.cohort.include),
                simulated=results.simulated,
                patients=reported.patients,
                events=reported.events,
                bands=tuple(risk_bands(outcome, merged(found.folds.predictions[0])))
                if found.folds.predictions
                else (),
                validations=tuple(_validations(reported.models[name])),
                verdict=headline_text(reported.models[name]).replace("`", ""),
            )
            if origin := found.method.origin:
                context = _with_origin(context, origin, found.method.learns)
            files[findings.name, name] = ModelFile(
                name=name,
                method=found.method_name,
                context=context,
                target=found.method.predicts(target),
                recipe=plan.records.recipe,
                variables=model.schema,
                block=model.block,
                threshold=model.threshold,
                most_unknown=model.most_unknown,
                correction=model.correction,
                recalibrations=model.recalibrations,
            )
    return files


def _onset(settings: OutcomeSettings, recipe: Recipe) -> str:
    event = spelt_out(settings.model_copy(update={"value": settings.event}), recipe.derived).value
    match parse_accepted(event or "0"):
        case Call("not", (Call("missing", (Call("first_time", (condition,)),)),)):
            return unparse(condition)
    return ""


def _with_origin(here: Context, origin: Context, recalibrated: bool) -> Context:
    """A model made elsewhere keeps its own patients and, unless it was changed, its earlier validations."""
    source = f"Recalibrated to {here.patients:,} patients of this study. " * recalibrated + origin.source
    return here.model_copy(
        update={
            "population": here.population if recalibrated else origin.population or here.population,
            "entry": here.entry if recalibrated else origin.entry or here.entry,
            "source": source,
            "patients": origin.patients,
            "events": origin.events,
            "validations": here.validations + (() if recalibrated else origin.validations),
        }
    )


def _validations(model: ModelResults) -> Iterator[QuotedValidation]:
    settings: list[tuple[str, bool, Assessment | None]] = [
        *((f"External cohort: {name}", True, figures) for name, figures in model.performance.external.items()),
        (
            "Clusters left out in turn" if model.learns else "This study's patients, within clusters",
            not model.learns,
            model.performance.left_out_summary,
        ),
        ("Cross-validation" if model.learns else "This study's patients", not model.learns, held_out(model)),
    ]
    for setting, external, assessment in settings:
        if assessment and assessment.get("patients"):
            figures, windows = leading_figures(assessment), len(windows_behind(assessment))
            window = f", mean over {windows} periods" * (windows > 1)
            yield QuotedValidation(
                setting=setting + window, external=external, patients=assessment["patients"], figures=figures
            )


def output_files(
    results: Results, outcomes: Sequence[OutcomeFindings], models: ModelFiles, map: Callable[..., Any]
) -> dict[str, bytes]:
    """Each file's content, by its path in the output folder."""
    files = render(results, map=map)
    files["results.json"] = results.model_dump_json(indent=1).encode()
    for stem, model in zip(
        file_stems(f"{outcome}-{name}" for outcome, name in models), models.values(), strict=True
    ):
        files[f"models/{stem}.json"] = model.model_dump_json().encode()
        files[f"calculators/{stem}.html"] = calculator_page(model).encode()
        if isinstance(model.block, Points):
            files[f"calculators/{stem}.card.html"] = card_page(model, model.block).encode()
    for stem, findings in zip(file_stems(findings.name for findings in outcomes), outcomes, strict=True):
        for kind, table in (("cohort", cohort_table(findings)), ("predictions", held_out_table(findings))):
            files[f"private/{stem}.{kind}.csv"] = csv_bytes(
                table.assign(simulated=True) if results.simulated else table
            )
    return files
