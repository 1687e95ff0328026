"""From a list of drugs to a patient's antipsychotic dose and drug classes."""

import numpy as np
import pandas as pd

from riskfold.cohort.columns import DATE, TIME
from riskfold.core.recipe import DataSettings
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats
from riskfold.reading.cells import as_categories
from riskfold.reading.sheet import fold
from riskfold.reading.table import ID, Log, TypedTable, present
from riskfold.scales.drugs import Formulary, doses_a_day, is_depot_salt

#: The values that a medication list gives, with their labels.
LABELS = {
    "antipsychotic_ddd": "Antipsychotic dose, in defined daily doses",
    "antipsychotics": "Number of antipsychotics",
    "polypharmacy": "More than one antipsychotic",
    "clozapine": "Takes clozapine",
    "antidepressant": "Takes an antidepressant",
    "mood_stabilizer": "Takes a mood stabilizer",
    "benzodiazepine": "Takes a benzodiazepine",
    "anticholinergic": "Takes an anticholinergic",
}
_CLASSES = ("antidepressant", "mood_stabilizer", "benzodiazepine", "anticholinergic")
_NUMERIC = ("dose", "daily_dose", "per_day", "every_days", "as_needed", "prn")
_MILLIGRAMS = {"mg": 1.0, "mg/day": 1.0, "mg/d": 1.0, "g": 1000.0, "mcg": 0.001, "ug": 0.001, "μg": 0.001}
_ORAL, _DEPOT, _INJECTED, _UNSTATED = 0.0, 1.0, 2.0, 3.0
_ROUTES = (
    dict.fromkeys(("oral", "po", "sublingual"), _ORAL)
    | dict.fromkeys(("depot", "lai"), _DEPOT)
    | dict.fromkeys(("intramuscular", "im", "subcutaneous"), _INJECTED)
)
#: Unless it is swallowed, a drug that is given at least this many days apart is a depot.
_DEPOT_DAYS = 7
#: A depot of more defined daily doses than this is a whole injection, and not a day's share of it.
_MOST_FROM_A_DEPOT = 8


