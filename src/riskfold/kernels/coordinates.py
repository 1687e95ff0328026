"""Proximal Newton steps for the elastic net, within a working set that `penalised.py` chooses.

Column c of the working set is `zt[members[c]] * local[FACTOR, c]`. The last is the intercept, which has no
penalty. The rows of `local` and of a `hessian` have room for whole vectors, as `lanes` needs.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inner_kernel, inner_routine, routine
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.lanes import add_scaled, dot, sweep
from riskfold.kernels.likelihood import CURVATURE, RESIDUAL, Likelihood, loss
from riskfold.kernels.memory import padded

#: The rows of `local`. BETA and GRADIENT (of the log likelihood) are where the step starts. AIM is where it
#: leads so far, and PULL the quadratic's gradient there. The last two are room to work in.
FACTOR, BETA, GRADIENT, AIM, PULL, _ONE, _OTHER = range(ROWS := 7)
#: Cycles end once their greatest move has fallen to this share of the first one's.
_SETTLED, _SETTLED_BY_ROWS = 0.04, 0.05
#: With a Hessian, so many cycles go in order. They are quicker, and mostly enough.
_IN_ORDER = 4
_MAX_CYCLES_BY_ROWS, _MAX_LEAPS, _MAX_HALVINGS = 100, 10, 40
#: The rows of `patients`, after RESIDUAL and CURVATURE: everyone's linear predictor at BETA and at AIM.
ETA, _TRIAL = 2, 3
#: The row of `parts`, after those that `loss` fills, for the linear predictors in the likelihood's order.
_ORDERED = 4
#: An index without a sign needs no test for counting from the end.
_index = cast(Callable[[int], int], np.uintp)


@inner_kernel
def descend(
    likelihood: Likelihood,
    zt: Floats,
    members: Ints,
    local: Floats,
    hessian: Floats,
    patients: Floats,
    parts: Floats,
    value: float,
    goal: tuple[float, float, float],
    most: int,
    stuck: bool,
) -> tuple[float, float, int]:
    """Step until the `goal` is met, the `hessian` proves stale, or the `most` steps are taken.

    The goal is the two penalties and the violation that is small enough. `value` is the loss at the start.
    A Hessian without rows stands for none. Returns the violation, the loss and the number of steps.
    """
    l1, l2, enough = goal
    order, eta, trial, ordered = likelihood.order, patients[ETA], patients[_TRIAL], parts[_ORDERED]
    worst, steps = np.inf, 0
    while steps < most:
        if not len(hessian):
            _cycle_by_rows(zt, members, local, patients, l1, l2, enough / 100)
        for leaps in range(_MAX_LEAPS if len(hessian) else 0):
            if _cycle(hessian, local, l1, l2, enough if leaps else enough / 100) and (
                leaps + steps > 0 or not stuck
            ):
                break
            _leap(hessian, local, l1, l2)
        limit = value + 1e-12 * (len(order) + value)
        for _ in range(_MAX_HALVINGS):
            rise = _move(zt, members, local, eta, trial, l1, l2)
            for i in range(len(order)):
                ordered[i] = trial[np.uintp(order[i])]
            value = loss(likelihood, ordered, parts)
            if value + rise <= limit:
                break
            for c in range(len(members)):
                local[AIM, c] = (local[AIM, c] + local[BETA, c]) / 2
        _keep(order, parts, patients)
        worst, previous = _arrive(zt, members, local, hessian, patients[RESIDUAL], l1, l2), worst
        steps += 1
        if worst < enough or (len(hessian) and worst > previous / 2):
            break
    return worst, value, steps


@inner_routine
def _keep(order: Ints, parts: Floats, patients: Floats) -> None:
    eta, trial = patients[ETA], patients[_TRIAL]
    for i in range(len(eta)):
        eta[i] = trial[i]
    for i in range(len(order)):
        patient = np.uintp(order[i])
        patients[RESIDUAL, patient], patients[CURVATURE, patient] = parts[RESIDUAL, i], parts[CURVATURE, i]


@inner_routine
def _shuffle(order: Floats, count: int, number: int) -> None:
    """The order for the cycle of this `number`.

    Where columns share a factor, a fixed order needs many times more cycles than one that keeps changing.
    """
    state = number + 1
    for c in range(count):
        state = state * 6364136223846793005 + 1442695040888963407
        other = np.uintp((state >> 33 & 0x7FFFFFFF) * (c + 1) >> 31)
        order[c] = order[other]
        order[other] = c


@inner_routine
def _cycle(hessian: Floats, local: Floats, l1: float, l2: float, enough: float) -> bool:
    """Coordinate descent on the penalised quadratic. False if it crawls."""
    count, aim, pull, inverse, order = len(hessian), local[AIM], local[PULL], local[_ONE], local[_OTHER]
    for k in range(count):
        inverse[k] = 1 / (hessian[k, k] + (l2 if k < count - 1 else 0.0) + 1e-12)
    for number in range(10 + count // 2):
        largest, shuffled = 0.0, number >= _IN_ORDER
        if shuffled:
            _shuffle(order, count, number)
        for place in range(count):
            c = _index(order[place]) if shuffled else _index(place)
            free, threshold = pull[c] + hessian[c, c] * aim[c], l1 if c < count - 1 else 0.0
            value = (free - at_most(at_least(free, -threshold), threshold)) * inverse[c]
            if value != aim[c]:
                add_scaled(pull, aim[c] - value, hessian[c], count)
                largest, aim[c] = at_least(largest, abs(aim[c] - value) * hessian[c, c]), value
        if not number:
            enough = at_least(enough, _SETTLED * largest)
        if largest < enough:
            return True
    return False


@inner_routine
def _cycle_by_rows(
    zt: Floats, members: Ints, local: Floats, patients: Floats, l1: float, l2: float, enough: float
) -> None:
    """The same without a Hessian. It uses up the patients' residuals."""
    count, residual, curvature = len(members), patients[RESIDUAL], patients[CURVATURE]
    factor, aim, stiffness, order = local[FACTOR], local[AIM], local[_ONE], local[_OTHER]
    for k in range(count):
        row, total = zt[members[k]], 0.0
        for i in range(len(row)):
            total += curvature[i] * row[i] * row[i]
        stiffness[k] = total * factor[k] * factor[k]
    for number in range(_MAX_CYCLES_BY_ROWS):
        largest = 0.0
        _shuffle(order, count, number)
        for place in range(count):
            c = _index(order[place])
            if aim[c] == 0 and number % 4:
                continue
            row, total = zt[members[c]], 0.0
            for i in range(len(row)):
                total += row[i] * residual[i]
            free = total * factor[c] + stiffness[c] * aim[c]
            threshold, ridge = (l1, l2) if c < count - 1 else (0.0, 0.0)
            value = (free - at_most(at_least(free, -threshold), threshold)) / (stiffness[c] + ridge + 1e-12)
            if value != aim[c]:
                move = (value - aim[c]) * factor[c]
                for i in range(len(row)):
                    residual[i] -= move * curvature[i] * row[i]
                largest, aim[c] = at_least(largest, abs(aim[c] - value) * stiffness[c]), value
        if not number:
            enough = at_least(enough, _SETTLED_BY_ROWS * largest)
        if largest < enough:
            return


