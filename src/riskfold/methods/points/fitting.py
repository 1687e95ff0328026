"""A cohort to a score."""

import math
from dataclasses import dataclass

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.types import Floats
from riskfold.kernels.newton import Point
from riskfold.methods.families import Family, Fitted, event_outcome, family_of
from riskfold.methods.families.fine_gray import FineGrayFamily
from riskfold.methods.points.candidates import Candidates
from riskfold.methods.points.search import Found, best_score
from riskfold.methods.smooth.fitting import fit_smooth
from riskfold.metrics.links import linked
from riskfold.modelfile.design import Design
from riskfold.modelfile.filling import Filling
from riskfold.modelfile.points import Points, ScoreItem
from riskfold.outcomes import EventOutcome, Survival

#: Where the two are mixed, a patient's own outcome and the smooth model's risk count equally at so many events.
EVEN = 100


@dataclass(frozen=True)
class _Softened:
    """A family's likelihood, with each outcome moved part of the way to what a smooth model expects of it.

    Among hundreds of cuts, the best for the outcomes themselves is largely luck, and its points are too high.
    The loss is linear in the outcomes, so moving them adds a term that is linear in the first sum.
    """

    family: Family
    #: By how much each patient's outcome is lowered. They add up to zero, so the constants are not affected.
    moved: Floats
    weighted = False

    @property
    def sums(self) -> tuple[str, ...]:
        return self.family.sums

    def start(self) -> Floats:
        return self.family.start()

    def at(self, eta: Floats, constants: Floats) -> Point:
        point = self.family.at(eta, constants)
        residual = point.residual.copy()
        residual[0] -= self.moved
        return point._replace(loss=point.loss + float(self.moved @ eta[0]), residual=residual)


def fit_points(train: Cohort, items: int, points: int, final: bool) -> Points:
    outcome = event_outcome(train)
    family = family_of(outcome)
    if isinstance(outcome, Survival) and outcome.competing is not None:
        # A cause-specific hazard that rises with the total would not make the risk rise with it.
        family = FineGrayFamily(outcome)
    expected = _smooth_sum(train, outcome)
    candidates = Candidates(train, expected)
    found = _search(family, outcome, expected, candidates, items, points)

    scored, mean = [], 0.0
    for j, each in sorted(
        found.scoring.items(), key=lambda pair: (candidates.items[pair[0]].predictor, pair[0])
    ):
        common = float(np.mean(candidates.met(j) == (each > 0)))
        test = candidates.items[j].test(reverse=each < 0)
        scored.append(ScoreItem(test=test, points=abs(each), common=round(common, 2)))
        mean += abs(each) * common
    design = Design(filling=Filling(source=(0,), level=(-1,), centre=np.array([mean]), scale=np.ones(1)))
    slopes, constants = family.split(found.estimate.coefficients)
    risks = family.additive(design, Fitted(slopes, constants, slopes * found.totals, final=final))
    return Points(items=tuple(scored), risks=risks)


def _search(
    family: Family, outcome: EventOutcome, expected: Floats, candidates: Candidates, items: int, points: int
) -> Found:
    """The outcomes have more say the more events there are, and less the more cuts there are to choose from.

    Where risk really rises in steps, the smooth model blurs them. A score then fits better than that model,
    and better than luck in the search could. In that case the outcomes keep their say, however many the cuts.
    """
    eta = np.zeros((len(family.sums), len(expected)))
    eta[0] = expected
    smooth = family.at(eta, np.zeros(len(family.constants)))
    residual, curvature = smooth.residual[0], smooth.curvature[0]
    excess = residual - curvature * residual.sum() / curvature.sum()

    def search(say: float) -> Found:
        return best_score(_Softened(family, (1 - say) * excess), candidates, len(outcome), items, points)

    events = min(outcome.events, len(outcome) / 2)
    found = search(say := events / (events + EVEN))
    slopes, constants = family.split(found.estimate.coefficients)
    eta[0] = slopes[0] * found.totals
    luck = len(found.scoring) * math.log(max(len(candidates.items), 1))
    if family.at(eta, constants).loss < min(smooth.loss, family.at_null(len(outcome)).loss - luck):
        return found
    return search(say / candidates.for_each_predictor**2)


def _smooth_sum(train: Cohort, outcome: EventOutcome) -> Floats:
    """The smooth model's risks, on the scale of a regression, averaged over the study's windows."""
    block = fit_smooth(train, final=False, blanks=False, pairs=False).block
    risks = block.evaluate(train, outcome.reported_windows).value.reshape(len(train), -1)
    known = risks[:, ~np.isnan(risks).any(axis=0)]
    return linked(known.mean(axis=1), outcome.link) if known.size else np.zeros(len(train))
