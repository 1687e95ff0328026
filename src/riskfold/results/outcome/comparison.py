"""Differences between models, on the same patients and the same folds."""

from collections.abc import Iterator, Sequence
from itertools import product

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Cell, Exhibit, Table
from riskfold.metrics.assessment import NAMES
from riskfold.results.content import OutcomeResults
from riskfold.results.outcome.validations import APPARENT, Validation, most_telling_first, on_fixed_models
from riskfold.validation.findings import NO_PREDICTORS, OutcomeFindings

_OVER_TIME = ("ddi", "integrated_error")
_SHORT = {"ddi": "dynamic AUC", "integrated_error": "integrated error"}

#: A model, the one that it is held against, and where.
_Match = tuple[str, str, Validation]


def comparison_tables(
    findings: OutcomeFindings, validations: Sequence[Validation], results: OutcomeResults
) -> list[Exhibit]:
    """For the main part, the featured model against each other in the basis; then every pair in every test."""
    outcome = findings.development.outcome
    usual = (outcome.discrimination, outcome.error)
    pairs = dict.fromkeys(pair for validation in validations for pair in validation.differences)
    every = [(*pair, validation) for pair, validation in product(pairs, most_telling_first(validations))]
    tables = [
        *_table("Differences between models", findings, results, every, usual),
        *_table("Differences between models over time", findings, results, every, _OVER_TIME),
    ]
    tables += _losses(findings, validations, results)
    if results.advice is None:
        return list(tables)
    featured = results.advice.featured
    main = [
        (featured, rival, validation)
        for validation, rival in product(validations, results.models[featured].differences)
        if validation.evaluation in results.basis and rival != NO_PREDICTORS
    ]
    keys = _OVER_TIME if results.measure in _OVER_TIME else usual
    return [
        *_table(f"Differences of {featured} from the other models", findings, results, main, keys, True),
        *tables,
    ]


def _losses(
    findings: OutcomeFindings, validations: Sequence[Validation], results: OutcomeResults
) -> Iterator[Table]:
    """For each model that simplifies another: both models' figures, and their difference."""
    outcome, models = findings.development.outcome, results.models
    for name, rival in product(models, repeat=2):
        if models[rival].method != models[name].simplifies:
            continue
        rows = [
            (one.title, NAMES[key].words, one.figures[name].get(key), one.figures[rival].get(key), gain)
            for one, key in product(validations, (outcome.discrimination, outcome.error, "log_loss"))
            if one.evaluation in results.basis
            and (gain := models[name].gain_over(rival, one.evaluation).defined(key))
        ]
        if rows:
            yield Table(
                title=f"What {name} loses against {rival}",
                caption="The price of simplicity, with 95% intervals. The difference is the first model's "
                "figure minus the second's, on the patients whom both answer. Higher is better for the "
                f"{NAMES[outcome.discrimination].in_a_sentence}, and lower for the others.",
                topic="comparison",
                columns=("Validation", "Figure", name, rival, "Difference"),
                rows=tuple(rows),
            )


def _table(
    title: str,
    findings: OutcomeFindings,
    results: OutcomeResults,
    matches: Sequence[_Match],
    keys: tuple[str, str],
    main: bool = False,
) -> list[Table]:
    outcome = findings.development.outcome
    rows: dict[tuple[str, ...], tuple[Cell, ...]] = {}
    apparent = False
    partial = any(figures.unanswered for _, _, validation in matches for figures in validation.figures.values())
    for name, rival, validation in matches:
        found = results.models[name].gain_over(rival, validation.evaluation)
        alike = all(found[key].lower == found[key].upper == 0 for key in keys if key in found)
        if all(key in found for key in keys) and not (main and alike):
            # Between two fixed models, every internal validation gives the same row.
            learner = max(findings.models[name], findings.models[rival], key=lambda model: model.method.learns)
            where = validation.title_for(learner)
            cells = (
                found.patients if partial else None,
                *(cell for key in keys for cell in _cells(found[key])),
            )
            rows[(where, rival) if main else (name, rival, where)] = cells
            apparent |= validation.kind == APPARENT and learner.method.learns
    caption = (
        "The model's figure minus the other's, on the patients whom both answer, with 95% intervals. The "
        "p-values are two-sided, and not corrected for the number of comparisons. A higher "
        f"{_SHORT.get(keys[0], NAMES[keys[0]].in_a_sentence)} and a lower "
        f"{NAMES[keys[1]].in_a_sentence} are better."
    )
    caption += " Apparent differences favour the more flexible model." * apparent
    heads = [
        head
        for word in (_SHORT.get(key, NAMES[key].in_a_sentence) for key in keys)
        for head in (f"Difference in {word}", f"p ({word})")
    ]
    table = Table(
        title=title,
        caption=caption
        + outcome.on_figures * (keys != _OVER_TIME)
        + on_fixed_models(findings, (match[2] for match in matches)),
        topic="comparison",
        role="comparison" if main else None,
        columns=(
            *(("Tested on", "Against") if main else ("Model", "Against", "Validation")),
            "Answered by both",
            *heads,
        ),
        rows=tuple((*lead, *cells) for lead, cells in rows.items()),
        formats=dict.fromkeys(heads[1::2], "p"),
    )
    return [table] if rows else []


def _cells(difference: Estimate) -> tuple[Cell, Cell]:
    return difference.model_copy(update={"p": None}), difference.p
