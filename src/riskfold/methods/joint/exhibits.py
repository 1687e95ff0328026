"""Exhibits of the reported fit. Trajectories are means of groups, and the one patient shown is made up."""

from dataclasses import replace

import numpy as np

from riskfold.core.cohort import Cohort, Visits
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Chart, Exhibit, Note, Panel, Series, Table
from riskfold.core.prediction import Prediction
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.text import listed, span_text, with_unit
from riskfold.core.types import Floats, Ints
from riskfold.features.design import design_notes
from riskfold.methods.exhibits.coefficients import contrast_in_words, step_in_words
from riskfold.methods.joint.parameters import CAUSES, LINK_WORDS, tags
from riskfold.methods.joint.sampler import CHAINS, MAX_RHAT, MIN_ESS
from riskfold.methods.joint.search import own_value_notes
from riskfold.methods.joint.summary import Reported
from riskfold.methods.joint.tables import LINKS
from riskfold.metrics.proportions import Z95
from riskfold.modelfile.dynamic import Dynamic
from riskfold.outcomes import Survival

_BINS, _SYNTHETIC_VISITS, _MOST_COMPARED = 8, 13, 2000
#: By the power of the unit of time that a link carries.
_PER_UNIT = {0: "per unit", -1: "per unit per unit of time", 1: "per unit × unit of time"}


def of_final_fit(train: Cohort, reported: Reported, validated: Dynamic) -> tuple[Exhibit, ...]:
    """`validated` is the same model, fitted as it is in the folds."""
    return (
        *notes(train, reported),
        *_trajectories(train),
        *_hazard_ratios(train, reported),
        *_parameters(train, reported),
        *_synthetic_patient(train, reported),
        *_convergence(reported),
        *_approximation(train, reported, validated),
    )


def notes(train: Cohort, reported: Reported) -> list[Note]:
    """What the model left out, or treated specially."""
    block, competing = reported.block, train.outcome_as(Survival).competing
    found = list(design_notes(block.design, train.schema))
    if left_out := own_value_notes(train.schema, block.markers, reported.laplace.posterior.candidate.hazard):
        found.append(Note(title="The marker's baseline value", caption=" ".join(left_out)))
    if competing is not None and competing.any() and block.causes == 1:
        caption = (
            f"Fewer than {SMALLEST_GROUP} patients had a competing event. That is too few for a hazard "
            "of its own, so their follow-up counts as censored, and no risk of a competing event is given."
        )
        found.append(Note(title="Too few competing events", caption=caption))
    return found


def _trajectories(train: Cohort) -> list[Exhibit]:
    outcome = train.outcome_as(Survival)
    assert train.visits is not None
    visits, panels = train.visits.until(outcome.time), []
    # Bins hold about equally many visits, as far as tied times allow.
    edges = np.unique(np.quantile(visits.time, np.arange(1, _BINS) / _BINS, method="lower"))
    bins, patient = np.searchsorted(edges, visits.time), visits.patient
    groups = {"No event": ~outcome.follow_up.ended, "Event": outcome.event}
    groups |= {} if outcome.competing is None else {"Competing event": outcome.competing}
    for marker, values in zip(train.schema.markers, visits.values.T, strict=True):
        series = []
        for label, group in groups.items():
            rows = np.isfinite(values) & group[patient]
            cells = (rows & (bins == b) for b in range(len(edges) + 1))
            points = [p for cell in cells if (p := _bin(patient[cell], visits.time[cell], values[cell]))]
            if points:
                x, y, lower, upper = zip(*points, strict=True)
                series.append(Series(label=label, x=x, y=y, lower=lower, upper=upper))
        if series:
            panels.append(
                Panel(x_label=with_unit("Time", outcome.unit), y_label=marker.title, series=tuple(series))
            )
    caption = (
        f"Means with 95% intervals, in spans of time with at least {SMALLEST_GROUP} patients. Later means "
        "are of those still followed without the event, so a curve is not any one patient's course."
    )
    title = f"The marker{'s' * (len(panels) > 1)} over time, by outcome"
    return [Chart(title=title, caption=caption, panels=tuple(panels))] if panels else []


def _bin(patient: Ints, time: Floats, value: Floats) -> tuple[float, ...]:
    """The mean time, and the mean value with its limits, counting each patient once. Too few give nothing."""
    _, index, counts = np.unique(patient, return_inverse=True, return_counts=True)
    if len(counts) < SMALLEST_GROUP:
        return ()
    means = np.bincount(index, value) / counts
    mean, margin = means.mean(), Z95 * means.std(ddof=1) / len(counts) ** 0.5
    return (np.bincount(index, time) / counts).mean(), mean, mean - margin, mean + margin


