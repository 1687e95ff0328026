"""From files to a store of patients, gathering every problem on the way."""

from collections.abc import Collection

import numpy as np

from riskfold.cohort.columns import DATE, TIME
from riskfold.cohort.linking import Linked, check_one_cluster_each, check_one_row_each, latest_admissions, link
from riskfold.cohort.medication import summarise_medication
from riskfold.cohort.plausibility import check_values
from riskfold.cohort.ratings import check_scale
from riskfold.cohort.store import Store
from riskfold.cohort.tables import TableReader
from riskfold.core.errors import StudyError, suggest
from riskfold.core.recipe import Recipe, Scale, Sources, VariableSettings
from riskfold.core.schema import Schema
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats
from riskfold.reading.sheet import fold
from riskfold.reading.table import Log, present, stacked
from riskfold.scales.catalogue import is_among, load_scale, ranges, with_scales_embedded


def assemble(
    sources: Sources, recipe: Recipe, schema: Schema | None, optional: Collection[str]
) -> tuple[Store, Bools]:
    """The store, and which of its patients the patients' files list (all, if there are none)."""
    if not (sources.patients or sources.visits):
        raise StudyError("There is no data file. Give `patients`, `visits` or both.")
    recipe = _checked(recipe)
    settings, log = recipe.data, Log()
    scales = list({scale.name: scale for scale in map(load_scale, settings.scales)}.values())
    reader = TableReader(sources, recipe, scales, schema, log, settings.id in optional)
    patients, visits = reader.patients, reader.visits
    own_files = len(patients.files)
    drugs = summarise_medication(reader.medications, settings, log) if len(reader.medications) else None
    if drugs is not None and recipe.timepoints and (TIME in drugs.columns or DATE in drugs.columns):
        visits = stacked([visits, drugs], log)
    elif drugs is not None:
        patients = stacked([patients, drugs], log)

    recipe = _with_units(recipe, reader.units, reader.aliases)
    recipe = recipe.model_copy(update={"data": settings.model_copy(update={"id": reader.id})})
    for table in (patients, visits):
        for scale in scales:
            check_scale(table, scale, is_among(scale.name, settings.zero_based), log)
        if schema is None:
            check_values(table, recipe, scales, log)
    needed = [TIME, *(fold(name) for name in (settings.id, settings.origin, settings.admission) if name)]
    if schema is None:
        needed += [fold(name) for name in (settings.cluster or "", *recipe.variables)]
        needed += [fold(name) for scale in scales for name in ranges(scale)]
    if not reader.complete:
        log.check(needed)

    ids, tables = link([patients, visits], log)
    if settings.admission:
        if "text" in (table.kinds.get(fold(settings.admission)) for table in (patients, visits)):
            log.errors.append(f"The `admission` column `{settings.admission}` must hold dates or numbers.")
        tables = latest_admissions(tables, fold(settings.admission), log)
    by_patient = tables[0].take(np.argsort(tables[0].patient, kind="stable"))
    check_one_row_each(by_patient, log)
    by_visit, time, dated = _on_the_clock(by_patient, tables[1], recipe, log)
    store = Store(recipe, scales, ids, by_patient, by_visit, time, dated, reader.aliases, log, reader.units)

    listed = np.zeros(len(ids), dtype=bool)
    listed[by_patient.patient[by_patient.table.file < own_files]] = True
    if not sources.patients:
        listed |= by_visit.has_rows
    if drugs is not None:
        holder = store.holder("antipsychotics") or by_patient
        if unlisted := (listed & (holder.first_rows("antipsychotics")[0] < 0)).sum():
            log.notes.append(
                f"The medication list has no row for {counted(unlisted, 'patient')}, whose drugs are unknown. "
                "A row with the drug `none` says that there are none."
            )
    if schema is None:
        _check_settings_apply(store)
        needed += _survey(store, listed, bool(sources.visits))
    log.check(needed)
    return store, listed


