"""`python -m benchmarks.coverage [COHORTS [choosing | SCENARIO...]]`: how often 95% intervals cover the truth.

The truth is the performance, on fresh patients, of the model that was fitted to the whole cohort. The methods,
folds and figures are those of a run. Each scenario gets COHORTS cohorts. Every second has ten repeats and the
others three; the first one, two and three repeats are also judged alone. Named scenarios get other cohorts.
"""

import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.coverage_fits import Path, Study, each_figure, simulate, statistics_of, validation_of
from benchmarks.coverage_scenarios import CHOOSING, CONFIRMING, Scenario
from riskfold.core.estimate import Estimate
from riskfold.metrics.assessment import NAMES, Assessment
from riskfold.metrics.classification import ENOUGH_REPEATS
from riskfold.metrics.pooling import pooled_as
from riskfold.results.outcome.validations import Validation

REPEATS = {1: "1 repeat", 2: "2", 3: "3", 10: "10"}
LEFT_OUT, EXTERNAL = "Left-out clusters", "External"
#: A method's own coverage is given where it rests on so many intervals.
FEWEST = 100


class Trial(NamedTuple):
    validation: str
    method: str
    figure: str
    difference: bool
    covered: float


def trials(scenario: Scenario, study: Study) -> Iterator[Trial]:
    """One for each interval that a run would give, where the truth is defined."""
    for title, validation in _validations(scenario, study):
        for key, statistics in statistics_of(validation).items():
            method, null = (key, None) if isinstance(key, str) else (key[0], 0.0)
            for path, figure in each_figure(Assessment.of(statistics, validation.folds, null=null)):
                # The mean over a single window is that window's figure again.
                again = len(path) == 1 and path[0] in statistics.get("at", [{}])[0]
                if figure.lower is not None and path in study.truth[key] and not again:
                    covered = _covers(figure, study.truth[key][path])
                    yield Trial(title, method, str(path[-1]), key != method, covered)
        if title == LEFT_OUT:
            yield from _random_effects(validation, study)


def _validations(scenario: Scenario, study: Study) -> Iterator[tuple[str, Validation]]:
    constant = {name for name, own in study.external.items() if not np.nanmax(np.nanstd(own.value, 0)) > 1e-12}
    first, parts = study.parts[0], dict.fromkeys(study.held_out, study.parts[0])
    fitted = {"folds": int(first.max()) + 1, "constant": constant}
    if scenario.clusters:
        yield LEFT_OUT, validation_of(study.outcome, study.held_out, clusters=first, parts=parts, **fitted)
        return
    for repeats, title in REPEATS.items():
        if repeats <= len(study.parts):
            held_out = {name: own[:repeats] for name, own in study.held_out.items()}
            few = parts if repeats < ENOUGH_REPEATS else {}
            yield title, validation_of(study.outcome, held_out, parts=few, **fitted)
    for rows in np.arange(len(study.external_outcome)).reshape(-1, scenario.external):
        external = {name: [own.take(rows)] for name, own in study.external.items()}
        yield EXTERNAL, validation_of(study.external_outcome.take(rows), external)


def _random_effects(validation: Validation, study: Study) -> Iterator[Trial]:
    """The mean against that of the fresh clusters, and the share of those in the prediction interval."""
    members = [np.flatnonzero(study.parts[0] == k) for k in range(study.parts[0].max() + 1)]
    for name, fresh in study.by_cluster.items():
        whole = Assessment.of(validation.estimates(name, validation.predictions[name]), validation.folds)
        own = [validation.estimates_within(name, validation.predictions[name], rows) for rows in members]
        for key in own[0]:
            path: Path = (key,)
            values = np.array([one[path] for one in fresh if path in one])
            if key in NAMES and (scale := NAMES[key].pooled_on) and len(values):
                pooled = pooled_as(whole[key], [found[key] for found in own], scale)
                for label, figure, truth in (
                    ("mean", pooled.mean, values.mean()),
                    ("new cluster", pooled.prediction, values),
                ):
                    if figure.lower is not None:
                        yield Trial(LEFT_OUT, name, f"{key}: {label}", False, _covers(figure, truth))


def _covers(figure: Estimate, truth: float | np.ndarray) -> float:
    assert figure.lower is not None and figure.upper is not None
    return float(np.mean((figure.lower - 1e-9 <= truth) & (truth <= figure.upper + 1e-9)))


def coverage(scenarios: Mapping[str, Scenario], cohorts: int, seed: int = 0) -> pd.DataFrame:
    """A row for each interval."""
    rows = [
        (name, *trial)
        for number, (name, scenario) in enumerate(scenarios.items())
        for k in range(cohorts)
        for trial in trials(scenario, simulate(scenario, (seed, number, k), 3 if k % 2 else 10))
    ]
    return pd.DataFrame(rows, columns=["scenario", *Trial._fields])


def table(found: pd.DataFrame) -> pd.DataFrame:
    """By figure and validation: the coverage in percent, and in brackets that of the method with the least."""
    found = found[found.method != "no_predictors"]
    keys = ["difference", "figure", "validation"]
    whole = found.groupby(keys).covered.mean()
    each = found.groupby([*keys, "method"]).covered.agg(["mean", "size"])
    least = each[each["size"] >= FEWEST]["mean"].groupby(keys).min().reindex(whole.index).fillna(whole)
    cells = whole.map("{:.0%}".format) + least.map(" ({:.0%})".format)
    return cells.unstack(fill_value="").reindex(columns=[*REPEATS.values(), LEFT_OUT, EXTERNAL], fill_value="")


if __name__ == "__main__":
    which, seed = (CHOOSING, 8) if "choosing" in sys.argv else (CONFIRMING, 10)
    if named := [name for name in sys.argv[2:] if name != "choosing"]:
        which, seed = {name: which[name] for name in named}, seed + 1
    print(table(coverage(which, int(sys.argv[1]) if sys.argv[1:] else 100, seed)).to_string())
