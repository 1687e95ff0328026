"""Performance within subgroups: those that a study names, and those by which fairness is assessed unasked."""

from collections.abc import Sequence

import pandas as pd

from riskfold.core.exhibits import Chart, Exhibit
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.results.content import ModelResults, OutcomeResults, Subgroup
from riskfold.results.divisions import Divisions
from riskfold.results.groups import is_cut
from riskfold.results.outcome.breakdowns import MOST_MARKS, Part, breakdown_tables, forest_panels
from riskfold.results.outcome.validations import (
    LEFT_OUT,
    Validation,
    asked_for,
    on_fixed_models,
    validation_title,
)
from riskfold.results.settings import ReportSettings
from riskfold.validation.findings import OutcomeFindings


def enter_subgroups(
    findings: OutcomeFindings,
    validations: Sequence[Validation],
    settings: ReportSettings,
    results: dict[str, ModelResults],
) -> list[str]:
    """Enter each subgroup's figures in `results`, and return the titles of the traits."""
    traits = []
    for validation in validations:
        divisions = Divisions(findings, settings, validation.cohort)
        for trait, groups in divisions.subgroups.items():
            traits.append(trait)
            cut, incomplete = is_cut(divisions.traits[trait]), bool(pd.isna(divisions.traits[trait]).any())
            for name in asked_for(findings, validation):
                figures, _ = validation.by_part(name, groups, validation.folds_for(findings.models[name]))
                results[name].performance.subgroups += (
                    Subgroup(
                        evaluation=validation.evaluation,
                        trait=trait,
                        label=label,
                        figures=found,
                        cut=cut,
                        incomplete=incomplete,
                    )
                    for label, found in zip(groups.labels, figures, strict=True)
                )
    return list(dict.fromkeys(traits))


def subgroup_exhibits(
    findings: OutcomeFindings, validations: Sequence[Validation], results: OutcomeResults
) -> list[Exhibit]:
    """Also enters each model's tables in `results`. The chart is of the first of `validations`."""
    outcome = findings.development.outcome
    caption = f"Subgroups of under {SMALLEST_GROUP} patients are merged with another. "
    within = "With clusters, discrimination is within them, and calibration is the mean over them. "
    for name, model in results.models.items():
        titles = {one.evaluation: one.title_for(findings.models[name]) for one in validations}
        groups = model.performance.subgroups
        # An external cohort may lack the columns.
        main = [group for group in groups if group.evaluation in results.basis] or groups
        others = [group for group in groups if group not in main]
        for part, shown in (("subgroup", main), ("subgroup, in other tests", others)):
            rows: list[Part] = [((titles[one.evaluation], _label(one)), one.figures) for one in shown]
            clustered = any(one.evaluation.setting == LEFT_OUT for one in shown)
            tables = breakdown_tables(
                part, ("Validation", "Subgroup"), rows, outcome, caption + within * clustered
            )
            if tables and shown is main:
                tables[0] = tables[0].model_copy(update={"role": "fairness", "supplementary": False})
            model.exhibits += tables
    return _forest(findings, validations[0], results)


def _label(group: Subgroup) -> str:
    return f"{group.trait}: {group.label}"


def _forest(findings: OutcomeFindings, validation: Validation, results: OutcomeResults) -> list[Exhibit]:
    outcome = findings.development.outcome
    charted = {
        name: [
            one for one in results.models[name].performance.subgroups if one.evaluation == validation.evaluation
        ]
        for name in asked_for(findings, validation)
    }
    labels = [_label(group) for group in next(iter(charted.values()), [])]
    most = max(10, MOST_MARKS // max(len(charted), 1))
    figures = {name: [group.figures for group in groups[:most]] for name, groups in charted.items()}
    panels = forest_panels(outcome, labels[:most], figures)
    caption = (
        f"{validation_title(findings, validation)}, with 95% intervals. Each model is the one for all "
        f"patients, and is not refitted to a subgroup.{outcome.on_figures}"
        f"{on_fixed_models(findings, [validation])}"
    ) + " Further subgroups are in each model's tables." * (len(labels) > most)
    chart = Chart(title="Performance by subgroup", caption=caption, topic="transport", panels=panels)
    return [chart] if panels else []