def _checked(recipe: Recipe) -> Recipe:
    """The recipe with its scales written out, and its timepoints' names in their own spelling."""
    settings = with_scales_embedded(recipe.data)
    timepoints = dict(recipe.timepoints)
    by_key = {fold(name): name for name in timepoints}
    for name, timepoint in recipe.timepoints.items():
        if after := timepoint.carry_forward_after:
            earlier = by_key.get(fold(after))
            if earlier is None or timepoints[earlier].at >= timepoint.at:
                raise StudyError(
                    f"Timepoint `{name}`: `carry_forward_after` must name an earlier timepoint, not `{after}`."
                    + ("" if earlier else suggest(after, timepoints))
                )
            timepoints[name] = timepoint.model_copy(update={"carry_forward_after": earlier})
    return recipe.model_copy(update={"data": settings, "timepoints": timepoints})


def _with_units(recipe: Recipe, units: dict[str, str], aliases: dict[str, str]) -> Recipe:
    """The recipe with the units that the files state. `Albumin (g/dL)` is `albumin` in its settings too."""

    def key_of(name: str) -> str:
        key = fold(aliases.get(fold(name), name))
        return key if key in units and key != fold(name) else name

    variables = {key_of(name): settings for name, settings in recipe.variables.items()}
    for key, unit in units.items():
        name = next((name for name in variables if fold(name) == key), key)
        variables[name] = variables.get(name, VariableSettings()).model_copy(update={"unit": unit})
    return recipe.model_copy(update={"variables": variables})


def _on_the_clock(patients: Linked, visits: Linked, recipe: Recipe, log: Log) -> tuple[Linked, Floats, bool]:
    """The visits in order, their times, and whether there is an origin: dates then become days from it."""
    settings = recipe.data
    time, date = (
        np.asarray(visits.table.columns.pop(key, np.full(len(visits.table), np.nan))) for key in (TIME, DATE)
    )
    for key in (TIME, DATE):
        patients.table.columns.pop(key, None)
    origin = np.full(visits.size, np.nan)
    key = fold(settings.origin or "")
    holder = next((linked for linked in (patients, visits) if key in linked.table.columns), None)
    if holder is None:
        np.fmin.at(origin, visits.patient, date)
        if settings.origin and present(date).any():
            known = [*patients.table.names.values(), *visits.table.names.values()]
            log.errors.append(
                f"No file has the `origin` column `{settings.origin}`.{suggest(key, known)} Add it."
            )
    elif holder.table.kinds[key] != "date":
        log.errors.append(f"The `origin` column `{settings.origin}` must hold dates, as in 2024-01-31.")
    else:
        np.fmin.at(origin, holder.patient, np.asarray(holder.table.columns[key]))
    dated = holder is not None or bool(present(date).any())
    if dated:
        for linked in (patients, visits):
            for name in [name for name in linked.table.columns if linked.table.kinds[name] == "date"]:
                linked.table.columns[name] = np.asarray(linked.table.columns[name]) - origin[linked.patient]
    time = np.where(np.isnan(date), time, date - origin[visits.patient])
    if untimed := np.isnan(time).sum():
        log.notes.append(
            f"No time is known for {counted(untimed, 'row')} of the visits, which no timepoint can use."
        )
    order = np.lexsort((time, visits.patient))
    return visits.take(order), time[order], dated


def _check_settings_apply(store: Store) -> None:
    """A setting that names no column is misspelt, and would otherwise do nothing in silence."""
    recipe, settings = store.recipe, store.recipe.data
    columns = store.column_names()
    for setting in ("cluster", "admission"):
        if (name := getattr(settings, setting)) and store.holder(fold(name)) is None:
            store.log.errors.append(
                f"No file has the `{setting}` column `{name}`.{suggest(name, columns)} Correct it."
            )
    for scale in store.scales:
        if not any(store.holder(fold(name)) for name in ranges(scale)):
            store.log.errors.append(
                f"No column holds an item or a score of the scale `{scale.name}`. Name them like "
                f"`{scale.items[0].code}`, or map them with `rename`."
            )
    scales = [scale.name for scale in store.scales]
    for setting, names in (("zero_based", settings.zero_based), ("prorate", settings.prorate)):
        for name in names:
            if not is_among(name, scales):
                raise StudyError(
                    f"`{setting}` names `{name}`, which is not among `scales`.{suggest(name, scales)}"
                )
    known = {*map(fold, [*columns, *recipe.derived, *scales, "dose"]), *store.aliases, *store.scale_of}
    for setting, keys in (("[variables]", list(recipe.variables)), ("`missing`", list(settings.missing))):
        for name in keys:
            if fold(name) not in known and not is_among(name, scales):
                store.log.notes.append(
                    f"{setting} names `{name}`, which is in no file.{suggest(name, columns)}"
                )


