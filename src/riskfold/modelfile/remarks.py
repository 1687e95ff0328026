"""In words, for each patient: why there is no answer, what is unusual, and what is missing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskfold.core.blocks import marked_rows
from riskfold.core.cohort import Cohort, Doubt
from riskfold.core.schema import Variable
from riskfold.core.types import Bools, Floats
from riskfold.modelfile.coverage import Coverage, followed
from riskfold.modelfile.file import ModelFile

Texts = NDArray[np.object_]

_TOO_LITTLE = "Too little is known about this patient."
_TOO_LATE = "The time is past the model's follow-up."


def remarks(
    file: ModelFile, cohort: Cohort, windows: Floats | None, coverage: Coverage, unanswered: Bools
) -> dict[str, Texts]:
    """The columns `missing`, `unusual` and `reason`, apart from those with nothing to say.

    They have an entry for each of `unanswered`, which is (patients, windows). The windows share one landmark.
    """
    block, schema = file.block, file.variables
    used = sorted(block.used())
    gaps, named = np.isnan(cohort.x)[:, used], [schema.predictors[j].name for j in used]
    checked: tuple[Variable, ...] = () if coverage.doubts is None else schema.checked
    doubts = np.zeros((len(cohort), 0), np.int64) if coverage.doubts is None else coverage.doubts
    for place, index in enumerate(followed(block)):
        assert cohort.visits is not None and windows is not None and coverage.markers is not None
        marker, measured = schema.markers[index], ~np.isnan(cohort.visits.values[:, index])
        gaps, named = np.c_[gaps, cohort.visits.first_time(measured) > windows[0, 0]], [*named, marker.name]
        doubts, checked = np.c_[doubts, coverage.markers[place, :, 0]], (*checked, marker)
    lists = {"missing": (gaps, named), "unusual": (doubts == Doubt.UNUSUAL, [one.name for one in checked])}
    columns = {
        heading: np.repeat(_joined(chosen, texts, "; "), unanswered.shape[1])
        for heading, (chosen, texts) in lists.items()
        if chosen.any()
    }
    if unanswered.any():
        rows = marked_rows(unanswered)
        too_little = coverage.too_little.reshape(len(cohort), -1)[rows, 0]
        reasons = np.array([""], dtype=object).repeat(unanswered.size).reshape(unanswered.shape)
        reasons[rows] = np.where(unanswered[rows], _reasons(doubts[rows], checked, too_little)[:, None], "")
        columns["reason"] = reasons.ravel()
    return columns


def _reasons(doubts: NDArray[np.integer], checked: Sequence[Variable], too_little: Bools) -> Texts:
    undefined = [f"{one.name} cannot be computed from these values." for one in checked]
    reasons = _joined(doubts == Doubt.UNDEFINED, undefined, " ")
    reasons = np.where(reasons == "", _joined(doubts == Doubt.FAR, list(map(_far, checked)), " "), reasons)
    return np.where(reasons == "", np.where(too_little, _TOO_LITTLE, _TOO_LATE).astype(object), reasons)


def _far(variable: Variable) -> str:
    low, high = variable.observed or (0, 0)
    span = f"{low:g} to {high:g} {variable.unit}".strip()
    return f"{variable.name} is far outside the range of the model's patients, {span}."


def _joined(chosen: Bools, texts: Sequence[str], separator: str) -> Texts:
    """For each row, the texts of its `chosen` columns. Each different row is worded once."""
    joined, rows = np.array([""], dtype=object).repeat(len(chosen)), marked_rows(chosen)
    if len(rows):
        pattern = np.zeros(len(rows), dtype=np.int64)
        for column in np.packbits(chosen[rows], axis=1).T:
            pattern, distinct = pd.factorize(256 * pattern + column)
        example, words = np.empty(len(distinct), dtype=np.int64), np.array(texts, dtype=object)
        example[pattern] = rows
        joined[rows] = np.array([separator.join(words[chosen[row]]) for row in example], dtype=object)[pattern]
    return joined
