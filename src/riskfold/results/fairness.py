"""Whether a model does clearly worse for some patients than for others."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from riskfold.metrics.proportions import Z95
from riskfold.results.basis import counts_behind
from riskfold.results.content import Subgroup
from riskfold.results.groups import UNRECORDED
from riskfold.results.judgement import Check, Evaluation

#: A smaller gap between two subgroups does not matter, however sure it is. One in calibration-in-the-large is
#: in log odds, or in RMSEs.
GAP_IN_DISCRIMINATION = 0.05
GAP_IN_CALIBRATION = 0.2
#: With fewer events, or fewer patients without one, a group's interval is too rough for a test of its far tail.
FEWEST_TO_COMPARE = 10
_LEVEL = "calibration_in_the_large"


class _Gap(NamedTuple):
    p: float
    matters: bool
    figure: str
    between: tuple[int, int]


def fairness(subgroups: Sequence[Subgroup], basis: Sequence[Evaluation], measure: str) -> Iterator[Check]:
    """Every two groups of a trait are compared, with Bonferroni's correction for all the comparisons."""
    gaps = list(_gaps(subgroups, basis, measure))
    if clear := [gap for gap in gaps if gap.matters and gap.p < 0.05 / len(gaps)]:
        surest = min(clear)
        yield Check(
            question="fairness",
            finding="differs_by_subgroup",
            tone="unsure",
            evaluation=subgroups[surest.between[0]].evaluation,
            figure=surest.figure,
            between=surest.between,
        )
    elif gaps:
        yield Check(question="fairness", finding="alike_across_subgroups", tone="good", figure=measure)


def is_compared(group: Subgroup, basis: Sequence[Evaluation]) -> bool:
    """Patients whose trait was not recorded are shown, but are no group to whom a model could be unfair."""
    patients, events = counts_behind(group.figures)
    # Without events, the same is asked of each half of the patients.
    pairs = zip(patients, events or [count // 2 for count in patients], strict=False)
    enough = any(min(some, count - some) >= FEWEST_TO_COMPARE for count, some in pairs)
    return enough and group.evaluation in basis and group.label != UNRECORDED


def _gaps(subgroups: Sequence[Subgroup], basis: Sequence[Evaluation], measure: str) -> Iterator[_Gap]:
    tested = [(index, group) for index, group in enumerate(subgroups) if is_compared(group, basis)]
    for (i, first), (j, second) in combinations(tested, 2):
        if (first.evaluation, first.trait) != (second.evaluation, second.trait):
            continue
        unit = max((rmse.estimate or 0.0 for g in (first, second) if (rmse := g.figures.rmse)), default=1.0)
        for key, least in ((measure, GAP_IN_DISCRIMINATION), (_LEVEL, GAP_IN_CALIBRATION * unit)):
            a, b = _with_error(first, key), _with_error(second, key)
            if a and b:
                size = abs(a[0] - b[0])
                yield _Gap(math.erfc(size / math.hypot(a[1], b[1]) / math.sqrt(2)), size > least, key, (i, j))


def _with_error(group: Subgroup, key: str) -> tuple[float, float] | None:
    figure = group.figures.defined(key)
    if figure is None or figure.estimate is None or figure.lower is None or figure.upper is None:
        return None
    return (figure.estimate, (figure.upper - figure.lower) / (2 * Z95)) if figure.upper > figure.lower else None
