"""A methods section, written from the study as it ran: its patients, outcomes and models."""

import re
from collections.abc import Iterator
from typing import Any

from riskfold.core.text import code, counted, listed
from riskfold.expressions.words import name_in_words
from riskfold.outcomes import KINDS
from riskfold.report import methods_analysis as analysis
from riskfold.report.document import Gap, Paragraph, Section
from riskfold.report.references import Bibliography
from riskfold.report.wording import definition, meaning, mention, model_title, percent, sentence
from riskfold.results.content import ModelResults, Results
from riskfold.validation.findings import NO_PREDICTORS

MOST_NAMED_PREDICTORS = 25


def methods_section(results: Results, cite: Bibliography) -> Section:
    writers = (
        ("patients", "Patients and data", _patients),
        ("outcomes", "Outcomes", _outcomes),
        ("models", "Predictors and models", _models),
        ("predictions", "Predictions", _predictions),
        ("missing", "Missing values", _missing),
        ("validation", "Validation", analysis.validation),
        ("measures", "Measures of performance", analysis.measures),
        ("choice", "Choice of model", analysis.choice),
        ("fairness", "Fairness", analysis.fairness),
        ("further", "Further analyses", analysis.further),
        ("software", "Software and reproducibility", analysis.software),
    )
    parts = [
        Section(
            title,
            f"methods-{anchor}",
            [text if isinstance(text, Paragraph) else Paragraph(text) for text in write(results, cite) if text],
        )
        for anchor, title, write in writers
    ]
    return Section("Methods", "methods", [part for part in parts if part.blocks])


def _timepoint(name: str, point: dict[str, Any]) -> str:
    text = f"{name_in_words(name)}, at {point['at']:g}"
    if point.get("window"):
        text += f" (from {point['window'][0]:g} to {point['window'][1]:g})"
    if point.get("carry_forward_after"):
        text += (
            f", or else the last rating after {name_in_words(point['carry_forward_after'])}, carried forward"
        )
    return text


def _required(results: Results) -> list[str]:
    return list(results.study.get("cohort", {}).get("require", ()))


def _patients(results: Results, cite: Bibliography) -> Iterator[str | Paragraph]:
    data = results.study.get("data", {})
    text = "The data were simulated. " * results.simulated
    text += f"Population: {sentence(results.population)} " if results.population else ""
    if results.criteria:
        text += f"Criteria of entry: {'; '.join(results.criteria.values())}. "
    if required := _required(results):
        text += f"Patients needed a rating at {listed(map(name_in_words, required))}. "
    if results.cohort.clusters:
        text += f"Patients were clustered by {code(data.get('cluster') or '')}. "
    text += "Values were checked against their types and ranges, and rows for duplicates, before any analysis. "
    yield Paragraph(text, Gap("The source of the data, the setting, the dates, and the treatments given."))
    yield " ".join([*_timepoints(results), *_scales(results, cite)])


def _timepoints(results: Results) -> Iterator[str]:
    data, timepoints = results.study.get("data", {}), results.study.get("timepoints", {})
    if not timepoints:
        return
    clock = f"in {data['time_unit']}" if data.get("time_unit") else f"by {code(data.get('time') or '')}"
    yield f"Timepoints, {clock}: {'; '.join(_timepoint(*pair) for pair in timepoints.items())}."
    if any(point.get("window") for point in timepoints.values()):
        yield "The nearest rating within a window was used, and the earlier one on a tie."
    if data.get("duplicates", "error") != "error":
        yield f"Of conflicting ratings at one time, the {data['duplicates']} was taken."
    for name in results.external:
        own = results.study.get("external", {}).get(name, {}).get("timepoints", {})
        if changed := [_timepoint(key, point) for key, point in own.items() if point != timepoints.get(key)]:
            yield f"In the external cohort “{name}”, these differed: {'; '.join(changed)}."


def _scales(results: Results, cite: Bibliography) -> Iterator[str]:
    if scales := [label + cite.source_of(name) for name, label in results.scales.items()]:
        yield f"Ratings were on the {listed(scales)}."
    for name, (label, text) in results.definitions.items():
        yield (
            f"{label}, {code(name)}, was "
            f"{text if text.startswith('the ') else code(text)}{cite.source_of(name)}."
        )
    if derived := results.study.get("derived"):
        yield "Derived values were " + "; ".join(code(f"{n} = {text}") for n, text in derived.items()) + "."


def _outcomes(results: Results, _: Bibliography) -> Iterator[str | Paragraph]:
    for name, outcome in results.outcomes.items():
        text = f"{meaning(results, name)} {definition(results.study, name)}".strip()
        yield Paragraph(text, lead=f"{outcome.label or name}.")
    yield Paragraph(
        Gap("Why this outcome, who assessed it, how, and whether they were blind to the predictors.")
    )


def _predictors(name: str, model: ModelResults, study: dict[str, Any]) -> str:
    """A long list is given as the study file has it, where one entry can stand for a whole scale."""
    names, tail = model.predictors, ""
    if len(names) > MOST_NAMED_PREDICTORS:
        table = study.get("models", {}).get(name, {})
        own = study.get("comparator") if model.automatic else table.get("predictors")
        names, tail = own or study.get("predictors") or names, f" ({len(names):,} in all)"
    others = ["and others"] * (len(names) > MOST_NAMED_PREDICTORS)
    titles = (model.labels.get(name) or code(name) for name in names[:MOST_NAMED_PREDICTORS])
    return "; ".join([*titles, *others]) + tail