@routine
def _leap(hessian: Floats, local: Floats, l1: float, l2: float) -> None:
    """Solve for the coefficients that are not zero, dropping any that reach zero on the way.

    Coordinate descent crawls where columns are nearly collinear. This does not.
    """
    count, aim, pull, free = len(hessian), local[AIM], local[PULL], local[_ONE]
    system = padded(count + 1, count + 1)
    for c in range(count):
        add_scaled(system[c], 1.0, hessian[c], count)
        system[c, c] += 1e-9 * hessian[c, c] + 1e-12
        system[c, count] = pull[c]
        if c < count - 1:
            system[c, c] += l2
            system[c, count] -= l2 * aim[c] + (l1 if aim[c] > 0 else -l1)
    for c in range(count):
        free[c] = c == count - 1 or aim[c] != 0
        if free[c]:
            sweep(system, c, count + 1)
    while True:
        share, first = 1.0, count
        for c in range(count - 1):
            if l1 and free[c] and system[c, count] * aim[c] < 0 and -aim[c] / system[c, count] < share:
                share, first = -aim[c] / system[c, count], c
        for c in range(count):
            move = -aim[c] if c == first else free[c] * share * system[c, count]
            add_scaled(pull, -move, hessian[c], count)
            aim[c] += move
            system[c, count] *= 1 - share
        if first == count:
            return
        sweep(system, first, count + 1)
        free[first] = 0.0


@inner_routine
def _move(zt: Floats, members: Ints, local: Floats, eta: Floats, trial: Floats, l1: float, l2: float) -> float:
    """From the linear predictors at BETA to those at AIM. Returns the rise in the penalty."""
    beta, aim, rise = local[BETA], local[AIM], 0.0
    for i in range(len(eta)):
        trial[i] = eta[i]
    for c in range(len(members)):
        if aim[c] != beta[c]:
            row, step = zt[members[c]], (aim[c] - beta[c]) * local[FACTOR, c]
            for i in range(len(row)):
                trial[i] += step * row[i]
            if c < len(members) - 1:
                rise += l1 * (abs(aim[c]) - abs(beta[c])) + l2 / 2 * (aim[c] - beta[c]) * (aim[c] + beta[c])
    return rise


@inner_routine
def _arrive(
    zt: Floats, members: Ints, local: Floats, hessian: Floats, residual: Floats, l1: float, l2: float
) -> float:
    """Make AIM the next start. Returns the greatest violation of the optimality conditions there.

    The Hessian, if it has rows, learns from the change in the gradient (the BFGS update).
    """
    count, beta, gradient, aim, pull = len(members), local[BETA], local[GRADIENT], local[AIM], local[PULL]
    fall, foreseen, worst, bend = local[_ONE], local[_OTHER], 0.0, 0.0
    for c in range(count):
        row, total = zt[members[c]], 0.0
        for i in range(len(row)):
            total += row[i] * residual[i]
        total *= local[FACTOR, c]
        fall[c], gradient[c], pull[c], beta[c] = gradient[c] - total, total, total, aim[c] - beta[c]
        bend += fall[c] * beta[c]
        if c == count - 1:
            worst = at_least(worst, abs(total))
        elif aim[c] == 0:
            worst = at_least(worst, abs(total) - l1)
        else:
            worst = at_least(worst, abs(total - l2 * aim[c] - (l1 if aim[c] > 0 else -l1)))
    expected = 0.0
    for c in range(len(hessian)):
        foreseen[c] = dot(hessian[c], beta, count)
        expected += foreseen[c] * beta[c]
    # A step that is lost in rounding teaches nothing.
    if 1e-18 < 0.1 * expected < bend < 10 * expected:
        for c in range(len(hessian)):
            add_scaled(hessian[c], fall[c] / bend, fall, count)
            add_scaled(hessian[c], -foreseen[c] / expected, foreseen, count)
    for c in range(count):
        beta[c] = aim[c]
    return worst
