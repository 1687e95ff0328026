"""`riskfold check`: the cohort, its problems and the time that a run will take."""

from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.table import Column, Table

from riskfold.core.flow import FlowStep
from riskfold.core.text import listed
from riskfold.study.plan import Plan
from riskfold.study.timing import fold_seconds
from riskfold.validation.cores import core_count
from riskfold.validation.loop import OutcomePlan

MOST_NAMED = 10
OFTEN_MISSING = 0.2


def print_check(plan: Plan, console: Console) -> None:
    if plan.study.settings.simulated:
        console.print("These data are simulated.", style="bold yellow")
    cohorts = {"Cohort": plan.records} | {f"External cohort {name}": r for name, r in plan.external.items()}
    for title, records in cohorts.items():
        _print_flow(console, title, records.flow, records.problems)
    for outcome in plan.outcomes:
        records, events = outcome.development.records, outcome.development.outcome.events
        title = f"Outcome {outcome.name}: {len(records):,} patients" + (
            "" if events is None else f", {events:,} events"
        )
        problems = [problem for problem in records.problems if problem not in plan.records.problems]
        _print_flow(console, title, records.flow[len(plan.records.flow) :], problems)
        _print_windows(console, outcome)
        _print_missing(console, outcome)
    if not any(outcome.models for outcome in plan.outcomes):
        console.print("\nThe data can be read. To run the study, add an outcome and a model.")
        return
    with console.status("Timing one fold of each model"):
        fits, seconds, cores = 0, 0.0, core_count()
        for outcome in plan.outcomes:
            for name, model in outcome.models.items():
                count = outcome.most_fits(name)
                fits, seconds = (
                    fits + count,
                    seconds + count * fold_seconds(model.job, outcome.outer, count / cores),
                )
    console.print(
        f"\nReady to run. Expected run time: about {_duration(5 + seconds / cores)} on {cores} cores, "
        f"for {fits:,} outer fits."
    )


def _print_flow(console: Console, title: str, flow: Sequence[FlowStep], problems: Sequence[str]) -> None:
    console.print(f"\n{title}", style="bold")
    if flow:
        table = Table("Step", "Excluded", "Remaining", box=None)
        table.columns[1].justify = table.columns[2].justify = "right"
        for step in flow:
            by_cluster = [f"{name}: {count:,}" for name, count in step.excluded_by_cluster.items() if count]
            detail = f" ({', '.join(by_cluster)})" if 0 < len(by_cluster) <= 12 else ""
            table.add_row(
                step.reason + detail, f"{step.excluded:,}" if step.excluded else "", f"{step.remaining:,}"
            )
        console.print(table)
    for problem in problems:
        console.print(f" ! {problem}", style="yellow")


def _print_windows(console: Console, plan: OutcomePlan) -> None:
    outcome = plan.development.outcome
    if not outcome.in_windows:
        return
    table = Table(
        *(Column(head, justify="right") for head in ("Landmark", "Horizon", "At risk", "Events")), "", box=None
    )
    for (landmark, horizon), events in outcome.in_windows.items():
        counts = f"{events.at_risk.sum():,}", f"{events.y.sum():,.0f}"
        table.add_row(f"{landmark:g}", f"{horizon:g}", *counts, events.no_contrast)
    console.print(table)
    for warning in outcome.warnings():
        console.print(f" ! {warning.caption}", style="yellow")


def _print_missing(console: Console, plan: OutcomePlan) -> None:
    shares = {
        predictor.name: share
        for cohort in (model.job.cohort for model in plan.models.values() if not model.automatic)
        for predictor, share in zip(cohort.schema.predictors, np.isnan(cohort.x).mean(axis=0), strict=True)
        if share
    }
    worst = sorted(shares, key=shares.__getitem__, reverse=True)
    if worst:
        named = [f"`{name}` {max(shares[name], 0.01):.0%}" for name in worst[:MOST_NAMED]]
        rest = [f"{len(worst) - MOST_NAMED} more"] * (len(worst) > MOST_NAMED)
        console.print(f" Missing predictors: {listed(named + rest)}.")
    if worst and shares[worst[0]] > OFTEN_MISSING:
        advice = (
            'A blank counts as unknown. If it means "none" or "does not apply", put that value in the data.'
        )
        console.print(f" ! {advice}", style="yellow")


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{5 * round(seconds / 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
