"""The simulated populations in which `benchmarks.coverage` tries the intervals."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from riskfold import metrics
from riskfold.core.cohort import Cohort
from riskfold.core.types import Floats, Ints
from riskfold.estimators.base import as_cohort
from riskfold.outcomes import Binary, Outcome, Score, Survival

#: The truth is taken from so many fresh patients for each one of the cohort. Their noise adds a thirtieth to
#: the variance, and so takes about 0.4 points from the coverage.
FRESH = 30
#: A tree needs a strong signal. With less, it is pruned to its root.
TREE, NO_TREE = ("logistic", "cart"), ("logistic", "gam", "elastic_net")
STUMP = ("logistic", "stump")


@dataclass(frozen=True)
class Scenario:
    kind: str
    patients: int
    predictors: int
    #: The SD of the true linear predictor, and its mean: the log odds, or the log hazard.
    signal: float
    level: float = 0.0
    #: Whether half of the signal lies in a step and a bend.
    bent: bool = False
    #: The share of blanks in every second predictor. They are likelier where the second predictor is high.
    blanks: float = 0.0
    #: The hazard of a competing event.
    competing: float = 0.0
    #: The clusters' relative sizes.
    clusters: tuple[int, ...] = ()
    #: The SD of their levels. That of the logarithms of their signals is a third of it.
    between: float = 0.5
    folds: int = 10
    #: The size of each external cohort.
    external: int = 200
    #: By default, all that suit the kind of outcome. The first is the one with which the others are compared.
    methods: tuple[str, ...] = ()

    def cohort(self, rng: np.random.Generator) -> Cohort:
        if not self.clusters:
            return self.sample(self.patients, rng)
        ends = np.cumsum(self.clusters) / sum(self.clusters)
        cluster = np.searchsorted(ends, (np.arange(self.patients) + 0.5) / self.patients)
        return self.sample(self.patients, rng, cluster, rng.standard_normal((2, len(ends))))

    def fresh(self, rng: np.random.Generator) -> Cohort:
        """Where there are clusters, these are new ones, spread evenly over all that there could be."""
        if not self.clusters:
            return self.sample(FRESH * max(self.patients, self.external), rng)
        levels = np.array([NormalDist().inv_cdf((k + 0.5) / FRESH) for k in range(FRESH)])
        traits = np.array([levels, levels[(7 * np.arange(FRESH) + 11) % FRESH]]) / levels.std()
        return self.sample(FRESH * self.patients, rng, np.arange(FRESH).repeat(self.patients), traits)

    def sample(
        self, n: int, rng: np.random.Generator, cluster: Ints | None = None, traits: Floats | None = None
    ) -> Cohort:
        """The predictors correlate by 0.2. Four of them matter, and the third is a flag."""
        x = np.sqrt(0.8) * rng.standard_normal((n, self.predictors)) + rng.normal(0, np.sqrt(0.2), (n, 1))
        x[:, 2] = x[:, 2] > 0.5
        line = (x[:, 0] + 0.6 * x[:, 1] + (x[:, 2] - 0.31) - 0.4 * x[:, 3]) / 1.39
        if self.bent:
            line = (line + 1.6 * ((x[:, 0] > 0.3) - 0.38) + 0.9 * (np.abs(x[:, 3]) - 0.8)) / 1.75
        line, shift = self.signal * line, 0.0
        if cluster is not None and traits is not None:
            shift, strength = self.between * traits[:, cluster]
            line = line * np.exp(strength / 3)
        outcome = self._outcome(line + shift + self.level, x, cluster, rng)
        chance = self.blanks * np.where(x[:, [1]] > 0, 1.5, 0.5)
        x[:, ::2] = np.where(rng.random(x[:, ::2].shape) < chance, np.nan, x[:, ::2])
        return replace(as_cohort(x), outcome=outcome, clusters=cluster)

    def _outcome(self, line: Floats, x: Floats, cluster: Ints | None, rng: np.random.Generator) -> Outcome:
        n = len(line)
        if self.kind == "binary":
            return Binary(1.0 * (rng.logistic(size=n) < line))
        if self.kind == "ordinal":
            return metrics.ordinal(np.digitize(line + rng.logistic(size=n), [-1.0, 0.3, 1.6]))
        if self.kind == "nominal":
            leanings = np.column_stack([np.zeros(n), line, 0.6 * x[:, 1] - line / 2 - 0.5])
            return metrics.nominal((leanings + rng.gumbel(size=(n, 3))).argmax(axis=1))
        if self.kind == "score":
            # Whole and skewed, as the total of a rating scale is.
            return Score(np.clip(np.round(14 + 5 * line + 2.5 * (rng.gamma(4, size=n) - 4)), 0, 60), 0, 60)
        own, lost = rng.weibull(1.3, n) * np.exp(-line / 1.3), rng.uniform(0.1, 2.5, n)
        other = rng.exponential(np.exp(-0.4 * x[:, 1]) / self.competing) if self.competing else np.inf
        time = np.minimum(np.minimum(own, other), lost)
        competing = time == other if self.competing else None
        return Survival(time, time == own, (1.0,), competing=competing, sites=cluster)


#: The intervals' formulas and constants were chosen on these.
CHOOSING = {
    "small, weak": Scenario("binary", 120, 8, 0.6, -0.7, external=80),
    "rare events": Scenario("binary", 500, 6, 1.0, -3.3, external=400),
    "blanks, strong": Scenario("binary", 250, 6, 1.6, -0.5, bent=True, blanks=0.2),
    "no signal": Scenario("binary", 200, 5, 0.0, -1.0, folds=5),
    "censored": Scenario("survival", 150, 6, 0.5, -0.8, external=120),
    "competing events": Scenario("survival", 300, 5, 0.9, -1.9, blanks=0.15, competing=0.4, external=300),
    "small score": Scenario("score", 80, 8, 0.5, external=60),
    "score with blanks": Scenario("score", 250, 6, 1.0, bent=True, blanks=0.2),
    "ordinal": Scenario("ordinal", 160, 6, 0.9, external=120),
    "unequal clusters": Scenario("binary", 400, 6, 1.1, -1.0, clusters=(10, 5, 3, 2, 1, 1)),
    "censored clusters": Scenario("survival", 300, 5, 0.8, -0.8, clusters=(4, 3, 2, 1), between=0.4),
    "clusters of scores": Scenario("score", 300, 5, 0.8, clusters=(8, 4, 3, 2, 2, 1, 1, 1)),
    "tree, smooth": Scenario("binary", 200, 4, 2.0, -0.4, methods=TREE),
    "tree, stepped": Scenario("binary", 300, 4, 1.7, -1.3, bent=True, methods=TREE),
    "one split, weak": Scenario("binary", 400, 6, 0.3, -0.8, methods=STUMP),
    "tree, one large cluster": Scenario(
        "binary", 450, 5, 1.6, -1.4, clusters=(12, 3, 3, 2, 2), methods=("cart",)
    ),
}

#: These had no part in the choice. The manual's figures are theirs.
CONFIRMING = {
    "small, moderate": Scenario("binary", 100, 5, 1.1, -0.2, bent=True, external=100),
    "rare events with blanks": Scenario("binary", 400, 5, 1.3, -3.2, blanks=0.15, external=500),
    "many predictors, faint": Scenario("binary", 220, 12, 0.35, -1.1, external=150, methods=NO_TREE),
    "larger, strong": Scenario("binary", 500, 6, 1.9, -1.5, folds=5, external=300),
    "rare and censored": Scenario("survival", 350, 6, 0.8, -2.7, bent=True, external=400),
    "frequent competing events": Scenario("survival", 180, 5, 0.6, -0.7, competing=0.7, external=150),
    "faint score": Scenario("score", 150, 10, 0.25, blanks=0.1, folds=5, external=100),
    "strong score": Scenario("score", 100, 5, 1.3, bent=True, external=80),
    "ordinal with blanks": Scenario("ordinal", 200, 7, 1.3, -0.6, bent=True, blanks=0.2, external=150),
    "one large cluster": Scenario("binary", 450, 5, 1.3, -1.6, blanks=0.1, clusters=(12, 3, 3, 2, 2)),
    "clusters, competing events": Scenario(
        "survival", 400, 5, 0.7, -0.9, competing=0.3, clusters=(5, 4, 3, 2, 2, 1, 1), between=0.3
    ),
    "three clusters of scores": Scenario("score", 240, 6, 1.0, clusters=(3, 2, 1), between=0.4),
    "ordinal clusters": Scenario("ordinal", 300, 5, 1.0, clusters=(6, 4, 3, 2, 2, 1), between=0.6),
    "small tree": Scenario("binary", 150, 4, 2.2, 0.2, bent=True, external=120, methods=TREE),
    "two clusters": Scenario("binary", 300, 5, 1.2, -0.8, clusters=(3, 2), between=0.4, methods=NO_TREE[:2]),
    "one split": Scenario("binary", 300, 8, 0.6, -0.5, methods=STUMP),
    "nominal": Scenario("nominal", 200, 5, 0.8, external=150),
    "tree in clusters": Scenario(
        "binary", 400, 5, 1.7, -1.0, bent=True, clusters=(9, 4, 3, 2, 1, 1), methods=("cart",)
    ),
}
