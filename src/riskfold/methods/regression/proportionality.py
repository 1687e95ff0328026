"""Whether hazard ratios stay the same over time: Schoenfeld residuals, and Grambsch and Therneau's (1994) test.

It is the score test for adding each term's columns times g(t), where g is one minus the Kaplan-Meier curve,
or for Fine and Gray's model the cumulative incidence.
"""

from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Chart, Exhibit, Panel, Series, Table
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.rounding import significant
from riskfold.core.text import with_unit
from riskfold.core.types import Floats, Ints
from riskfold.kernels.likelihood import CURVATURE, RISK, STEP, Likelihood, risk_set_means
from riskfold.kernels.newton import independent_columns
from riskfold.methods.families.cox import CoxFamily
from riskfold.methods.regression.inference import Test, table_of_tests, terms_by_title
from riskfold.metrics.follow_up import FollowUp
from riskfold.metrics.proportions import Z95
from riskfold.modelfile.design import Design

#: The chart has at most so many panels, and so many points in each, each of at least so many events.
_MOST_PANELS, _MOST_POINTS, _FEWEST_EVENTS = 12, 10, 2 * SMALLEST_GROUP


class Schoenfeld(NamedTuple):
    #: The events' times in rising order, and their (events, columns) residuals.
    times: Floats
    residuals: Floats
    #: The score of the columns times g(t); and the information of the columns, followed by those products.
    score: Floats
    information: Floats

    def test(self, columns: list[int]) -> Test:
        width = self.residuals.shape[1]
        tested = np.append(np.arange(width), width + np.array(columns))
        tested = tested[independent_columns(self.information[np.ix_(tested, tested)])]
        score = np.append(np.zeros(width), self.score)[tested]
        statistic = score @ np.linalg.solve(self.information[np.ix_(tested, tested)], score)
        return Test.of(float(statistic), int((tested >= width).sum()))


def schoenfeld(likelihood: Likelihood, z: Floats, slopes: Floats, time: Floats, scaled: Floats) -> Schoenfeld:
    """`scaled` is g at each patient's `time`."""
    zt, events = likelihood.arrange(z), likelihood.y > 0
    parts, g = likelihood.at(slopes @ zt)[1], scaled[likelihood.order]
    g = g - g[events].mean()
    means = risk_set_means(likelihood, zt, parts)
    residuals = zt[:, events] - means
    # The curvature falls short of the risk times the hazard by Efron's rule, which acts at one's own time.
    spared = parts[RISK] * _hazard_met(likelihood, parts[STEP]) - parts[CURVATURE]

    def information(factor: Floats) -> Floats:
        curvature = parts[RISK] * _hazard_met(likelihood, parts[STEP] * factor) - factor * spared
        return (zt * curvature) @ zt.T - (means * factor[events]) @ means.T

    plain, once, twice = (information(g**power) for power in range(3))
    times = time[likelihood.order][events]
    return Schoenfeld(
        times[::-1], residuals.T[::-1], residuals @ g[events], np.block([[plain, once], [once, twice]])
    )


def _hazard_met(likelihood: Likelihood, steps: Floats) -> Floats:
    """For each patient, the sum of `steps` over the risk sets that they are in."""
    by_run, sizes = np.add.reduceat(steps, likelihood.ties[:-1]), np.diff(likelihood.ties)
    so_far = np.append(np.cumsum(by_run[::-1])[::-1], 0.0)
    met = np.repeat(so_far[:-1], sizes)
    if len(likelihood.entered):
        met -= so_far[likelihood.entered]
    if len(likelihood.staying):
        later = by_run * likelihood.followed
        met += likelihood.staying * np.repeat(np.cumsum(later) - later, sizes)
    return met


def residuals_by_cause(family: CoxFamily, z: Floats) -> list[tuple[Floats, Schoenfeld]]:
    """The slopes and the residuals of each sum, from the fit without shrinkage."""
    outcome, found = family.outcome, []
    slopes = family.split(family.maximum(z).coefficients)[0]
    for own, likelihood, cause in zip(slopes, family.likelihoods, outcome.modelled_causes, strict=True):
        competing = cause.competing if family.hazards.subdistribution else None
        follow_up = FollowUp(cause.time, cause.event, competing, cause.entry)
        scaled = follow_up.incidence(np.nextafter(cause.time, -np.inf))[0]
        found.append((own, schoenfeld(likelihood, z, own, cause.time, scaled)))
    return found


