"""An external cohort must hold none of the patients that the model was developed on.

Equal ids prove little, since numbering often restarts at 1, and different ids prove nothing. So patients are
recognised by their values, where those agree more often than they do between different people.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc, gammainc

from riskfold.cohort.linking import loose_ids
from riskfold.cohort.records import Records
from riskfold.core.errors import DataError
from riskfold.core.schema import Schema
from riskfold.core.text import counted
from riskfold.core.types import Floats, Ints
from riskfold.expressions.evaluator import Column

_MOST_COLUMNS = 40
#: Agreement that chance gives less often than this shows the same people.
_CHANCE = 1e-6
#: Patients this far apart in the order of ids show what sorting, or allocation in turn, makes agree.
_SHIFTS = (1, 2, 3, 4, 6, 12)


@dataclass(frozen=True)
class _Profile:
    """Some columns, for the development patients and then the external ones."""

    #: Equal for patients who agree in every column.
    signature: np.ndarray
    #: The logarithm of the chance that another patient agrees, were the columns unrelated.
    rarity: Floats

    def __add__(self, other: "_Profile") -> "_Profile":
        return _Profile(self.signature + other.signature, self.rarity + other.rarity)

    def __sub__(self, other: "_Profile") -> "_Profile":
        return _Profile(self.signature - other.signature, self.rarity - other.rarity)


def check_other_patients(development: Records, external: Records, name: str, schema: Schema) -> None:
    """`schema` holds the study's predictors, which stay the same where a later export has longer follow-up."""
    size = len(development)
    rows = {text: row for row, text in enumerate(loose_ids(development.ids).tolist())}
    found = [
        (rows[text], row) for row, text in enumerate(loose_ids(external.ids).tolist(), size) if text in rows
    ]
    namesakes = np.array(found, dtype=np.int64).reshape(-1, 2)
    pairs = _same_hospital_numbers(development.ids, len(external), namesakes)
    for profile in () if len(pairs) else _profiles(development, external, schema):
        pairs = max(_agreeing_namesakes(profile, namesakes), _twins(profile, size), key=len)
        if len(pairs):
            break
    if len(pairs):
        ours, theirs = development.ids[pairs[0, 0]], external.ids[pairs[0, 1] - size]
        example = f"`{ours}`" if ours == theirs else f"`{theirs}`, whose values are those of `{ours}` there"
        raise DataError(
            f"The external cohort `{name}` shares about {counted(len(pairs), 'patient')} of its "
            f"{len(external):,} with the development cohort, such as {example}. A model tested on patients "
            "that it was fitted to looks better than it is. Remove them from one of the two."
        )


def _profiles(development: Records, external: Records, schema: Schema) -> Iterator[_Profile]:
    """All shared columns; the predictors' alone; and all but one, as an export may number its rows anew."""
    stores = development.values.store, external.values.store
    inputs = dict.fromkeys(development.values.vocabulary[variable.name].key for variable in schema.inputs)
    keys = dict.fromkeys([*inputs, *stores[0].patients.table.columns, *stores[0].visits.table.columns])
    shared = [key for key in keys if key.strip() == key and all(store.holder(key) for store in stores)]
    profiles: dict[str, _Profile] = {}
    for key in shared[:_MOST_COLUMNS]:
        parts = [_comparable(r.values.store.values(key)[r.rows]) for r in (development, external)]
        codes = pd.factorize(np.concatenate(parts), use_na_sentinel=False)[0]
        # A column with no value in common, such as the cohort's name, would hide every match.
        if np.isin(codes[len(development) :], codes[: len(development)]).any():
            signature = pd.util.hash_array(codes * _MOST_COLUMNS + len(profiles))
            profiles[key] = _Profile(signature, np.log(np.bincount(codes)[codes] / len(codes)))
    for chosen in (list(profiles), [key for key in profiles if key in inputs]):
        if chosen:
            whole = sum((profiles[key] for key in chosen[1:]), profiles[chosen[0]])
            yield whole
            if len(chosen) > 2:
                yield from (whole - profiles[key] for key in chosen)


def _comparable(values: Column) -> np.ndarray:
    if not isinstance(values, pd.Categorical):
        return values.astype(np.float32)
    return np.array([*map(str.casefold, values.categories), np.nan], dtype=object)[values.codes]


def _agreeing_namesakes(profile: _Profile, namesakes: Ints) -> Ints:
    """The pairs with one id and the same values, if there are more than among pairs with different ids."""
    ours, theirs = profile.signature[namesakes.T]
    same = namesakes[ours == theirs]
    shifted = [(np.roll(ours, shift) == theirs).sum() for shift in _SHIFTS if shift < len(ours)]
    expected = max([np.exp(profile.rarity[namesakes[:, 1]]).sum(), *shifted])
    return same if len(same) > 2 * expected and gammainc(len(same), expected) < _CHANCE else same[:0]


def _twins(profile: _Profile, size: int) -> Ints:
    """The pairs across the cohorts whose values nobody else has, if such pairs are rarer within each cohort."""
    codes = pd.factorize(profile.signature)[0]
    doubled = np.flatnonzero(np.bincount(codes)[codes] == 2)
    pairs = doubled[np.argsort(codes[doubled], kind="stable")].reshape(-1, 2)
    across = (pairs[:, 0] < size) & (pairs[:, 1] >= size)
    total = len(codes)
    share = 2 * size * (total - size) / (total * (total - 1))
    if across.any() and bdtrc(across.sum() - 1, len(pairs), share) < _CHANCE:
        return pairs[across]
    # Too few to tell by their number. Values that nobody could share by chance still give patients away,
    # though one such pair may owe its rarity to columns that repeat each other.
    unique = profile.rarity[pairs[:, 0]] + np.log(size * (total - size)) < np.log(_CHANCE)
    return pairs[unique] if across.all() and unique.sum() > 1 else pairs[:0]


def _same_hospital_numbers(ids: np.ndarray, others: int, namesakes: Ints) -> Ints:
    """Ids that are scattered widely and unevenly were not counted off, so the same id is the same person."""
    if not len(namesakes):
        return namesakes
    gaps = np.diff(np.unique([int(re.sub(r"\D", "", str(text))[-18:] or 0) for text in ids]))
    if len(gaps) < len(ids) / 2 or len(np.unique(gaps)) < max(10, len(gaps) / 4) or np.median(gaps) < 50:
        return namesakes[:0]
    return namesakes if gammainc(len(namesakes), others / np.median(gaps)) < _CHANCE else namesakes[:0]
