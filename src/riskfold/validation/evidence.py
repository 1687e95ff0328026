"""Evidence that takes more fits: permutations of the whole search, learning curves, optimism, transfer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from riskfold.core.prediction import Prediction
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.splits import Resampling
from riskfold.core.types import Ints
from riskfold.outcomes import Outcome
from riskfold.validation.findings import Bootstrap, Evidence, Headline, OutcomeFindings, Permutations, Transfer
from riskfold.validation.folds import Fold, Job, shuffled
from riskfold.validation.loop import (
    BOOTSTRAP,
    LEARNING,
    PERMUTATION,
    TRANSFER,
    OutcomePlan,
    cross_validation_folds,
    pooled,
)
from riskfold.validation.runner import Assignment, Runner
from riskfold.validation.settings import EvidenceSettings

#: Permuting stops once this many permutations have done as well as the real data (Besag and Clifford 1991).
ENOUGH_EXCEEDANCES = 20
#: Resamples are run and reduced this many at a time, which bounds memory.
ROUND = 20
#: The most patients whose predictions are followed over the bootstrap refits.
FOLLOWED = 2000


def with_evidence(plan: OutcomePlan, findings: OutcomeFindings, runner: Runner) -> OutcomeFindings:
    """The findings, with all that the study's `[evidence]` asks of each fitted model."""
    models = dict(findings.models)
    for name, found in findings.models.items():
        model = plan.models[name]
        if model.wants_evidence and model.learns:
            gatherer = EvidenceGatherer(f"{plan.name}: {name}", model.job, plan.outer, runner)
            models[name] = replace(found, evidence=gatherer.gather(plan.evidence, plan.transfer))
    return replace(findings, models=models)


