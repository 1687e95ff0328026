"""PANSS factors at discharge from a programme for treatment-resistant psychosis.

Simulated to match the counts, medians and quartiles that Lee et al. (2023) give in their text. The admission
scores, and the sizes of the effects, are made up along the lines that they describe.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from riskfold.core.types import Bools, Floats, Ints
from riskfold.examples.panss import ITEMS

PATIENTS = 320


class PanssFactor(NamedTuple):
    items: str
    #: The quartiles of its score at admission and at discharge, and how many end at its floor.
    admission: tuple[int, int, int]
    discharge: tuple[int, int, int]
    at_floor: int
    #: How closely discharge follows admission.
    carried: float


FACTORS = {
    "positive": PanssFactor("P1 P3 P5 G9", (13, 16, 19), (9, 12, 14), 6, 0.42),
    "negative": PanssFactor("N1 N2 N3 N4 N6 G7", (15, 19, 24), (13, 16, 20), 4, 0.56),
    "disorganized": PanssFactor("P2 N5 G11", (9, 11, 13), (7, 9, 11), 6, 0.58),
    "excited": PanssFactor("P4 P7 G8 G14", (8, 11, 14), (6, 9, 11), 31, 0.42),
    "depressed": PanssFactor("G2 G3 G6", (6, 8, 10), (5, 6, 8), 39, 0.46),
}
#: Defined daily doses, in mg.
_ANTIPSYCHOTICS = {"olanzapine": 10, "risperidone": 5, "quetiapine": 400, "haloperidol": 8, "loxapine": 100}
#: For each other class: how many take it, and usual prescriptions.
_OTHER_DRUGS = (
    (70, {"sertraline": 100, "citalopram": 20, "venlafaxine": 150}),
    (120, {"valproate": 1000, "lithium": 900, "lamotrigine": 150}),
    (102, {"lorazepam": 2, "clonazepam": 1}),
    (66, {"benztropine": 2, "procyclidine": 10}),
)

STUDY = """\
title = "PANSS factors at discharge in treatment-resistant psychosis (simulated data)"
simulated = true
population = "Adults admitted to a tertiary programme for treatment-resistant psychosis"
seed = 1
predictors = [
    "sex", "age", "diagnosis", "year", "prior_clozapine",
    "antipsychotic_ddd", "clozapine", "polypharmacy",
    "antidepressant", "mood_stabilizer", "benzodiazepine", "anticholinergic",
    "admission.wallwork_positive", "admission.wallwork_negative", "admission.wallwork_disorganized",
    "admission.wallwork_excited", "admission.wallwork_depressed",
]

[data]
patients = "simulated_admissions.csv"
visits = "simulated_panss.csv"
medications = "simulated_medications.csv"   # one row per drug at admission; gives the doses and classes
id = "patient"
time = "day"
time_unit = "days"
scales = ["panss"]

[variables]
sex = {{ label = "Sex" }}
age = {{ label = "Age", unit = "years" }}
diagnosis = {{ label = "Diagnosis" }}
year = {{ label = "Year of admission" }}
prior_clozapine = {{ label = "Tried clozapine before" }}

[timepoints]
admission = {{ at = 0 }}
discharge = {{ at = 180, window = [28, 1000] }}   # each patient has one later rating
{outcomes}
[validation]
repeats = {repeats}
folds = 10
inner_folds = 10

