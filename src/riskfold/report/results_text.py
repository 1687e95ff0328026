"""The results, the abstract and the supplement, as sections."""

from collections.abc import Iterator, Sequence

from riskfold.core.exhibits import Role
from riskfold.core.text import code, counted, listed, span_text
from riskfold.report.answer import answer, warnings_in, warnings_of
from riskfold.report.document import Entry, Gap, Hyperlink, Paragraph, Run, Section
from riskfold.report.outline import WHOLE_MODEL, Outline, in_full
from riskfold.report.verdicts import statements, where
from riskfold.report.wording import capitalised, introduced, model_title, period, sentence
from riskfold.results.content import ModelResults, OutcomeResults, Results, SampleResults

#: What the text says of the exhibits with each role, before it points to them.
_POINTERS: dict[Role, str] = {
    "flow": "The flow of patients is in",
    "table_one": "Their characteristics are in",
    "distribution": "Their outcomes are in",
    "cohorts": "The cohorts are compared in",
    "performance": "Performance is given in",
    "comparison": "The models are compared in",
    "discrimination": "Discrimination is shown in",
    "calibration": "Calibration is shown in",
    "decision": "Decision curves are in",
    "clusters": "Performance in each cluster is in",
    "fairness": "Discrimination and calibration by subgroup are in",
    "specification": "The model is set out in",
    "parameters": "The model’s parameters are in",
    "updating": "Its recalibration is in",
    "effects": "The effects of its predictors are in",
    "nomogram": "It is drawn as a nomogram in",
}


def results_section(results: Results, outline: Outline) -> Section:
    patients = Section("Patients", "patients", [Paragraph(*_patients(results, outline)), *outline.patients])
    patients.blocks += _warnings(warnings_in(results.cohort.exhibits))
    parts, others = [patients], Section("Secondary outcomes", "outcomes-secondary")
    for index, name in enumerate(results.outcomes, 1):
        if in_full(name, results):
            parts.append(_outcome(name, index, results, outline))
        else:
            others.blocks.append(_in_brief(name, index, results, outline))
    return Section("Results", "results", [*parts, *[others] * bool(others.blocks)])


def _patients(results: Results, outline: Outline) -> Iterator[Run]:
    for name, cohort in {"": results.cohort, **results.external}.items():
        read = cohort.flow[0].remaining
        eligible = "all eligible" if read == cohort.patients else f"of whom {cohort.patients:,} were eligible"
        yield f"{f'The external cohort “{name}”' if name else 'The data'} held {counted(read, 'patient')}, "
        yield f"{eligible}. "
    if results.cohort.clusters:
        yield f"The study’s patients came from {counted(results.cohort.clusters, 'cluster')}. "
    yield from _pointers(outline.patients, outline.supplement[""])


def _pointers(main: Sequence[Entry], further: Sequence[Entry]) -> Iterator[Run]:
    """`further` are in the supplement."""
    entries = [*main, *further]
    for role, words in _POINTERS.items():
        own: list[Entry | Hyperlink] = [
            entry for entry in entries if entry.exhibit.role == role and entry.number
        ]
        if role == "specification":
            notes = [entry for entry in main if entry.exhibit.role == role and not entry.number]
            own += [Hyperlink("the text below", note.anchor) for note in notes[:1]]
            notes = [entry for entry in further if entry.exhibit.role == role and not entry.number]
            own += [Hyperlink(f"“{note.exhibit.title}” in the supplement", note.anchor) for note in notes[:1]]
        for index, entry in enumerate(own):
            yield f"{words} " if not index else " and " if entry is own[-1] else ", "
            yield entry
        yield ". " * bool(own)


def _sample(sample: OutcomeResults | SampleResults) -> str:
    events = "" if sample.events is None else f" with {counted(sample.events, 'event')}"
    return counted(sample.patients, "patient") + events


def _analysed(outcome: OutcomeResults) -> str:
    samples = [_sample(outcome), *(f"{_sample(one)} in “{name}”" for name, one in outcome.external.items())]
    text = f"The analysis had {samples[0]}."
    if outcome.competing_events is not None:
        text += f" A competing event ended follow-up for {counted(outcome.competing_events, 'patient')}."
    if outcome.median_follow_up is not None:
        follow_up = span_text(outcome.median_follow_up, outcome.time_unit)
        text += f" Median follow-up, by the reverse Kaplan-Meier method, was about {follow_up}."
    return text + f" External validation had {listed(samples[1:])}." * bool(outcome.external)