def proportionality_exhibits(family: CoxFamily, design: Design, train: Cohort) -> list[Exhibit]:
    z = design.matrix(train.sources)
    if not z.shape[1] or family.outcome.events < _FEWEST_EVENTS:
        return []
    terms = terms_by_title(design, train.schema)
    exhibits: list[Exhibit] = []
    for of, (slopes, residuals) in zip(family.sums, residuals_by_cause(family, z), strict=True):
        tests = {title: residuals.test(columns) for title, columns in terms.items()}
        suffix = f": {of.lower()}" * bool(of)
        exhibits.append(_table(tests, residuals.test(list(range(z.shape[1]))), design, suffix))
        if len(residuals.times) >= 3 * _FEWEST_EVENTS:
            shown = sorted((title for title in tests if tests[title].degrees), key=lambda t: tests[t].p)
            panels = _panels(residuals, slopes, terms, shown[:_MOST_PANELS], design, family.outcome.unit)
            caption = (
                "Each point is the mean of the scaled residuals of a group of events, with its 95% interval, "
                "and estimates the effect at that time. Under proportional hazards the points scatter about "
                "the line. For a term of several columns, 1 is the fitted effect. The smallest p comes first."
            )
            exhibits.append(Chart(title=f"Schoenfeld residuals{suffix}", caption=caption, panels=panels))
    return exhibits


def _table(tests: dict[str, Test], overall: Test, design: Design, suffix: str) -> Table:
    caption = (
        "Score tests of whether each term’s hazard ratio changes with time, on the Kaplan-Meier scale of "
        "time, in the model without shrinkage or random intercepts. With a small p, the ratio is an average "
        "over follow-up: look at the Schoenfeld residuals, and at calibration at each horizon. A large study "
        "finds changes too small to matter."
    )
    caption += " Blanks are filled as in the prediction equation." * bool(design.filling.imputed)
    return table_of_tests(
        f"Tests of proportional hazards{suffix}", caption, [*tests.items(), ("All terms", overall)]
    )


def _panels(
    found: Schoenfeld, slopes: Floats, terms: dict[str, list[int]], shown: list[str], design: Design, unit: str
) -> tuple[Panel, ...]:
    """A term of several columns is drawn as one: its fitted effect, whose coefficient is 1."""
    weights, levels = np.zeros((len(slopes), len(terms))), np.ones(len(terms))
    for k, columns in enumerate(terms.values()):
        weights[columns, k] = slopes[columns] if len(columns) > 1 else design.scale[columns]
        levels[k] = 1.0 if len(columns) > 1 else slopes[columns[0]] / design.scale[columns[0]]
    events, plain = len(found.times), weights.T @ found.information[: len(slopes), : len(slopes)] @ weights
    size = np.sqrt(np.maximum(plain.diagonal(), 1e-300))
    spread = events * np.linalg.pinv(plain / np.outer(size, size), 1e-9, hermitian=True) / np.outer(size, size)
    scaled = levels + found.residuals @ weights @ spread
    groups = _groups(found.times)
    x = tuple(significant(float(found.times[group].mean()), 2) for group in groups)
    means = np.array([scaled[group].mean(axis=0) for group in groups]).T
    margins = Z95 * np.sqrt(np.outer(spread.diagonal(), [1 / len(group) for group in groups]))
    panels = {
        title: Panel(
            title=title,
            x_label=with_unit("Time", unit),
            y_label="Multiple of the fitted effect" if len(columns) > 1 else "Log hazard ratio",
            series=(Series(style="points", x=x, y=tuple(y), lower=tuple(y - m), upper=tuple(y + m)),),
            reference=float(level),
        )
        for (title, columns), y, m, level in zip(terms.items(), means, margins, levels, strict=True)
    }
    return tuple(panels[title] for title in shown)


def _groups(times: Floats) -> list[Ints]:
    """The events in groups of about equal size. Tied ones stay together."""
    size, starts = max(-(-len(times) // _MOST_POINTS), _FEWEST_EVENTS), [0]
    while starts[-1] + size < len(times):
        starts.append(int(np.searchsorted(times, times[starts[-1] + size - 1], side="right")))
    cuts = [start for start in starts[1:] if len(times) - start >= _FEWEST_EVENTS]
    return np.split(np.arange(len(times)), cuts)
