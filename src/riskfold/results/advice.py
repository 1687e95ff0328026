"""Which of an outcome's models to use: the simplest that is good enough, and is not shown to be worse."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

import numpy as np

from riskfold.metrics.assessment import NAMES
from riskfold.metrics.proportions import Z95
from riskfold.results.basis import decisive_window
from riskfold.results.content import OutcomeResults
from riskfold.results.judgement import MISCALIBRATED, Advice, Finding, Loss
from riskfold.results.verdicts import limits
from riskfold.validation.findings import COMPARATOR

_DRAWS = 20_000
_INCONCLUSIVE: tuple[Finding, ...] = ("chance_on_little_evidence", "cannot_be_judged")


def advise(outcome: OutcomeResults, error: str) -> Advice | None:
    """The models have their verdicts. `error` is the key of the figure of error. None if none was fitted."""
    models = outcome.models
    named = [name for name, model in models.items() if not model.automatic]
    if not named:
        return None
    shipped = [name for name in named if not models[name].not_shipped]
    values = {name: value for name in shipped or named if (value := _discrimination(outcome, name)) is not None}
    best = max(values, key=values.__getitem__, default=(shipped or named)[0])
    discerning = [name for name in models if _discerns(outcome, name)]
    good = [name for name in discerning if _benefits(outcome, name)]
    usable = [name for name in good if name in shipped]
    # The simple regression comes first, so that a loss to it is the one that is kept.
    rivals = [COMPARATOR] * (COMPARATOR in good) + sorted(usable, key=lambda name: -values.get(name, 0.0))
    worse = {name: loss for name in usable if (loss := _loss(outcome, name, rivals, error))}
    if len(worse) == len(usable) and (own := [name for name in worse if worse[name].rival != COMPARATOR]):
        # Each lost to another on one figure or in one cohort.
        del worse[max(own, key=lambda name: values.get(name, 0.0))]
    left = [name for name in usable if name not in worse]
    chosen: str | None = None
    if left:
        calibrated = [name for name in left if not _finds(outcome, name, *MISCALIBRATED)]
        chosen = min(calibrated or left, key=lambda name: (models[name].complexity, -values.get(name, 0.0)))
        reason = "only_one" if len(usable) == 1 else "best" if len(left) == 1 else "simplest"
        if any(models[name].complexity < models[chosen].complexity for name in left):
            reason = "simplest_calibrated"
    elif COMPARATOR in good and (shipped or not any(name in good for name in named)):
        chosen, reason = COMPARATOR, "simple_regression"
    elif any(name in named for name in good):
        reason = "not_shipped"
    elif all(_finds(outcome, name, "not_validated") for name in named):
        reason = "not_validated"
    elif not discerning and _finds(outcome, best, *_INCONCLUSIVE):
        reason = "too_little_evidence"
    else:
        reason = "not_good_enough"
    featured = chosen if chosen in named else best
    yardsticks = [name for name in named if name not in shipped and name != (chosen or featured)]
    return Advice.model_validate(
        {
            "model": chosen,
            "reason": reason,
            "featured": featured,
            "best": best,
            "as_good": [name for name in left if name != chosen],
            "worse": worse,
            "yardsticks": {name: _loss(outcome, chosen or featured, [name], error) for name in yardsticks},
            "simple_is_as_good": chosen in named
            and COMPARATOR in good
            and models[COMPARATOR].complexity < models[featured].complexity
            and not _loss(outcome, COMPARATOR, usable, error),
            "sooner": chosen
            and next((one for one in rivals if one in named and _is_sooner(outcome, one, chosen)), None),
            "without_benefit": [name for name in discerning if name in shipped and name not in good],
            "compared": max(len(values), 1),
            "optimism": _optimism(outcome, values),
        }
    )


def _finds(outcome: OutcomeResults, name: str, *findings: Finding) -> bool:
    verdict = outcome.models[name].verdict
    return verdict is not None and verdict.finds(*findings)


def _is_sooner(outcome: OutcomeResults, name: str, other: str) -> bool:
    first, second = outcome.models[name].timepoint, outcome.models[other].timepoint
    return first is not None and second is not None and first[1] < second[1]


def _discrimination(outcome: OutcomeResults, name: str) -> float | None:
    figures = [outcome.models[name].performance.of(one).defined(outcome.measure) for one in outcome.basis]
    return fmean(limits(figure)[0] for figure in figures if figure) if all(figures) else None


def _discerns(outcome: OutcomeResults, name: str) -> bool:
    """Whether it beat chance wherever that could be told, by more than a little somewhere, and by no leak."""
    verdict = outcome.models[name].verdict
    if verdict is None or verdict.finds("too_good") or not verdict.finds("better_than_chance"):
        return False
    passing = ("better_than_chance", "slightly_better_than_chance", *_INCONCLUSIVE)
    return all(check.finding in passing for check in verdict.on("discrimination"))


def _benefits(outcome: OutcomeResults, name: str) -> bool:
    """Only a threshold that the study chose stands for a decision."""
    gains = []
    for evaluation in outcome.basis if outcome.threshold else ():
        figures = decisive_window(outcome.models[name].performance.of(evaluation))
        rival = figures.defined("net_benefit_by_cluster") or figures.defined("net_benefit_of_all")
        if (own := figures.defined("net_benefit")) and rival:
            gains.append(limits(own)[0] - max(limits(rival)[0], 0.0))
    return not gains or fmean(gains) > 1e-12


def _loss(outcome: OutcomeResults, name: str, rivals: Sequence[str], error: str) -> Loss | None:
    """The first loss that the interval of a paired difference shows, in discrimination or in error."""
    for rival, key, evaluation in product(rivals, (outcome.measure, error), outcome.basis):
        if gain := outcome.gain(name, rival, evaluation, key):
            _, lower, upper = limits(gain)
            if upper < 0 if NAMES[key].higher_is_better else lower > 0:
                return Loss(rival=rival, figure=key, evaluation=evaluation)
    return None


def _optimism(outcome: OutcomeResults, values: dict[str, float]) -> float | None:
    """By how much the highest of these figures overstates its own model's, on average.

    The figures are drawn again from their joint normal distribution, and each draw's winner is held against its
    own mean. Only differences between models matter to that, and their variances give the covariance.
    """
    if len(values) < 2:
        return None
    variances = np.array([[_variance(outcome, (a, b)) for a in values] for b in values])
    centring = np.eye(len(values)) - 1 / len(values)
    sizes, directions = np.linalg.eigh(-centring @ variances @ centring / 2)
    root = directions * np.sqrt(np.maximum(sizes, 0)) @ directions.T
    noise = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(values))) @ root
    noise = np.r_[noise, -noise]
    winners = np.argmax(noise + list(values.values()), axis=1)
    return max(float(noise[np.arange(len(noise)), winners].mean()), 0.0)


def _variance(outcome: OutcomeResults, pair: Sequence[str]) -> float:
    """Of the difference between two models' figures, as a mean over the basis."""
    model = outcome.models[pair[0]]
    gains = (model.gain_over(pair[1], one).defined(outcome.measure) for one in outcome.basis)
    widths = [limits(gain)[2] - limits(gain)[1] for gain in gains if gain and gain.lower is not None]
    return sum((width / (2 * Z95)) ** 2 for width in widths) / len(outcome.basis) ** 2