def _findings(name: str, outcome: OutcomeResults) -> Paragraph:
    model = outcome.models[name]
    text = " ".join(one.in_prose for one in statements(model, outcome.time_unit))
    if (inner := model.evidence.inner) and inner.settings and not model.automatic:
        chosen = "; ".join(f"{key.replace('_', ' ')} {code(value)}" for key, value in inner.settings.items())
        text += f" For the final model, inner validation chose: {chosen}."
    return Paragraph(text, lead=f"{model_title(name, model)}.")


def _warnings(found: Sequence[tuple[str, str]]) -> list[Paragraph]:
    return [Paragraph(text, lead=f"{title}.") for title, text in found]


def _account(name: str, results: Results) -> list[Paragraph]:
    """Who was analysed, which model was chosen, and how it did."""
    outcome = results.outcomes[name]
    found, advice = answer(outcome), outcome.advice
    described = dict.fromkeys((advice.subject, advice.featured)) if advice else {}
    return [
        Paragraph(_analysed(outcome)),
        Paragraph(" ".join([found.conclusion, *found.reasons])),
        *(_findings(key, outcome) for key in described),
        *[Paragraph(" ".join(found.benefit), lead="Net benefit.")] * bool(found.benefit),
        *_warnings(warnings_of(outcome, results)),
    ]


def _outcome(name: str, index: int, results: Results, outline: Outline) -> Section:
    outcome, main = results.outcomes[name], outline.main[name]
    featured = outcome.advice.featured if outcome.advice else None
    shown = {*WHOLE_MODEL, *(entry.exhibit.role for entry in main)}
    further = [
        one for one in outline.supplement[name] if one.about == featured and one.exhibit.role not in shown
    ]
    further += _long_parts(name, results, outline)
    rest = "Further results are in ", Hyperlink("the supplement", f"supplement-{index}"), "."
    shipped = featured and outcome.models[featured].learns and not outcome.models[featured].not_shipped
    in_file = "The full model, with all its terms and digits, is in its model file. " * bool(shipped)
    pointers = Paragraph(*_pointers(main, further), in_file, *rest)
    return Section(outcome.label or name, f"outcome-{index}", [*_account(name, results), pointers, *main])


def _in_brief(name: str, index: int, results: Results, outline: Outline) -> Paragraph:
    outcome = results.outcomes[name]
    told = statements(outcome.models[outcome.advice.subject], outcome.time_unit) if outcome.advice else []
    text = " ".join([answer(outcome).conclusion, *(one.in_prose for one in told[:1])])
    tables = [one for one in outline.supplement[name] if one.exhibit.role == "performance" and not one.about]
    tables += _long_parts(name, results, outline)
    rest = "The rest is in ", Hyperlink("the supplement", f"supplement-{index}"), "."
    return Paragraph(f"{text} ", *_pointers((), tables), *rest, lead=f"{outcome.label or name}.")


def supplement_section(results: Results, outline: Outline) -> Section:
    """A section for the cohorts and for each outcome, and in those, one for each cohort or model."""
    cohorts = {"": "All patients"} | {name: f"External cohort: {name}" for name in results.external}
    parts = [Section("Patients", "supplement-0", _parts(outline.supplement[""], cohorts, "supplement-0", {}))]
    for index, (name, outcome) in enumerate(results.outcomes.items(), 1):
        models = outcome.own_first()
        titles = {"": "All models"} | {key: model_title(key, model) for key, model in models.items()}
        leads = {key: [Paragraph(*_findings(key, outcome).runs)] for key in models if not models[key].automatic}
        leads[""] = [] if in_full(name, results) else _account(name, results)
        anchor = f"supplement-{index}"
        parts.append(
            Section(outcome.label or name, anchor, _parts(outline.supplement[name], titles, anchor, leads))
        )
    return Section("Supplement", "supplement", [part for part in parts if part.blocks])