def _hazard_terms(train: Cohort, reported: Reported) -> list[tuple[str, str, str, float]]:
    """For one cause, each term's name and title, what its hazard ratio is for, and the size of a usual step."""
    posterior, schema, design = reported.laplace.posterior, train.schema, reported.block.design
    names, terms, links = design.names(schema), [], posterior.candidate.links
    for k, (tag, _) in enumerate(tags(posterior)):
        marker, scale = schema.markers[reported.block.markers[k]], reported.block.scales[k]
        for link, sd in zip(links, posterior.link_sds[k], strict=True):
            size = sd * scale * posterior.workspace.clock.span ** LINKS[link]
            title = f"{marker.title}: {LINK_WORDS[link]}"
            terms.append((f"association{tag}.{link}", title, _PER_UNIT[LINKS[link]], size))
    for c in posterior.columns:
        predictor, level = schema.predictors[design.source[c]], design.level[c]
        if c in design.products:
            terms.append((names[c], *contrast_in_words(design, c, schema), 1.0))
        elif level >= 0:
            title = f"{predictor.title}: {predictor.levels[level]}"
            terms.append((names[c], title, f"against {predictor.levels[0]}", 1.0))
        else:
            size = 1.0 if predictor.flag else design.scale[c]
            terms.append((names[c], predictor.title, step_in_words(predictor), size))
    return terms


def _hazard_ratios(train: Cohort, reported: Reported) -> list[Exhibit]:
    terms = _hazard_terms(train, reported)
    if reported.block.causes > 1:
        terms += [(CAUSES[1][0] + term[0], f"Competing event: {term[1]}", *term[2:]) for term in terms]
    parameters = reported.parameters
    logs = np.array([[(f := parameters[term[0]]).estimate, f.lower, f.upper] for term in terms], dtype=float)
    with np.errstate(over="ignore"):
        per_unit, per_sd = np.exp(logs), np.exp(logs * np.array([term[3] for term in terms])[:, None])
    rows = tuple(
        (title, contrast, Estimate.of(*one), Estimate.of(*sd))
        for (_, title, contrast, _), one, sd in zip(terms, per_unit, per_sd, strict=True)
    )
    y, lower, upper = map(tuple, per_sd.T)
    panel = Panel(
        y_label="Hazard ratio per SD, or between categories",
        series=(Series(style="points", x=tuple(range(len(terms))), y=y, lower=lower, upper=upper),),
        categories=tuple(term[1] for term in terms),
        horizontal=True,
        log_y=True,
        reference=1.0,
    )
    caption = (
        "With 95% credible intervals, each adjusted for the other terms. A marker's terms are of its "
        "underlying course, free of measurement error. The intervals do not allow for any choice among models."
    )
    columns = ("Term", "Contrast", "Hazard ratio", "Per SD, or between categories")
    return [
        Chart(
            title="Hazard ratios",
            caption="With 95% credible intervals. The table of hazard ratios has the numbers.",
            panels=(panel,),
            role="effects",
        ),
        Table(
            title="Hazard ratios in the terms' own units",
            role="effects",
            caption=caption,
            columns=columns,
            rows=rows,
        ),
    ]


def _parameters(train: Cohort, reported: Reported) -> list[Exhibit]:
    estimates = reported.parameters
    rows: dict[bool, list[tuple[str, Estimate, float | None]]] = {False: [], True: []}
    for name, title, _, between in reported.drawn:
        rows[between].append((title, estimates[name].model_copy(update={"sd": None}), estimates[name].sd))
    columns = ("Parameter", "Posterior mean (95% credible interval)", "SD")
    own = Table(
        title="Parameters",
        role="parameters",
        caption="Those of the hazard are log hazard ratios per unit. The others are of the mixed model of "
        f"{listed(train.schema.markers[k].title for k in reported.block.markers)}. A risk cannot be "
        "computed by hand: use the model file or the calculator.",
        columns=columns,
        rows=tuple(rows[False]),
    )
    shared = Table(
        title="Correlations between the markers",
        role="parameters",
        caption="Of the patients' own courses. Through them, each marker helps to estimate the others.",
        columns=columns,
        rows=tuple(rows[True]),
        supplementary=True,
    )
    return [own, shared] if rows[True] else [own]


