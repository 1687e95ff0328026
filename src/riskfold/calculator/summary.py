"""The page's first screen: what is predicted, by when, for whom, from what, and how far to trust it."""

from dataclasses import dataclass
from itertools import accumulate

from riskfold.calculator.form import scale_in_words, timepoint_hint
from riskfold.core.text import listed, span_text
from riskfold.expressions.syntax import Call, Expression, Name, names, parse_accepted, walk
from riskfold.expressions.words import name_in_words, within_in_words
from riskfold.modelfile.file import Context, ModelFile
from riskfold.scales.glossary import Glossary

_MOST_NAMED = 5
_MEANINGS = {
    "AUC": "how often a patient with the outcome got a higher risk than one without: 0.5 is chance",
    "Ordinal C": "how often, of two patients at different levels, the higher was ranked so: 0.5 is chance",
    "Mean pairwise AUC": "how well two levels are told apart, on average: 0.5 is chance",
    "Polytomous discrimination index": "how often the patient at a level is picked out from one at each level",
    "Dynamic discrimination index": "the AUC averaged over time",
    "Brier score": "the mean squared error of the risks: lower is better",
    "Calibration slope": "1 where predictions are neither too extreme nor too cautious",
    "PPV": "the share of those predicted to have the outcome who had it",
    "NPV": "the share of those predicted not to have it who did not",
    "Predictable": "the share for whom it predicted either",
    "R²": "the share of the score's variance that is explained",
    "RMSE": "the root mean squared error, in points",
    "MAE": "the mean error, in points",
}


@dataclass(frozen=True)
class PageSummary:
    #: The outcome's label or, for want of one, its definition.
    outcome: str
    predicts: str
    #: The competing event in words, if there is one.
    competing: str
    #: A score's range and direction.
    scale: str
    #: Follows a risk or a score, as in "31% within 90 days". Empty where the reader chooses the period.
    period: str
    when: str
    basis: str
    evidence: str
    #: What the validated figures mean.
    key: str


def summary_of(file: ModelFile, glossary: Glossary) -> PageSummary:
    target, definition = file.target, _definition(file)
    words = glossary.words(definition)
    # A bare column's name tells a reader nothing that the outcome's own does not.
    if (
        isinstance(definition, Name)
        and definition.name.isidentifier()
        and words == name_in_words(definition.name)
    ):
        words = ""
    # A draft's name for it says nothing, so its column is a label too.
    has_label = target.label != target.name and (target.label != target.definition or target.name == "outcome")
    outcome = target.label if has_label else words or name_in_words(target.name)
    scale = _scale(file, definition, glossary) if target.type == "score" else ""
    predicts = (
        "The score to expect"
        if scale
        else f"The chance of {'each level of ' * bool(target.levels)}this outcome"
    )
    if words and words.casefold() != outcome.casefold() and not (has_label and glossary.is_code(definition)):
        predicts += f", defined as: {words}"
    competing = target.competing_label or (target.competing and glossary.words(target.competing))
    if competing:
        predicts += f", before the competing event ({competing})"
    period, when = _timing(file, definition, glossary)
    return PageSummary(
        outcome=outcome,
        predicts=f"{predicts}. {scale}".strip(),
        competing=competing,
        scale=scale,
        period=period,
        when=when,
        basis=_basis(file, glossary),
        evidence=_evidence(file.context),
        key=_key(file.context),
    )


def _definition(file: ModelFile) -> Expression:
    """For a time to event, which is stored as "time to EVENT (TIME)", the event."""
    text = file.target.definition or file.target.name
    if file.target.horizons and text.startswith("time to ") and text.endswith(")"):
        depths = accumulate({")": 1, "(": -1}.get(character, 0) for character in reversed(text))
        length = next((k + 1 for k, depth in enumerate(depths) if depth == 0), 0)
        text = text[len("time to ") : len(text) - length].strip()
    return parse_accepted(text)


def _timing(file: ModelFile, definition: Expression, glossary: Glossary) -> tuple[str, str]:
    """The period as a phrase, and as a sentence."""
    target, timepoints = file.target, file.recipe.timepoints
    if target.horizons:
        *shorter, longest = sorted(target.horizons)
        spans = listed([*(f"{horizon:g}" for horizon in shorter), span_text(longest, target.time_unit)])
        return "", f"Within a period that you choose. The study looked at {spans}."
    period, hint = target.period, ""
    if used := list(filter(None, (glossary.split(name)[0] for name in names(definition)))):
        last = max(used, key=lambda name: timepoints[name].at)
        period, hint = f"at {name_in_words(last)}", timepoint_hint(file, last)
    for part in walk(definition):
        if isinstance(part, Call) and part.function == "event_within":
            period, hint = within_in_words(part, target.time_unit), ""
    if not period:
        return "", "The study gives no time, other than any in the outcome's name."
    return period, f"{period[0].upper()}{period[1:]}{f': {hint} after the start' if hint else ''}."


def _scale(file: ModelFile, definition: Expression, glossary: Glossary) -> str:
    target = file.target
    scale = glossary.scale_of(definition.name) if isinstance(definition, Name) else None
    higher = target.higher or (scale.higher if scale else None)
    limits = "It runs from {:g} to {:g}. ".format(*target.range) if target.range else ""
    return limits + (f"Higher is {higher}." if higher else "The study does not say whether higher is better.")


def _basis(file: ModelFile, glossary: Glossary) -> str:
    needed = file.needed_names()
    inputs = [variable for variable in file.variables.inputs if variable.name in needed]
    scales = {scale.name: scale for variable in inputs if (scale := glossary.scale_of(variable.name))}
    parts = []
    for scale in scales.values():
        own = [variable for variable in inputs if glossary.scale_of(variable.name) is scale]
        points = sorted({v.timepoint for v in own if v.timepoint}, key=lambda n: file.recipe.timepoints[n].at)
        times = [*map(name_in_words, points), *["each visit"] * any(v.repeated for v in own)]
        text = f"{scale.label or scale.name} items"
        if times:
            text += f" at {listed(times)}"
        parts.append(f"{text} ({rated})" if (rated := scale_in_words(scale)) else text)
    others = [v.title + " at each visit" * v.repeated for v in inputs if not glossary.scale_of(v.name)]
    if len(others) > _MOST_NAMED:
        others[_MOST_NAMED - 1 :] = [f"and {len(others) - _MOST_NAMED + 1} more values"]
    return "; ".join([*parts, *others]) + "." if inputs else "None of the patient's values."


def _evidence(context: Context) -> str:
    patients = f"{context.patients:,} {'simulated ' * (context.simulated and not context.source)}patients"
    elsewhere = sum(validation.patients for validation in context.validations if validation.external)
    if elsewhere:
        made_up = ", simulated ones among them" if context.simulated and context.source else ""
        return f"Made from {patients}, and tested on {elsewhere:,} others{made_up}."
    return f"Made from {patients}, and not tested on another cohort."


def _key(context: Context) -> str:
    shown = {name for validation in context.validations for name in validation.figures}
    return " ".join(f"{name} is {meaning}." for name, meaning in _MEANINGS.items() if name in shown)
