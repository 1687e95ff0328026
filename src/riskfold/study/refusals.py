"""Which predictors a cohort refuses. It needs no method, so `init` asks without waiting for their kernels."""

from collections.abc import Collection, Mapping, Sequence

from riskfold.cohort.records import Records
from riskfold.core.errors import RiskfoldError
from riskfold.core.recipe import OutcomeSettings
from riskfold.study.mistakes import Gathering


def refused_predictors(
    records: Records,
    predictors: Sequence[str],
    outcomes: Mapping[str, OutcomeSettings],
    used: Mapping[str, Collection[str]],
) -> dict[str, RiskfoldError]:
    """Those that cannot be computed, or that an outcome rules out. `used` holds each outcome's predictors."""
    sound = [name for name in outcomes if Gathering().tried(records.with_outcome, name, outcomes[name])]

    def use(texts: Sequence[str]) -> None:
        records.schema(texts)
        for name in sound:
            if own := [text for text in texts if text in used[name]]:
                records.with_outcome(name, outcomes[name], [records.schema(own)])

    def refused(texts: Sequence[str]) -> dict[str, RiskfoldError]:
        """By halves, since most predictors are in order."""
        found = Gathering()
        found.tried(use, texts)
        if not found.errors or len(texts) <= 1:
            return dict(zip(texts, found.errors, strict=False))
        return refused(texts[: len(texts) // 2]) | refused(texts[len(texts) // 2 :])

    return refused(predictors)