[models.boosted]              # likelihood = "upper_edge" gives the paper's rescaling
method = "boost"
max_iterations = 1000
"""
_OUTCOME = """
[outcomes.{name}]
type = "score"
label = "PANSS {name} factor at discharge"
value = "discharge.wallwork_{name}"
"""


def write(folder: Path, full: bool) -> str:
    for name, table in simulate(np.random.default_rng(2023)).items():
        table.to_csv(folder / f"simulated_{name}.csv", index=False)
    outcomes = "".join(_OUTCOME.format(name=name) for name in FACTORS)
    return STUDY.format(outcomes=outcomes, repeats=100 if full else 2)


def simulate(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    ids = np.array([f"SIM-{i + 1:03}" for i in range(PATIENTS)])
    tried, year = _some(186, rng), rng.uniform(1993, 2010, PATIENTS)
    admissions = pd.DataFrame(
        {
            "patient": ids,
            "sex": np.where(_some(214, rng), "male", "female"),
            "age": np.clip(18 + rng.gamma(3.5, 5.2, PATIENTS), 18, 68).round(1),
            "diagnosis": np.where(_some(96, rng), "schizoaffective", "schizophrenia"),
            "year": year.round(1),
            "prior_clozapine": np.where(tried, "yes", "no"),
        }
    )
    before = dict(
        zip(FACTORS, 0.45 * rng.normal(size=PATIENTS) + 0.89 * rng.normal(size=(5, PATIENTS)), strict=True)
    )
    era, response = (year - year.mean()) / year.std(), rng.normal(size=PATIENTS)
    crossed = {"negative": before["disorganized"], "disorganized": before["negative"]}
    ratings = [
        pd.DataFrame(
            {"patient": ids, "day": days} | {item: 1 + rng.binomial(6, share, PATIENTS) for item in ITEMS}
        )
        for days, share in ((0, 0.36), (np.clip(rng.lognormal(5.1, 0.5, PATIENTS), 30, 900).astype(int), 0.27))
    ]
    for name, factor in FACTORS.items():
        # The year of admission moves both the level and the spread, and not in a straight line.
        noise = (0.5 * response + 0.87 * rng.normal(size=PATIENTS)) * 0.75 * np.exp(-0.2 * era)
        after = factor.carried * before[name] + 0.2 * crossed.get(name, 0) + 0.25 * np.sin(1.5 * era) + noise
        after += 0.25 * tried * (name == "positive")
        items = factor.items.split()
        ratings[0][items] = _items(_scores(before[name], len(items), factor.admission, 2), len(items), rng)
        ratings[1][items] = _items(
            _scores(after, len(items), factor.discharge, factor.at_floor), len(items), rng
        )
    panss = pd.concat(ratings).sort_values(["patient", "day"])
    return {"admissions": admissions, "panss": panss, "medications": _medications(ids, tried, rng)}


def _some(count: int, rng: np.random.Generator) -> Bools:
    return rng.permutation(PATIENTS) < count


def _scores(severity: Floats, items: int, quartiles: tuple[int, int, int], at_floor: int) -> Ints:
    """Whole scores in the order of `severity`, with the given quartiles and count at the floor."""
    shares = [at_floor / PATIENTS, 0.25, 0.5, 0.75, 0.999]
    highest = min(quartiles[2] + 2 * (quartiles[2] - quartiles[0]), 7 * items - 1)
    ranks = ndtri((severity.argsort().argsort() + 0.5) / PATIENTS)
    return (
        np.interp(ranks, ndtri(shares), [items + 0.5, *quartiles, highest], left=items).round().astype(np.int64)
    )


def _items(scores: Ints, items: int, rng: np.random.Generator) -> Ints:
    """Ratings from 1 to 7 that sum to each score."""
    return 1 + np.array([rng.multivariate_hypergeometric([6] * items, score - items) for score in scores])


def _medications(ids: np.ndarray, tried: Bools, rng: np.random.Generator) -> pd.DataFrame:
    clozapine = np.isin(np.arange(PATIENTS), rng.choice(np.flatnonzero(tried), 65, replace=False))
    several, rows = _some(166, rng), []
    for patient, on_clozapine, two in zip(ids, clozapine, several, strict=True):
        drugs = [
            (str(name), _ANTIPSYCHOTICS[name])
            for name in rng.choice(list(_ANTIPSYCHOTICS), 1 + two, replace=False)
        ]
        drugs[0] = ("clozapine", 300) if on_clozapine else drugs[0]
        total = rng.lognormal(np.log(2.1 if two else 1.55), 0.42)
        for (name, daily), share in zip(drugs, (0.65, 0.35) if two else (1,), strict=True):
            tablet = 25 if daily >= 100 else 0.5
            rows.append((patient, name, tablet * max(round(total * share * daily / tablet), 1)))
    for count, doses in _OTHER_DRUGS:
        names = rng.choice(list(doses), count)
        rows += zip(ids[_some(count, rng)], names, map(doses.__getitem__, names), strict=True)
    return pd.DataFrame(rows, columns=["patient", "drug", "dose"]).sort_values(["patient", "drug"])
