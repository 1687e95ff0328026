"""PPV and NPV where the event is more or less common."""

from collections.abc import Sequence

import numpy as np

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Cell, Chart, Exhibit, Panel, Series, Table
from riskfold.metrics.assessment import Assessment
from riskfold.metrics.proportions import predictive_values
from riskfold.results.content import ModelResults
from riskfold.results.outcome.validations import Validation, asked_for, validation_title
from riskfold.validation.findings import OutcomeFindings

ASSUMPTION = "By Bayes's rule, which assumes that sensitivity and specificity stay as they are."


def prevalence_exhibits(
    findings: OutcomeFindings,
    validations: Sequence[Validation],
    prevalences: Sequence[float],
    results: dict[str, ModelResults],
) -> list[Exhibit]:
    """Also enters each model's table in `results`. The chart is of an external cohort if there is one."""
    own = findings.development.outcome.prevalence
    if own is None:
        return []
    listed = sorted({*prevalences, round(own, 2)} - {0.0, 1.0})
    models = [name for name in asked_for(findings, validations[0]) if not findings.models[name].is_constant]
    for name in models:
        usable = {
            s.title_for(findings.models[name]): s.figures[name] for s in validations if _has_rates(s, name)
        }
        results[name].exhibits += [_table(usable, listed)] if usable else []
    validation = validations[min(1, len(validations) - 1)]
    at = np.linspace(0.02, 0.98, 49)
    curves = {
        name: predictive_values(figures["sensitivity"].estimate, figures["specificity"].estimate, at)
        for name in models
        if _has_rates(validation, name) and (figures := validation.figures[name])
    }
    panels = []
    for k, label in enumerate(("PPV", "NPV")):
        series = tuple(Series(label=name, x=tuple(at), y=tuple(c[k].round(4))) for name, c in curves.items())
        panels.append(Panel(x_label="Prevalence", y_label=label, series=series, x_range=(0, 1), y_range=(0, 1)))
    caption = f"{validation_title(findings, validation)}. {ASSUMPTION}"
    chart = Chart(title="PPV and NPV by prevalence", caption=caption, topic="transport", panels=tuple(panels))
    return [chart] if curves else []


def _has_rates(validation: Validation, name: str) -> bool:
    figures = validation.figures.get(name, Assessment())
    return all(map(figures.defined, ("sensitivity", "specificity")))


def _table(validations: dict[str, Assessment], prevalences: Sequence[float]) -> Table:
    heads = [
        f"{title}: {value}" if len(validations) > 1 else value
        for title in validations
        for value in ("PPV", "NPV")
    ]
    rows: list[tuple[Cell, ...]] = [
        (
            f"{prevalence * 100:g}%",
            *(cell for figures in validations.values() for cell in _adjusted(figures, prevalence)),
        )
        for prevalence in prevalences
    ]
    caption = (
        f"{ASSUMPTION} The development cohort's own prevalence is among the rows. The 95% intervals follow "
        "from those of the likelihood ratios."
    )
    return Table(
        title="PPV and NPV at other prevalences",
        caption=caption if len(validations) > 1 else f"{next(iter(validations))}. {caption}",
        topic="transport",
        columns=("Prevalence", *heads),
        rows=tuple(rows),
        formats=dict.fromkeys(heads, "percent"),
        supplementary=True,
    )


def _adjusted(figures: Assessment, prevalence: float) -> tuple[Estimate, Estimate]:
    ppv, npv = predictive_values(figures["sensitivity"].estimate, figures["specificity"].estimate, prevalence)

    def risks(ratio: Estimate) -> list[float]:
        ends = np.array([ratio.lower, ratio.upper], dtype=np.float64) * prevalence
        return (ends / (ends + 1 - prevalence)).tolist()

    least, most = risks(figures["negative_likelihood_ratio"])
    positive = Estimate.of(float(ppv), *risks(figures["positive_likelihood_ratio"]))
    return positive, Estimate.of(float(npv), 1 - most, 1 - least)
