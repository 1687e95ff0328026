"""What every family answers. `kernels/newton.py` says how the coefficients are laid out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats
from riskfold.kernels.likelihood import Likelihood
from riskfold.kernels.newton import Maximum, Point, maximum
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.design import Design
from riskfold.modelfile.sites import Sites
from riskfold.outcomes import Outcome

INTERCEPT = "(intercept)"
#: The step of a second difference, in log odds or log hazard.
_NUDGE = 1e-3


def learnable(outcome: Outcome | None) -> Outcome:
    assert outcome is not None
    if not outcome.varies:
        raise FitError(outcome.unlearnable)
    return outcome


class Fitted(NamedTuple):
    """What a block is made from."""

    #: (sums, columns of the design).
    slopes: Floats
    constants: Floats
    #: (sums, patients): the training patients' sums without the constants, however they were arrived at.
    eta: Floats
    #: The effective number of coefficients.
    degrees: float = 0.0
    #: Of the slopes and constants, where predictions may have intervals from it.
    covariance: Floats | None = None
    #: The model is shipped, and so may be asked about any time.
    final: bool = False
    #: The design's matrix of the training patients, which a baseline's error needs beside `covariance`.
    z: Floats | None = None
    #: With random intercepts, which `eta` then holds: for each sum, their standard deviation.
    spreads: Floats | None = None
    #: The effects may be stronger in some periods of follow-up than in others.
    fading: bool = False


class Family(ABC):
    """The likelihood of some patients' outcomes, given sums of effects and some constants."""

    #: What a slope is called, after `exp` if it is `exponential`.
    effect: str
    exponential: bool = True
    #: What a sum is, as in "the log odds".
    scale: str
    #: How a sum, x, and any constant that is no part of it, a, give the prediction.
    reading: str
    #: Each sum in a few words, such as "Death" or "B against A". The only one, or the main one, needs none.
    sums: tuple[str, ...] = ("",)
    #: The names of the constants among the reported parameters.
    constants: tuple[str, ...] = ()
    #: The square of a typical slope, as a multiple of a log odds ratio's. It scales a prior.
    effect_size: float = 1.0
    #: For a methods section: the model whose slopes get a penalty, and the loss that chooses it.
    model: str
    criterion: str = "log loss"
    #: What it does about a competing event: a sentence, with a leading space.
    on_competing: str = ""

    @abstractmethod
    def __init__(self, outcome: Any) -> None: ...

    @staticmethod
    def compiled(outcome: Any) -> Likelihood | None:
        """The first sum's likelihood, if that sum can be fitted alone by the kernels of `penalised.py`."""
        return None

    @property
    def other_causes(self) -> tuple[Outcome, ...]:
        """Where later sums are fitted alone too: for each, the outcome of which it is the first."""
        return ()

    @property
    def weighted(self) -> bool:
        """Whether patients have weights that are no counts, so that the covariance must be the sandwich."""
        return False

    @property
    def partial(self) -> bool:
        """Whether patients are compared within risk sets, so that a common shift of a sum changes nothing."""
        return not self.constants

    @property
    def restricted(self) -> bool:
        """Whether the variance of random intercepts is estimated by restricted maximum likelihood."""
        return self.partial or not self.exponential

    @property
    def coupling(self) -> Floats:
        """(sums, sums): the quadratic form in one column's slopes that a ridge penalises."""
        return np.eye(len(self.sums))

    @property
    def shifts(self) -> Floats:
        """(constants, sums): adding 1 to a sum is the same as adding its column to the constants."""
        return np.eye(len(self.constants), len(self.sums))

    @abstractmethod
    def start(self) -> Floats:
        """The constants that fit best, or nearly so, where all slopes are zero."""

    @abstractmethod
    def at(self, eta: Floats, constants: Floats) -> Point:
        """`eta` is (sums, patients), and leaves the constants out."""

    @abstractmethod
    def additive(self, design: Design, fitted: Fitted) -> Additive:
        """The model. Its first sums are this family's, in the same order."""

    def for_penalty(self) -> "Family":
        """The same likelihood, with sums on whose slopes an equal penalty favours no level of the outcome."""
        return self

    @abstractmethod
    def each_patient(self, eta: Floats, constants: Floats) -> Callable[[Floats], Floats]:
        """From other sums to each patient's own log likelihood, up to a constant of theirs, for imputing. What
        is estimated beside the coefficients, such as a baseline hazard, stays as it is at `eta`."""

    def for_imputing(self) -> tuple[Self, ...]:
        """The family that imputations follow; or one for each sum, where the sums make no joint model."""
        return (self,)

    def weight(self, patients: int) -> Floats:
        """How many patients each stands for."""
        return np.ones(patients)

    def rescaled(self, eta: Floats, constants: Floats, degrees: float) -> Self:
        """With its variance, if it has one, estimated from a fit of so many effective coefficients."""
        return self

    def for_clusters(self) -> Self:
        """With any weights scaled to the information that they carry, so that their noise is not taken for a
        difference between clusters."""
        return self

    def residual_degrees(self, degrees: float) -> float:
        """For Student's distribution after a fit of so many coefficients; infinite for the normal one."""
        return math.inf

    def maximum(self, z: Floats, penalty: Floats | None = None, start: Floats | None = None) -> Maximum:
        """`penalty` is a normal prior's precision, on the slopes of all sums: the diagonal, or the matrix."""
        return maximum(self, z, penalty, start)

    def split(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The (sums, columns) slopes, and the constants."""
        count = len(coefficients) - len(self.constants)
        return coefficients[:count].reshape(len(self.sums), count // len(self.sums)), coefficients[count:]

    def point(self, z: Floats, coefficients: Floats) -> Point:
        slopes, constants = self.split(coefficients)
        return self.at(slopes @ z.T, constants)

    def at_null(self, patients: int) -> Point:
        """Where all slopes are zero."""
        return self.at(np.zeros((len(self.sums), patients)), self.start())

    def bend(self, eta: Floats, constants: Floats, axes: Iterable[tuple[Floats, Floats]]) -> Point:
        """Residuals whose score is that of minus half the log determinant of the information along `axes`.

        Each axis is a change in `eta` and in the constants, and the information along them is the identity.
        Third derivatives are symmetric, so the trace that is wanted is a sum of second differences.
        """
        point = self.at(eta, constants)
        residual, of_constants = np.zeros_like(point.residual), np.zeros_like(point.constant_residual)
        for along, beside in axes:
            nudge = _NUDGE / max(np.abs(along).max(), 1.0)
            for side in (nudge, -nudge):
                moved = self.at(eta + side * along, constants + side * beside)
                residual += (moved.residual - point.residual) / (2 * nudge**2)
                of_constants += (moved.constant_residual - point.constant_residual) / (2 * nudge**2)
        return point._replace(residual=residual, constant_residual=of_constants)

    def jeffreys_score(self, z: Floats, coefficients: Floats, axes: Floats) -> Floats:
        """The derivatives of the log of Jeffreys's prior. The inverse information is `axes.T @ axes`."""
        slopes, constants = self.split(coefficients)
        changes = ((along @ z.T, beside) for along, beside in map(self.split, axes))
        return -self.bend(slopes @ z.T, constants, changes).score(z)

    def fitted(self, z: Floats, estimate: Maximum, final: bool) -> Fitted:
        slopes, constants = self.split(estimate.coefficients)
        return Fitted(slopes, constants, slopes @ z.T, estimate.degrees, estimate.covariance, final, z)

    def for_new_sites(self, design: Design, fitted: Fitted) -> Additive:
        """The model of a fit with `spreads`. A baseline's error would leave out that of the sites' mean."""
        assert fitted.spreads is not None
        block = self.additive(design, fitted._replace(z=None))
        spreads = np.pad(fitted.spreads, (0, len(block.sums) - len(fitted.spreads)))
        return block.model_copy(update={"sites": Sites.normal(spreads)}) if spreads.any() else block
