"""What the plain regressions share: their settings, their fit and their report."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from riskfold.core.cohort import Cohort
from riskfold.core.errors import StudyError
from riskfold.core.exhibits import Exhibit
from riskfold.core.splits import Resampling
from riskfold.core.types import Floats
from riskfold.features.design import IMPUTATION, design_notes, learn_design
from riskfold.methods.contract import Fit, Method
from riskfold.methods.families import Family, family_of
from riskfold.methods.regression import imputed, reporting
from riskfold.methods.regression.effects import effect_exhibits
from riskfold.methods.regression.equation import equation_lines
from riskfold.methods.regression.estimation import Shrinkage, Solution, solve
from riskfold.methods.regression.inference import Inference
from riskfold.methods.regression.nesting import Nesting
from riskfold.methods.regression.nomogram import nomograms
from riskfold.methods.regression.pooled_ratios import PooledRatios
from riskfold.methods.regression.profiles import Profiles
from riskfold.modelfile.design import Design


class Regression(Method):
    """A subclass names its outcomes and its model, and its family if that is not the outcome's usual one."""

    #: Whether its likelihood can lack a maximum.
    separates: ClassVar[bool] = True
    on_missing: ClassVar[str] = IMPUTATION

    #: How many times the gaps are filled for the reported parameters. By default it depends on how many are.
    imputations: Annotated[int, Field(ge=0, le=1000)] | None = None
    shrinkage: Shrinkage = "none"
    clusters: Literal["ignore", "random"] = "ignore"

    def family(self, train: Cohort) -> Family:
        return family_of(train.outcome)

    @abstractmethod
    def model_in_words(self) -> str:
        """The first sentences of `description`."""

    def check(self, cohort: Cohort) -> None:
        if self.clusters == "random":
            _check_clusters(cohort)

    def check_external(self, cohort: Cohort) -> None:
        """Its patients are taken to be from a new site, so it needs no clusters."""

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        family = self.family(train)
        design, z = learn_design(train)
        solution = self.solution(family, z, train)
        block = solution.block(design, inner.final)
        if not inner.final:
            return Fit(block)
        inference, profiles = self.inference(solution, design, train, inner), Profiles(design, train)
        exhibits = (
            *design_notes(design, train.schema),
            *reporting.fit_exhibits(solution),
            *nomograms(solution, block, profiles, train),
            *effect_exhibits(inference, profiles, train),
            *inference.exhibits,
            *self.assumptions(family, design, train),
        )
        return Fit(
            block,
            parameters=reporting.parameters(inference, design, train.schema) | reporting.spreads(solution),
            equation=equation_lines(solution, block, train.schema),
            exhibits=exhibits,
            on_missing=inference.on_missing,
            nesting=Nesting.of(solution, inference, design, train.schema),
        )

    def assumptions(self, family: Family, design: Design, train: Cohort) -> list[Exhibit]:
        """The checks of what this model assumes."""
        return []

    def solution(self, family: Family, z: Floats, train: Cohort) -> Solution:
        """Under these settings, for any complete matrix `z` of the patients in `train`."""
        return solve(family, z, self.shrinkage, train.clusters if self.clusters == "random" else None)

    def inference(self, solution: Solution, design: Design, train: Cohort, inner: Resampling) -> Inference:
        """What the associations are reported from. `solution` is that of the prediction equation."""
        family = solution.family
        if count := imputed.imputation_count(self.imputations, design, train):
            rng, by_cluster = inner.rng(imputed.STREAM), self.clusters == "random"
            chains = [
                imputed.completed_matrices(one, design, train, count, rng, by_cluster)
                for one in family.for_imputing()
            ]
            solutions = ([self.solution(family, z, train) for z in each] for each in zip(*chains, strict=True))
            inference, more = _pooled(solution, solutions, count, design, train), solution.caveat
        else:
            inference = solution.inference()
            more = "They treat imputed values as known, so they are somewhat too narrow." * bool(
                design.filling.imputed
            )
        return replace(inference, caveat=f"{inference.caveat} {more}".strip())

    def cited(self) -> tuple[str, ...]:
        by_setting = (reporting.REFERENCES.get(setting, ()) for setting in (self.shrinkage, self.clusters))
        return sum(by_setting, self.references)

    def description(self) -> str:
        settings = reporting.settings_in_words(self.shrinkage, self.clusters == "random", self.separates)
        return " ".join((self.model_in_words(), *settings))


def _pooled(
    single: Solution, imputations: Iterable[list[Solution]], count: int, design: Design, train: Cohort
) -> Inference:
    family, ratios = single.family, None
    pool = partial(
        imputed.pooled_inference, family, design, train, left=family.residual_degrees(single.original.degrees)
    )
    # Only these tests need every imputation's matrix at once.
    if single.allows_ratio_tests(2 * count) and not single.firth:
        imputations = list(imputations)
        if all(one.has_likelihood for (one,) in imputations):
            ratios = PooledRatios([one for (one,) in imputations])
    fits = (
        (imputed.joined([one.estimate for one in each]), imputed.joined([one.original for one in each]))
        for each in imputations
    )
    if uniform := single.shrinkage == "uniform":
        shrunk, original = map(pool, zip(*fits, strict=True))
    else:
        shrunk = original = pool(estimate for estimate, _ in fits)
    test, name = original.test, original.test_name
    if ratios:
        test, name = ratios.test, "Pooled likelihood-ratio tests (D4)"
    return replace(shrunk, test=test, test_name=name + " before shrinkage" * uniform, pooled=original.pooled)


def _check_clusters(cohort: Cohort) -> None:
    instead = 'or remove `clusters = "random"`.'
    if cohort.clusters is None:
        raise StudyError(
            f"Random intercepts need clusters. Name the column of sites as `cluster` under [data], {instead}"
        )
    count = len(np.unique(cohort.clusters))
    if count == 1:
        raise StudyError(
            "All patients are in one cluster, so no spread between clusters can be estimated. Check the "
            f"`cluster` column, {instead}"
        )
    if count == len(cohort):
        raise StudyError(
            "Each patient is a cluster of their own, so clusters cannot be told from chance. Name a column "
            f"that patients share as `cluster`, {instead}"
        )
    for predictor, codes in zip(cohort.schema.predictors, cohort.x.T, strict=True):
        known = ~np.isnan(codes)
        if (predictor.type == "nominal" or count == 2) and len(np.unique(codes[known])) == count:
            pairs = np.unique(np.column_stack([codes, cohort.clusters])[known], axis=0)
            if len(pairs) == len(np.unique(pairs[:, 1])) == count:
                raise StudyError(
                    f"The predictor `{predictor.name}` tells the clusters apart, which leaves nothing for "
                    "random intercepts, and a new site would have no value of it. Leave it out of "
                    f"`predictors`, {instead}"
                )