def _parts(
    entries: Sequence[Entry], titles: dict[str, str], anchor: str, leads: dict[str, list[Paragraph]]
) -> list[Paragraph | Entry | Section]:
    parts = [
        Section(
            title,
            f"{anchor}-{index}",
            [*leads.get(key, ()), *(one for one in entries if one.about == key)],
        )
        for index, (key, title) in enumerate(titles.items())
    ]
    return [part for part in parts if part.blocks]


def _long_parts(name: str, results: Results, outline: Outline) -> list[Entry]:
    """What the supplement has of the model to use, and of the featured one."""
    advice = results.outcomes[name].advice
    own = [one for one in outline.supplement[name] if advice and one.about in (advice.subject, advice.featured)]
    return [one for role in WHOLE_MODEL for one in own if one.exhibit.role == role]


def appendix_section(results: Results, outline: Outline) -> Section:
    """Whatever of each featured model is too long for the main part. The entries are the supplement's."""
    parts: list[Paragraph | Entry | Section] = []
    for index, (name, outcome) in enumerate(results.outcomes.items(), 1):
        if whole := _long_parts(name, results, outline):
            several = len(results.outcomes) > 1
            parts += [Section(outcome.label or name, f"appendix-{index}", [*whole])] if several else whole
    return Section("Appendix: details of the model", "appendix", parts)


def abstract_section(results: Results) -> Section:
    """Of the first outcome."""
    name, outcome = next(iter(results.outcomes.items()))
    named = {key: model for key, model in outcome.models.items() if not model.automatic}
    aim = "develop and validate" if any(model.learns for model in named.values()) else "validate"
    if outcome.advice and outcome.advice.reason == "not_validated":
        aim = "develop"
    what = f"“{outcome.label or name}” {period(results, name)}".strip()
    found, text = answer(outcome), _analysed(outcome)
    conclusions = [found.conclusion]
    if outcome.advice:
        subject, model = outcome.advice.subject, outcome.models[outcome.advice.subject]
        told = statements(model, outcome.time_unit)
        grounds = (
            capitalised(one.grounds) + "."
            for one in told
            if one.explains or one.question in ("discrimination", "calibration")
        )
        text += f" Figures are for {introduced(subject, model)}, with 95% intervals. "
        text += " ".join([*grounds, *found.benefit])
        # The conclusion itself tells of miscalibration.
        doubts = (
            one for one in told if one.tone != "good" and (one.question, one.tone) != ("calibration", "poor")
        )
        conclusions += (f"{one.clause}." for one in doubts if outcome.advice.model)
    paragraphs = [
        Paragraph(Gap("Why this prediction matters, and to whom."), lead="Background."),
        Paragraph(
            f"To {aim} {'a model' if len(named) == 1 else 'models'} to predict {what}.", lead="Objective."
        ),
        Paragraph(*_design(results, outcome, named), Gap("The design, setting and dates."), lead="Methods."),
        Paragraph(text.strip(), lead="Results."),
        Paragraph(" ".join(conclusions) + " ", Gap("What follows for practice."), lead="Conclusions."),
        Paragraph(Gap("The registry and number, or that there is none."), lead="Registration."),
    ]
    return Section("Abstract", "summary", list(paragraphs))


def _design(results: Results, outcome: OutcomeResults, named: dict[str, ModelResults]) -> Iterator[str]:
    yield "The data were simulated. " * results.simulated
    yield f"Population: {sentence(results.population)} " * bool(results.population)
    yield f"Outcome: {outcome.label}{f' ({outcome.in_words})' * bool(outcome.in_words)}. "
    if outcome.advice:
        methods = listed(dict.fromkeys(model.long_name or model.method for model in named.values()))
        candidates = len({name for one in named.values() if one.learns for name in one.variables})
        tests = listed(where(one, named[outcome.advice.featured]) for one in outcome.basis)
        drawn = f", drawing on {counted(candidates, 'candidate predictor')}," * bool(candidates)
        models = f"the {methods}" if len(named) == 1 else f"{len(named)} models ({methods})"
        yield f"We assessed {models}{drawn}{f' {tests}' * (tests != 'in this study')}. "
    if others := len(results.outcomes) - 1:
        yield f"The main text also gives {counted(others, 'secondary outcome')}. "