def _synthetic_patient(train: Cohort, reported: Reported) -> list[Exhibit]:
    block, outcome = reported.block, train.outcome_as(Survival)
    horizons = [horizon for horizon in outcome.horizons if horizon < 0.9 * (block.end - block.start)]
    if not horizons:
        return []
    horizon, markers = max(horizons), [train.schema.markers[k] for k in block.markers]
    last = max(outcome.landmarks) if max(outcome.landmarks) > block.start else np.inf
    times = np.linspace(block.start, min(last, block.end - horizon), _SYNTHETIC_VISITS)
    levels = block.means[:, :: block.trajectory.shape[1], -1].mean(axis=0)
    moves, what = np.array([2.0]), "marker rises by up to two standard deviations"
    if len(markers) > 1:
        moves = np.sign(
            (block.associations[:, 0].mean(axis=0) * reported.laplace.posterior.link_sds).sum(axis=1)
        )
        what = "markers each worsen by up to one standard deviation"
    values = np.full((len(times), len(train.schema.markers)), np.nan)
    straight = block.centres + block.scales * (levels + moves * np.linspace(0, 1, len(times))[:, None])
    for k, marker, column in zip(block.markers, markers, straight.T, strict=True):
        values[:, k] = np.clip(column, *(marker.observed or (-np.inf, np.inf)))
    unknown = np.full((1, len(train.schema.sources)), np.nan)
    visits = Visits(np.array([0, len(times)]), times, values)
    patient = replace(train.take(np.arange(1)).with_sources(unknown), visits=visits)
    risk = block.evaluate(patient, np.column_stack([times, np.full(len(times), horizon)]))
    grid = np.linspace(block.start, times[-1] + horizon, 40)
    panels = [
        Panel(
            x_label=with_unit("Time", outcome.unit),
            y_label=marker.title,
            series=(
                _band("Expected course, after the last visit", grid, course),
                Series(label="Measurements", style="points", x=tuple(times), y=tuple(values[:, k])),
            ),
        )
        for k, marker, course in zip(
            block.markers, markers, block.course(patient, times[-1], grid), strict=True
        )
    ]
    panels.append(
        Panel(
            x_label=with_unit("Time of the latest visit", outcome.unit),
            y_label=f"Risk within {span_text(horizon, outcome.unit)}",
            series=(_band("", times, risk),),
        )
    )
    caption = (
        f"A made-up patient, with average predictors, whose {what}. Each risk uses the visits so far. Its 95% "
        "credible band is for the share of such patients who would have the event, and shows how well the "
        "model's coefficients are known."
    )
    return [Chart(title="One synthetic patient's risk as visits arrive", caption=caption, panels=tuple(panels))]


def _band(label: str, x: Floats, prediction: Prediction) -> Series:
    y, lower, upper = (tuple(prediction.arrays()[name][0]) for name in ("value", "lower", "upper"))
    return Series(label=label, x=tuple(x), y=y, lower=lower, upper=upper)


def _convergence(reported: Reported) -> list[Exhibit]:
    diagnostics, chains = reported.diagnostics, reported.chains
    if diagnostics is None or chains is None:
        return []
    groups = {parameter.title: [parameter.name] for parameter in reported.drawn}
    groups["Baseline hazard (worst term)"] = [name for name in diagnostics.rhat if name not in reported.draws]
    rows = tuple(
        (
            label,
            f"{max(diagnostics.rhat[name] for name in names):.3f}",
            int(np.nan_to_num(min(diagnostics.ess[name] for name in names))),
            int(np.nan_to_num(min(diagnostics.tail_ess[name] for name in names))),
        )
        for label, names in groups.items()
    )
    goal = f"an R-hat below {MAX_RHAT} and effective sample sizes of {MIN_ESS}"
    table = Table(
        title="Convergence of the sampler",
        caption=f"{CHAINS} chains of {chains.draws.shape[1]:,} draws each. Every parameter needs {goal}.",
        columns=("Parameter", "R-hat", "Effective sample size", "In the tails"),
        rows=rows,
        supplementary=True,
    )
    if diagnostics.good:
        return [table]
    caption = (
        f"Not every parameter reached {goal}, so the intervals are unreliable. The data may say too little "
        "about this model: try a linear trajectory, a single association or fewer predictors."
    )
    return [Note(title="The sampler did not converge", caption=caption, warning=True), table]


def _approximation(train: Cohort, reported: Reported, validated: Dynamic) -> list[Exhibit]:
    cohort = train.take(np.arange(0, len(train), -(-len(train) // _MOST_COMPARED)))
    outcome = cohort.outcome_as(Survival)
    windows = Survival(outcome.time, outcome.event, outcome.horizons, outcome.landmarks).windows
    gaps = np.abs(reported.block.evaluate(cohort, windows).value - validated.evaluate(cohort, windows).value)
    rows = []
    for (landmark, horizon), gap in zip(windows.tolist(), gaps.T, strict=True):
        gap = gap[outcome.at_risk(landmark) & np.isfinite(gap)]
        if len(gap) >= SMALLEST_GROUP:
            rows.append((f"{landmark:g}", f"{horizon:g}", len(gap), gap.mean(), np.quantile(gap, 0.95)))
    how = "come from MCMC" if reported.chains else "average over its uncertainty, with a finer quadrature"
    caption = (
        f"The folds used the mode of Laplace's approximation, and the model file and calculator {how}. These "
        "are the absolute differences between the two fits' risks for the same patients, in percentage points."
    )
    columns = (
        with_unit("Landmark", outcome.unit),
        with_unit("Horizon", outcome.unit),
        "Patients",
        "Mean difference",
        "95th percentile",
    )
    title = "How far the validated and the shipped risks differ"
    table = Table(
        title=title,
        caption=caption,
        columns=columns,
        rows=tuple(rows),
        formats=dict.fromkeys(columns[3:], "percent"),
        supplementary=True,
    )
    return [table] if rows else []