class EvidenceGatherer:
    def __init__(self, label: str, job: Job, outer: Resampling, runner: Runner) -> None:
        assert job.cohort.outcome is not None
        self._label, self._job, self._runner = label, job, runner
        self._outcome: Outcome = job.cohort.outcome
        self._outer = replace(outer, repeats=1)
        self._failed = 0

    def gather(self, settings: EvidenceSettings, groups: dict[str, pd.Categorical]) -> Evidence:
        evidence = Evidence(
            self.permutations(settings.permutations) if settings.permutations else None,
            self.learning_curve(settings.shares, settings.curve_repeats),
            self.bootstrap(self._bootstrap_samples(settings.optimism)) if settings.optimism else None,
            [transfer for column, labels in groups.items() for transfer in self.transfers(column, labels)],
        )
        return replace(evidence, failed_fits=self._failed)

    def permutations(self, most: int) -> Permutations | None:
        """The statistic is that of one repeat, for the real and the permuted outcomes alike."""
        cohort = self._job.cohort
        (real,) = self._pooled("permutations", [cross_validation_folds(self._outer, cohort)])
        if real is None:
            return None
        name, observed = next(iter(self._outcome.headline([real]).items()))
        if not np.isfinite(observed):
            return None
        null: list[float] = []
        exceeded = 0
        for start in range(0, most, ROUND):
            numbers = range(start, min(start + ROUND, most))
            orders = [self._outer.rng(PERMUTATION, k).permutation(len(cohort)) for k in numbers]
            sets = [self._permuted_folds(k, order) for k, order in zip(numbers, orders, strict=True)]
            for order, prediction in zip(orders, self._pooled("permutations", sets), strict=True):
                null.append(
                    np.nan if prediction is None else self._outcome.take(order).headline([prediction])[name]
                )
                # A permutation that gives no figure counts against the model.
                exceeded += not null[-1] < observed
                if exceeded == ENOUGH_EXCEEDANCES:
                    return Permutations(name, observed, np.array(null), exceeded / len(null))
        return Permutations(name, observed, np.array(null), (1 + exceeded) / (1 + most))

    def _permuted_folds(self, number: int, order: Ints) -> list[Fold]:
        outer = replace(self._outer, seed=(*self._outer.seed, PERMUTATION, number))
        (splits,) = outer.splits(shuffled(self._job.cohort, order))
        return [
            Fold((PERMUTATION, number, k), split.test, shuffle=order, pooled=True)
            for k, split in enumerate(splits)
        ]

    def learning_curve(self, shares: Sequence[float], repeats: int) -> dict[int, list[Headline]]:
        curve = {}
        for share in shares:
            sets = []
            for repeat, splits in enumerate(replace(self._outer, repeats=repeats).splits(self._job.cohort)):
                streams = [(LEARNING, repeat, k) for k in range(len(splits))]
                sets.append([
                    Fold(stream, split.test, self._subsample(split.train, share, stream), pooled=True)
                    for stream, split in zip(streams, splits, strict=True)
                ])  # fmt: skip
            size = round(np.mean([len(fold.train) for fold in sets[0] if fold.train is not None]))
            predictions = self._pooled("learning curve", sets)
            curve[size] = [self._outcome.headline([p]) for p in predictions if p is not None]
        return curve

    def _subsample(self, rows: Ints, share: float, stream: tuple[int, ...]) -> Ints:
        """An even share of each stratum."""
        ordered = rows[np.lexsort((self._outer.rng(*stream).random(len(rows)), self._outcome.strata[rows]))]
        count = max(2, round(share * len(rows)))
        return np.sort(ordered[((np.arange(count) + 0.5) * len(rows) / count).astype(np.int64)])

    def _bootstrap_samples(self, count: int) -> Iterator[Ints]:
        patients = len(self._outcome)
        return (np.sort(self._outer.rng(BOOTSTRAP, k).integers(patients, size=patients)) for k in range(count))

    def bootstrap(self, samples: Iterator[Ints]) -> Bootstrap:
        everyone = np.arange(len(self._outcome))
        found = Bootstrap([], [], np.sort(self._outer.rng(BOOTSTRAP).permutation(everyone)[:FOLLOWED]), [])
        for _, numbered in groupby(enumerate(samples), lambda item: item[0] // ROUND):
            drawn = dict(numbered)
            sets = [[Fold((BOOTSTRAP, k), everyone, rows)] for k, rows in drawn.items()]
            for rows, prediction in zip(drawn.values(), self._pooled("bootstrap", sets), strict=True):
                if prediction is not None:
                    found.training.append(self._outcome.take(rows).headline([prediction.take(rows)]))
                    found.test.append(self._outcome.headline([prediction]))
                    found.predictions.append(prediction.value.reshape(len(everyone), -1)[found.followed, 0])
        return found

    def transfers(self, column: str, labels: pd.Categorical) -> list[Transfer]:
        groups = {str(label): np.flatnonzero(labels.codes == k) for k, label in enumerate(labels.categories)}
        groups = {label: rows for label, rows in groups.items() if len(rows) >= SMALLEST_GROUP}
        everyone = np.arange(len(labels))
        sets = [
            [Fold((TRANSFER, k), np.delete(everyone, rows), rows)] for k, rows in enumerate(groups.values())
        ]
        predictions = self._pooled("transfer", sets) if len(groups) > 1 else []
        return [
            Transfer(column, source, target, self._outcome.take(rows), prediction and prediction.take(rows))
            for source, prediction in zip(groups, predictions, strict=False)
            for target, rows in groups.items()
            if target != source
        ]

    def _pooled(self, what: str, sets: Sequence[Sequence[Fold]]) -> list[Prediction | None]:
        """Each set of folds' predictions as one."""
        results = self._runner.run([Assignment(f"{self._label}, {what}", self._job, folds) for folds in sets])
        self._failed += sum(bool(result.failure) for its_results in results for result in its_results)
        return [
            pooled(zip(folds, its_results, strict=True), self._job.cohort)
            for folds, its_results in zip(sets, results, strict=True)
        ]