def _survey(store: Store, listed: Bools, has_visits: bool) -> list[str]:
    """Note what a reader should know about the data, and return the keys of the ratings at each timepoint."""
    log, visits = store.log, store.visits
    if has_visits and (unseen := (listed & ~visits.has_rows).sum()):
        log.notes.append(f"There is no visit for {counted(unseen, 'patient')}.")
    cluster = fold(store.recipe.data.cluster or "")
    if store.holder(cluster) is visits:
        check_one_cluster_each(visits, store.time, cluster, log)
    for key in visits.table.columns:
        if key in ("rater", "rater_id", "raterid") and len(rows := visits.first_rows(key)[1]):
            log.notes.append(
                f"The rater changed for {counted(len(np.unique(visits.patient[rows])), 'patient')}."
            )
        if "audit" in key.split("_") or key == "auditflag":
            values = visits.table.columns[key]
            flagged = (values > 0 if isinstance(values, np.ndarray) else present(values)).sum()
            log.notes.append(
                f"`{visits.table.names[key]}` marks {counted(flagged, 'rating')}, which are all kept."
            )
    for name, point in store.recipe.timepoints.items():
        if not ((store.time >= point.limits[0]) & (store.time <= point.limits[1])).any():
            log.notes.append(f"No visit falls at `{name}`. {store.describe_window(name)}")
    keys = []
    for scale in store.scales:
        _survey_scale(store, scale)
        if held := [key for key in map(fold, ranges(scale)) if key in visits.table.columns]:
            for timepoint in store.recipe.timepoints:
                store.rating(timepoint, held[0])
                keys.append(f"{fold(timepoint)}.{held[0]}")
    return keys


def _survey_scale(store: Store, scale: Scale) -> None:
    title, notes = scale.label or scale.name, store.log.notes
    for linked in (store.patients, store.visits):
        columns = linked.table.columns
        items = [np.asarray(columns[key]) for item in scale.items if (key := fold(item.code)) in columns]
        if not items or items[0].dtype != np.float64:
            continue
        answered = sum((~np.isnan(values)).view(np.uint8).astype(np.int16) for values in items)
        if len(items) < len(scale.items):
            notes.append(f"The files hold {len(items)} of the {len(scale.items)} items of {title}.")
        if partial := np.sum((answered > 0) & (answered < len(items))):
            prorated = is_among(scale.name, store.recipe.data.prorate)
            treatment = "prorated where enough are left" if prorated else "unknown"
            notes.append(
                f"Items are missing from {counted(partial, 'rating')} of {title}. Their scores are {treatment}."
            )
        if linked is store.patients and (unrated := np.sum(np.bincount(linked.patient, answered) == 0)):
            notes.append(f"No item of {title} is rated for {counted(unrated, 'patient')}.")
        if linked is store.visits and len(items) >= 10:
            rows = np.flatnonzero(answered == len(items))
            later, earlier = rows[1:], rows[:-1]
            same = (linked.patient[later] == linked.patient[earlier]) & (
                store.time[later] > store.time[earlier]
            )
            for values in items:
                later, earlier = later[same], earlier[same]
                same = values[later] == values[earlier]
            if same.any():
                notes.append(
                    f"Every item repeats the previous visit's in {counted(same.sum(), 'rating')} of {title}."
                )
