"""Every way in which one sample's patients are divided, settled before any figure is computed.

Each group has enough patients, and so has whatever one division's groups differ by from another's. "65 or
more" beside "66 or more" would otherwise describe the patients who are 65.
"""

from contextlib import suppress

import numpy as np
import pandas as pd

from riskfold.cohort.records import Records
from riskfold.core.errors import RiskfoldError
from riskfold.core.privacy import SMALLEST_GROUP, too_few
from riskfold.core.schema import Predictor
from riskfold.core.types import Ints
from riskfold.results.characteristics import characteristics_of, column_of, listed_variables
from riskfold.results.groups import Groups, by_column, categories_of
from riskfold.results.settings import ReportSettings
from riskfold.results.table_one import Characteristic
from riskfold.validation.findings import OutcomeFindings

MOST_SUBGROUPS = 20
#: For each trait by which fairness is assessed unasked, the names that its column may have.
_TRAITS = (
    ("sex", "gender", "male", "female", "sex_at_birth", "is_male", "is_female"),
    ("age", "age_years", "age_yrs", "age_at_baseline", "baseline_age", "age_at_diagnosis", "age_group"),
    ("race",),
    ("ethnicity", "ethnic", "ethnic_group"),
)


class Divisions:
    """Of the development cohort, or of the external `cohort`. Where two divisions come too close, the groups
    of the later one are merged: clusters come first, then a rule's or tree's groups, then those below."""

    def __init__(self, findings: OutcomeFindings, settings: ReportSettings, cohort: str = "") -> None:
        development = self._development = findings.development.records
        self._records = findings.external[cohort].records if cohort else development
        self._settled = _model_groups(findings, cohort)
        if findings.clusters is not None and not cohort:
            self._settled.append(categories_of(findings.clusters))
        named = [development.schema([text]).predictors[0] for text in settings.subgroups]
        traits = (*named, *(_traits(development, settings) if settings.fairness else ()))
        #: By title. They hold every patient.
        self.subgroups = {
            variable.title: groups.pooled(MOST_SUBGROUPS).complete()
            for variable in traits
            if len((groups := self._by(variable)).labels) > 1
        }
        #: By the same titles: the values themselves.
        self.traits = {
            variable.title: column
            for variable in traits
            if (column := column_of(self._records, variable)) is not None
        }
        #: For each further Table 1: its variable, and its columns.
        self.columns: list[tuple[Predictor, Groups]] = []
        self.characteristics: list[Characteristic] = []
        if not cohort:
            for variable in development.schema(settings.table_one_by).predictors:
                self.columns.append((variable, self._by(variable).without_few_left()))
            variables = listed_variables(development, [findings], settings)
            for variable, values in characteristics_of(development, variables, settings):
                if isinstance(values, Groups) and not settings.exact_counts:
                    values = self._settle(values)
                self.characteristics.append(Characteristic(variable, values))

    def _by(self, variable: Predictor) -> Groups:
        """No groups if these records lack it, as an external cohort's may."""
        column = column_of(self._records, variable)
        if column is None or pd.notna(column).sum() < SMALLEST_GROUP:
            return Groups((), np.full(len(self._records), -1))
        return self._settle(by_column(column, column_of(self._development, variable)))

    def _settle(self, groups: Groups) -> Groups:
        for earlier in self._settled:
            groups = apart_from(groups, earlier)
        self._settled.append(groups)
        return groups


def _model_groups(findings: OutcomeFindings, cohort: str) -> list[Groups]:
    """The patients to whom a rule or tree gives one risk. Its own exhibits count their events."""
    found = []
    for model in findings.models.values():
        prediction = model.external.get(cohort) if cohort else model.apparent
        if prediction is not None and prediction.group is not None and prediction.value.ndim == 1:
            found.append(categories_of(prediction.value))
    return found


def _traits(records: Records, settings: ReportSettings) -> list[Predictor]:
    """The traits that the data have, and that the study's own subgroups do not already draw on."""
    taken = {variable.name.casefold() for variable in records.schema(settings.subgroups).inputs}
    found = []
    for names in _TRAITS:
        for name in names if taken.isdisjoint(names) else ():
            with suppress(RiskfoldError):
                if records.values.vocabulary.get(name):
                    found.append(records.schema([name]).predictors[0])
                    break
    return found


def apart_from(groups: Groups, other: Groups) -> Groups:
    """`groups`, merged until no union of them differs from a union of `other`'s by a few patients."""
    while len(groups.labels) > 1:
        both = (groups.codes >= 0) & (other.codes >= 0)
        shape = len(groups.labels), len(other.labels)
        cells = np.ravel_multi_index((groups.codes[both], other.codes[both]), shape)
        pair = _nearly_separated(np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape))
        if pair is None:
            break
        first, second = sorted(pair)
        groups = groups.joined(first, second, f"{groups.labels[first]} or {groups.labels[second]}")
    return groups


def _nearly_separated(table: Ints) -> tuple[int, int] | None:
    """Two rows of a cross table that lie on either side of a difference of a few patients, if there is one.

    Rows and columns are the nodes of a graph, whose edges are the cells. The patients by whom some rows differ
    from some columns are then a cut. Cuts are sought by contracting the heaviest edge, again and again.
    """
    table = table * (table.sum(axis=0) >= SMALLEST_GROUP)
    if not too_few(table).any():
        return None
    rows, columns = table.shape
    edges = np.block([[np.zeros((rows, rows)), table], [table.T, np.zeros((columns, columns))]])
    part = np.arange(rows + columns)
    while edges.any():
        kept, absorbed = np.unravel_index(np.argmax(edges), edges.shape)
        edges[kept] += edges[absorbed]
        edges[kept, [kept, absorbed]] = edges[absorbed] = edges[:, absorbed] = 0
        edges[:, kept] = edges[kept]
        part[part == absorbed] = kept
        if too_few(edges[kept].sum()):
            inside = (part[:rows] == kept)[:, None]
            within, beyond = table * inside, table * ~inside
            column = np.argmax(np.minimum(within.sum(axis=0), beyond.sum(axis=0)))
            return int(within[:, column].argmax()), int(beyond[:, column].argmax())
    return None
