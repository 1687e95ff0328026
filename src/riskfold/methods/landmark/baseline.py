"""A steadier baseline hazard.

In a small study, a window holds only a dozen events, and Breslow's baseline is off there by a third. Every
patient's risk is then too high or too low together. So the baseline is drawn toward a power of time, as far as
their difference looks like chance (James and Stein). With many events, any real difference stays.
"""

import numpy as np

from riskfold.core.types import Floats
from riskfold.modelfile.hazards import Hazard
from riskfold.outcomes import Survival

#: The two are compared in so many periods, with about equally many events expected in each.
_PERIODS = 8
#: The smooth hazard is a power of the time plus this share of the follow-up. The power has a normal prior.
_OFFSET, _POWER_SD = 0.01, 0.5
_STEPS = 12


def steadied(response: Hazard, patients: Survival, rows: Survival, eta: Floats) -> Hazard:
    """`rows` are the patients' stacked landmarks, and `eta` their log hazard ratios for the event."""
    times = response.times
    events = np.histogram(-patients.time[patients.event], -times[::-1])[0][::-1]
    # Each patient counts once at a time, however many rows cover it.
    ratios = _time_at_risk(times, rows, np.exp(eta)) / np.maximum(_time_at_risk(times, rows), 1e-300)
    exposure = ratios * _time_at_risk(times, patients)
    if not events[exposure > 0].any():
        return response
    # The hazard starts when the first patient enters.
    first = int(np.argmax(exposure > 0))
    middles, rates = (times[1:] + times[:-1]) / 2 - times[first], np.zeros(len(events))
    rates[first:] = _power_of_time(middles[first:], events[first:], exposure[first:])
    kept = _share_beyond_chance(events, rates * exposure)
    smooth = np.append(0.0, np.cumsum(rates * np.diff(times)))
    return response.model_copy(update={"cumulative": kept * response.cumulative + (1 - kept) * smooth})


def _time_at_risk(times: Floats, outcome: Survival, weights: Floats | None = None) -> Floats:
    """Between each of the `times` and the next."""
    weights = np.ones(len(outcome)) if weights is None else weights

    def up_to(ends: Floats) -> Floats:
        """For each of the times, the weighted sum of the lesser of it and each end."""
        place = np.searchsorted(times, ends)
        ended, lengths = (
            np.bincount(place, w, len(times) + 1).cumsum()[:-1] for w in (weights, weights * ends)
        )
        return lengths + times * (weights.sum() - ended)

    return np.maximum(np.diff(up_to(outcome.time) - (0 if outcome.entry is None else up_to(outcome.entry))), 0)


def _power_of_time(times: Floats, events: Floats, exposure: Floats) -> Floats:
    """The hazard at each of the `times`, by Poisson regression."""
    x, power = np.log(times + _OFFSET * times[-1]), 0.0
    x -= x @ events / events.sum()
    for _ in range(_STEPS):
        shares = exposure * np.exp(power * x)
        shares /= shares.sum()
        mean = shares @ x
        information = events.sum() * (shares @ (x - mean) ** 2) + _POWER_SD**-2
        power -= np.clip((events.sum() * mean + power * _POWER_SD**-2) / information, -0.5, 0.5)
    rates = np.exp(power * x)
    return rates * events.sum() / (rates @ exposure)


def _share_beyond_chance(events: Floats, expected: Floats) -> float:
    middles = (np.cumsum(expected) - expected / 2) / expected.sum()
    period = np.minimum(middles * _PERIODS, _PERIODS - 1).astype(np.int64)
    seen, due = np.bincount(period, events), np.bincount(period, expected)
    chi_squared, freedom = ((seen - due)[due > 0] ** 2 / due[due > 0]).sum(), np.count_nonzero(due) - 2
    return 1.0 if freedom < 1 else float(1 - freedom / max(chi_squared, freedom))