def _terms(model: ModelResults, cite: Bibliography) -> str:
    splines = listed(f"{title} ({knots} knots)" for title, knots in model.splines.items())
    text = f" Restricted cubic splines{cite['rms']} were used for {splines}." if splines else ""
    crossed = "; ".join(" × ".join(factors) for factors in model.interactions)
    return text + f" Interactions: {crossed}." * bool(crossed)


def _described(model: ModelResults, cite: Bibliography) -> str:
    """The works are cited where the method is named, and not after a detail that is riskfold's own."""
    first, *rest = re.split(r"(?<! al)\. (?=[A-Z])", model.description.strip().removesuffix("."), maxsplit=1)
    return ". ".join([first + cite.works(model.references), *rest]) + "."


def _models(results: Results, cite: Bibliography) -> Iterator[str | Paragraph]:
    """A model that is the same for several outcomes is described once, and so is a list of predictors."""
    first_with: dict[str, str] = {}
    outcomes_of: dict[tuple[str, str], list[str]] = {}
    for key, outcome in results.outcomes.items():
        for name, model in outcome.models.items():
            if model.automatic and name == NO_PREDICTORS:
                continue
            text = _described(model, cite)
            if (first := first_with.setdefault(text, name)) != name:
                text = f"As for {mention(first)}."
            if named := _predictors(name, model, results.study):
                first = first_with.setdefault(named, name)
                named = f"as for {mention(first)}" if first != name and len(model.predictors) > 3 else named
                text += f" {'Candidate predictors' if model.learns else 'Inputs'}: {named}."
            text += _terms(model, cite)
            if model.markers and not model.automatic:
                markers = (model.labels.get(marker) or code(marker) for marker in model.markers)
                text += f" Measured at each visit: {'; '.join(markers)}."
            outcomes_of.setdefault((model_title(name, model), text), []).append(f"“{outcome.label or key}”")
    for (title, text), outcomes in outcomes_of.items():
        yield Paragraph(
            f"For {listed(outcomes)}. " * (len(outcomes) < len(results.outcomes)) + text, lead=f"{title}."
        )
    yield Paragraph(Gap("Why these predictors; and how, when and by whom each was measured."))


def _predictions(results: Results, _: Bibliography) -> Iterator[str]:
    outputs = dict.fromkeys(KINDS[outcome.type].wording.prediction for outcome in results.outcomes.values())
    text = f"A model gives each patient a predicted {listed(outputs, 'or a predicted')}. "
    for key, outcome in results.outcomes.items():
        model = outcome.models[outcome.advice.featured] if outcome.advice else None
        if outcome.advice and model and model.threshold is not None and not model.rules:
            chosen = "which the study chose" if outcome.threshold else "the model’s default"
            text += (
                f"For “{outcome.label or key}”, {mention(outcome.advice.featured)} predicts the event from a "
            )
            text += f"risk of {percent(model.threshold, 1)}, {chosen}. "
    if analysis.fitted_here(results):
        text += (
            "Predictions were computed by riskfold from each fitted model. A final model that has a model file "
            "can be applied to new patients from that file, by `riskfold predict` or by its calculator."
        )
    yield text.strip()


def _missing(results: Results, cite: Bibliography) -> Iterator[str]:
    carried = any(point.get("carry_forward_after") for point in results.study.get("timepoints", {}).values())
    text = "Other than by carrying ratings forward as above, outcomes" if carried else "Outcomes"
    text += " were not imputed. No patient was excluded for a missing predictor"
    text += ", other than by the criteria above." if results.criteria or _required(results) else "."
    named = [pair for outcome in results.outcomes.values() for pair in outcome.models.items()]
    among = "In development" if analysis.fitted_here(results) else "In this study"
    if most := max((model.incomplete for _, model in named), default=0):
        at_most = "up to " * (most > 1) + counted(most, "patient")
        text += f" {among}, {at_most} lacked one or more of a model’s predictors."
    else:
        text += f" {among}, no patient lacked one."
    handling: dict[str, dict[str, None]] = {}
    for name, model in named:
        if model.on_missing and model.predictors and (model.incomplete or results.external):
            handling.setdefault(model.on_missing, {})[mention(name)] = None
    for name, model in named:
        if model.on_imputations and not model.automatic:
            how = f"{model.on_imputations.removesuffix('.')}{cite.of('bartlett', 'barnard')}."
            handling.setdefault(how, {})[mention(name)] = None
    text += " Any that an external cohort lacked was handled as follows." * bool(handling and not most)
    text += "".join(f" For {listed(names)}, {how[0].lower()}{how[1:]}" for how, names in handling.items())
    assessed = [figures for _, model in named for figures in model.performance.assessments]
    if any(figures.unanswered for figures in assessed):
        text += (
            " A model gave no prediction for a patient of whom too little was known, or whose values "
            "lay far beyond those that it was made for. They were counted, and left out of its figures."
        )
    if any(part.lost for figures in assessed for part in figures.at or [figures]):
        text += (
            " In measuring performance, patients lost to follow-up before a horizon were made up for by "
            f"weighting the others with the inverse of the probability of remaining followed{cite['graf']}."
        )
    yield text
