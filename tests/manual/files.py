"""Made-up patients who have every column that the manual mentions, in whichever files an example names."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from riskfold.examples.panss import ITEMS

N, DAYS = 200, np.array([0, 7, 14, 42, 56, 400])


@cache
def made_up(seed=0):
    """Patients, visits and medications."""
    rng = np.random.default_rng(seed)
    frailty = rng.normal(size=N)

    def around(mean, sd):
        return mean + sd * (0.6 * frailty + 0.8 * rng.normal(size=N))

    def one_of(*levels):
        return rng.choice(levels, N)

    years = np.minimum(0.2 + rng.exponential(6 * np.exp(-0.7 * frailty)), rng.uniform(3, 12, N)).round(2)
    albumin, ill = around(36, -5).round(), 1 * (around(0, 1) > 0.3)
    patients = pd.DataFrame(
        {
            "id": np.arange(N),
            "trial": one_of("A", "B"),
            "age": around(60, 10).round(),
            "Age (years)": around(60, 10).round(),
            "sex": one_of(1, 2),
            "weight": around(80, 10).round(),
            "height": around(1.7, 0.08).round(2),
            "albumin": np.where(rng.random(N) < 0.05, np.nan, albumin),
            "alb": albumin / 10,
            "bilirubin": np.exp(around(0.3, 0.6)).round(1),
            "platelets": around(280, 60).round(),
            "ldh": np.exp(around(5.5, 0.3)).round(),
            "metastatic_sites": one_of(1, 2, 3, 4),
            "nodes": np.exp(around(1, 1)).astype(int).clip(max=25),
            "size": around(30, 8).round(),
            "stage": one_of("I", "II", "III"),
            "grade": one_of("mild", "moderate", "severe"),
            "ecog": one_of(0, 1, 2),
            "arm": one_of(1, 2),
            "drug": one_of("olanzapine", "risperidone"),
            "hormone_therapy": one_of("yes", "no"),
            "mrs": around(3, 1.8).round().clip(0, 6),
            "cesd": around(24, 13).round().clip(0, 60),
            **dict.fromkeys(("ill", "died_90d", "relapsed"), ill),
            **dict.fromkeys(("years", "years_followed"), years),
            "days": (120 * years).round(),
        }
    )
    who, day = np.repeat(np.arange(N), len(DAYS)), np.tile(DAYS, N)
    course = rng.normal(3.0, 0.3, N)[who] - np.minimum(day, 56) / 56 * around(0.7, -0.8)[who]
    items = (course[:, None] + rng.normal(0, 0.9, (len(who), 30))).round().clip(1, 7)
    visits = pd.DataFrame(items, columns=ITEMS).assign(
        id=who,
        day=day,
        cgi_severity=(course + rng.normal(1, 1, len(who))).round().clip(1, 7),
        quality_of_life=(70 - 8 * course + rng.normal(0, 5, len(who))).round(),
    )
    medications = patients[["id"]].assign(drug=one_of("zyprexa", "metformin", "haloperidol"), dose=10)
    return patients, visits, medications


def with_status():
    patients = made_up()[0]
    ending = np.where(patients.id % 4, "died", "transplanted")
    return patients.assign(status=np.where(patients.ill, ending, "alive"))


def with_items(shift=0):
    """The first ratings of the PANSS and the PHQ-2, beside the patients' other columns."""
    patients, visits, _ = made_up()
    rated = patients.join(visits.query("day == 0").set_index("id")[ITEMS] + shift)
    return rated.assign(phq1=patients.ecog, feeling_down=np.where(patients.id % 20, patients.id % 4, 9))


def laboratory_visits():
    """Yearly, for as long as each patient is followed."""
    rng, patients = np.random.default_rng(1), made_up()[0]
    rows = patients.merge(pd.Series(range(6), name="year"), how="cross").query("year < years")

    def drifting(start, sd):
        level, slope = rng.normal(0, sd, (2, N))[:, rows.id]
        return start * np.exp(level + 0.3 * slope * rows.year + rng.normal(0, sd / 2, len(rows)))

    return rows[["id"]].assign(
        years=rows.year,
        bilirubin=drifting(rows.bilirubin, 0.3),
        albumin=drifting(rows.alb, 0.05),
        prothrombin=drifting(11, 0.05),
    )


def spans():
    patients = made_up()[0][["id", "age", "days", "ill"]]
    first = patients.assign(start=0, stop=patients.days // 2, died=0)
    second = patients.assign(start=first.stop, stop=patients.days, died=patients.ill)
    return pd.concat([first, second]).drop(columns=["days", "ill"])


def cdisc_datasets():
    patients, visits, _ = made_up()
    subjects, first = patients[["id"]].rename(columns={"id": "USUBJID"}), visits.query("day == 0")
    long = first.melt("id", ITEMS)
    codes = {item: f"PANSS1{number:02}" for number, item in enumerate(ITEMS, 1)}
    return {
        "adsl.xpt": subjects.assign(AGE=patients.age),
        "adtte.xpt": subjects.assign(PARAMCD="OS", AVAL=patients.days, CNSR=1 - patients.ill),
        "qs.xpt": pd.DataFrame(
            {"USUBJID": long.id, "QSTESTCD": long.variable.map(codes), "QSSTRESN": long.value, "QSDY": 1}
        ),
        "lb.xpt": subjects.assign(LBTESTCD="PLAT", LBSTRESN=patients.platelets, LBDY=-7),
        "vs.xpt": subjects.assign(VSTESTCD="WEIGHT", VSSTRESN=patients.weight, VSDY=1),
        "cm.xpt": subjects.assign(CMDECOD="RISPERIDONE", CMDOSE=2, CMDOSU="mg", CMDOSFRQ="BID"),
    }


def save(table, name, sheets=("Sheet1",)):
    suffix = Path(name).suffix
    if suffix == ".xlsx":
        with pd.ExcelWriter(name) as book:
            for k, sheet in enumerate(sheets):
                table[k :: len(sheets)].to_excel(book, sheet_name=sheet, index=False)
    elif suffix == ".csv":
        table.to_csv(name, index=False)
    else:
        {".sav": pyreadstat.write_sav, ".xpt": pyreadstat.write_xport}[suffix](table, name)


def write_files(data, own, external=False):
    """Those of a `[data]` or `[external]` table. `own` has tables that stand in for the usual ones, by name."""
    patients, visits, medications = made_up(seed=int(external))
    if "patients" not in data:
        visits = visits.merge(patients[["id", "age", "trial"]])
    headings = {"id": data.get("id", "id")} | {new: old for old, new in data.get("rename", {}).items()}
    for key, table in {"patients": patients, "visits": visits, "medications": medications}.items():
        table = table.assign(id=table.id + N * external)
        names = np.atleast_1d(data.get(key, [])).tolist()
        for k, name in enumerate(names):
            share = table[table.id % len(names) == k].rename(columns=headings)
            save(own.get(name, share), name, data.get("sheets", {}).get(key, ["Sheet1"]))