def summarise_medication(drugs: TypedTable, settings: DataSettings, log: Log) -> TypedTable | None:
    """The regular drugs in one row for each patient, or for each of their lists if the rows have a time."""
    numeric = [key for key in _NUMERIC if key in drugs.columns]
    errors = [message for key in numeric for message in log.faults.pop(key, ())]
    errors += [
        f"{drugs.files[0].name} has no column `{key}`. Add it, or add to `rename`."
        for key in ("drug", "dose")
        if key not in drugs.columns
    ]
    for key in numeric:
        if drugs.kinds[key] == "text":
            wanted = "yes or no" if key in ("as_needed", "prn") else "numbers"
            errors.append(f"{drugs.files[0].name}: column `{drugs.names[key]}` must hold {wanted}.")
    if errors:
        log.errors += errors
        return None

    def number(key: str, default: float) -> Floats:
        return np.nan_to_num(np.asarray(drugs.columns.get(key, np.full(len(drugs), np.nan))), nan=default)

    written = as_categories(drugs.columns["drug"])
    frequency = _doses_a_day(drugs)
    regular = (number("as_needed", 0) == 0) & (number("prn", 0) == 0) & (frequency != 0) & present(written)
    if len(wrong := np.flatnonzero(~present(written) & (number("dose", 0) > 0))):
        log.errors.append(drugs.complaint(wrong, "dose", "is a dose without a `drug`. Name the drug"))
    formulary = Formulary(settings.drugs)
    found = [*map(formulary.find, written.categories), None]
    if len(unknown := np.flatnonzero(regular & np.array([match is None for match in found])[written.codes])):
        names = sorted(set(written[unknown]))
        log.errors.append(
            f"{drugs.place(unknown[0], 'drug')}: {counted(len(names), 'drug')} not recognised: "
            f"{', '.join(names[:200])}. "
            f'Classify each under [data.drugs], as in "{names[0]}" = {{ type = "other" }}, or '
            '{ type = "antipsychotic", ddd = 10 }.'
        )
    facts = [(m[0], m[1].type, m[1].ddd, m[1].depot_ddd) if m else ("", "", None, None) for m in found]
    rows = (
        pd.DataFrame(facts, columns=["name", "type", "ddd", "depot_ddd"])
        .iloc[written.codes]
        .reset_index(drop=True)
    )
    antipsychotic = regular & (rows["type"] == "antipsychotic").to_numpy()
    apart = number("every_days", 1)
    if len(wrong := np.flatnonzero(antipsychotic & (apart <= 0))):
        message = "is not above zero. Leave it blank for a drug that is taken daily"
        log.errors.append(drugs.complaint(wrong, "every_days", message))
    counted_out = ~np.isnan(number("per_day", np.nan)) | ~np.isnan(number("every_days", np.nan))
    a_day = np.where(counted_out, number("per_day", 1) / np.where(apart > 0, apart, 1), frequency)
    daily = number("daily_dose", np.nan)
    if "frequency" in drugs.columns:
        unread = antipsychotic & np.isnan(a_day) & np.isnan(daily) & present(drugs.columns["frequency"])
        if len(wrong := np.flatnonzero(unread)):
            message = (
                "is no known frequency. Write it like QD, BID, Q8H, EVERY 2 WEEKS or PRN, or leave it blank"
            )
            log.errors.append(drugs.complaint(wrong, "frequency", message))
    daily = np.where(np.isnan(daily), number("dose", np.nan) * a_day, daily)
    daily *= _looked_up(drugs, "unit", _MILLIGRAMS, 1.0, antipsychotic, log)
    route = _looked_up(drugs, "route", _ROUTES, _UNSTATED, antipsychotic, log)
    long_acting = np.array([*map(is_depot_salt, written.categories), False])[written.codes]
    depot = (route == _DEPOT) | ((route != _ORAL) & (long_acting | (a_day <= 1 / _DEPOT_DAYS)))
    other = np.where(route == _INJECTED, np.nan, rows["ddd"].to_numpy(float))
    defined = np.where(depot, rows["depot_ddd"].to_numpy(float), other)
    if len(wrong := np.flatnonzero(antipsychotic & np.isnan(defined) & ~np.isnan(daily))):
        message = (
            "has no defined daily dose for this route. For a depot, say how often it is given. Otherwise give "
            "`ddd` or `depot_ddd` under [data.drugs], or mark it `as_needed`"
        )
        log.errors.append(drugs.complaint(wrong, "drug", message))
    if len(
        wrong := np.flatnonzero(antipsychotic & depot & (a_day >= 1) & (daily > _MOST_FROM_A_DEPOT * defined))
    ):
        message = (
            "is too much for one day of a depot. Give the days between injections in a column `every_days`"
        )
        log.errors.append(drugs.complaint(wrong, "dose", message))
    if len(wrong := np.flatnonzero(antipsychotic & (daily < 0))):
        log.errors.append(drugs.complaint(wrong, "dose", "is negative. Correct it, or list it under `missing`"))
    if undosed := (antipsychotic & np.isnan(daily)).sum():
        log.notes.append(
            f"{counted(undosed, 'antipsychotic prescription')} without a dose or a frequency leave the "
            "total unknown."
        )

    keys = [key for key in (ID, TIME, DATE, fold(settings.admission or "")) if key in drugs.columns]
    lists = pd.DataFrame({key: drugs.columns[key] for key in keys})
    group = lists.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    first = np.unique(group, return_index=True)[1]
    distinct = antipsychotic & ~rows.assign(group=group, regular=regular).duplicated().to_numpy()
    count = np.bincount(group, distinct)
    values = {
        # Rounded, so that the order of the rows does not show in the last digit.
        "antipsychotic_ddd": np.round(np.bincount(group, np.where(antipsychotic, daily / defined, 0)), 10),
        "antipsychotics": count,
        "polypharmacy": count > 1,
        "clozapine": np.bincount(group, regular & (rows["name"] == "clozapine")) > 0,
    } | {name: np.bincount(group, regular & (rows["type"] == name)) > 0 for name in _CLASSES}
    summary = TypedTable({}, {}, {}, drugs.files, drugs.file[first], drugs.row[first])
    for kept in keys:
        summary.put(kept, drugs.names[kept], drugs.columns[kept][first], drugs.kinds[kept])
    for name, column in values.items():
        summary.put(name, name, column.astype(np.float64), "flag" if column.dtype == bool else "number")
    return summary


def _doses_a_day(drugs: TypedTable) -> Floats:
    """By each row's `frequency`. Without that column, a dose is a day's."""
    if "frequency" not in drugs.columns:
        return np.ones(len(drugs))
    texts = as_categories(drugs.columns["frequency"])
    return np.array([*map(doses_a_day, texts.categories), np.nan])[texts.codes]


def _looked_up(
    drugs: TypedTable, key: str, known: dict[str, float], default: float, used: Bools, log: Log
) -> Floats:
    if key not in drugs.columns:
        return np.full(len(drugs), default)
    texts = as_categories(drugs.columns[key])
    stated = np.array([*(known.get(text.casefold(), np.nan) for text in texts.categories), np.nan])
    values = np.where(present(texts), stated[texts.codes], default)
    if len(wrong := np.flatnonzero(used & np.isnan(values))):
        log.errors.append(drugs.complaint(wrong, key, f"is not known. Use one of: {', '.join(known)}"))
    return values
