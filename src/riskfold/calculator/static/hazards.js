// The risks of a proportional hazards model between two times. This mirrors modelfile/hazards.py.

import { clip } from "./distributions.js";
import { Z95, dot } from "./dynamic.js";
import { total } from "./expressions.js";

const TINY = 1e-300;

function interpolate(times, values, time) {
  let [low, k] = [0, times.length - 1];
  while (k - low > 1) {
    const middle = (low + k) >> 1;
    if (times[middle] >= time) k = middle;
    else low = middle;
  }
  return values[k - 1] + ((values[k] - values[k - 1]) * (time - times[k - 1])) / (times[k] - times[k - 1]);
}

// A patient's cumulative hazard, by time. The sum acts with its strength in each period.
function ownHazard(times, baseline, sum, { changes, strengths }) {
  const factors = strengths.map((strength) => Math.exp(Math.min(strength * sum, 100)));
  return (time) => {
    let [hazard, before] = [0, 0];
    for (let k = 0; k < factors.length; k++) {
      const reached = interpolate(times, baseline, Math.min(changes[k] ?? time, time));
      hazard += factors[k] * (reached - before);
      before = reached;
    }
    return hazard;
  };
}

// A piece of two hazards is taken as equal steps with the same sum, and the same sum of squares, as its own.
// Gives minus the log of the chance of getting through it, and numbers in proportion to the two events' chances.
function inSteps(hazards, order) {
  const [either, before] = [total(hazards), order.map((row) => dot(row, hazards))];
  const step = clip(either - (2 * dot(hazards, before)) / Math.max(either, TINY), 1e-12, 1 - 1e-12);
  const tilt = Math.exp(clip(before[1] - before[0], -50, 50));
  return [(either * -Math.log1p(-step)) / step, [hazards[0] * tilt, hazards[1]]];
}

// By the end of a window, for each piece of the baselines in it: its end, each cause's hazard, and the chance of
// each event. The whole pieces are worked out once, for all the points of a curve.
function piecesFrom({ times, order }, cumulatives, start) {
  const reachedAt = (time) => cumulatives.map((cumulative) => cumulative(time));
  const opening = { reached: reachedAt(start), before: 0 };
  const passed = times.filter((time) => time <= start).length;
  const whole = [];

  function piece(k, time) {
    const [last, reached] = [whole[k - 1] ?? opening, reachedAt(time)];
    // Where a baseline is flat, rounding can make it fall a little.
    const hazards = reached.map((own, cause) => Math.max(own - last.reached[cause], 0));
    const place = clip(passed + k, 1, times.length - 1) - 1;
    const [either, shares] = order ? inSteps(hazards, order[place]) : [total(hazards), hazards];
    const unit = (Math.exp(-last.before) * -Math.expm1(-either)) / Math.max(total(shares), TINY);
    return { time, hazards, incidence: shares.map((share) => share * unit), reached, before: last.before + either };
  }

  return (end) => {
    let k = 0;
    for (; times[passed + k] < end; k++) whole[k] ??= piece(k, times[passed + k]);
    return [...whole.slice(0, k), piece(k, end)];
  };
}

// Fine and Gray's two models are fitted apart, so their risks may come to more than 1. The competing one gives way.
function fromSubdistributions([own, other], start, end) {
  const [before, after] = [start, end].map((time) => Math.min(-Math.expm1(-other(time)), Math.exp(-own(end))));
  const [risk, unaffected] = [-Math.expm1(own(start) - own(end)), Math.exp(-own(start))];
  const free = Math.max(unaffected - before, TINY);
  return [before > 0 ? Math.min((risk * unaffected) / free, 1) : risk, (after - before) / free];
}

const riskIn = (pieces, cause) => pieces.reduce((sum, { incidence }) => sum + incidence[cause], 0);

// The standard error of log(-log(1 - risk)), by the delta method.
function spreadOf(uncertainty, pieces, z) {
  const risk = riskIn(pieces, 0);
  const parts = uncertainty.map(({ covariance, ends, variances, centres }, cause) => {
    const byPeriod = variances.map(() => 0);
    let [later, period] = [0, ends.length];
    for (let k = pieces.length - 1; k >= 0; k--) {
      const { time, hazards, incidence } = pieces[k];
      while (ends[period - 1] >= time) period--;
      const either = clip(total(hazards), 1e-5, 700);
      const taken = hazards[cause] * (later + incidence[0] * (1 / either - 1 / Math.expm1(either)));
      byPeriod[period] += (cause ? 0 : incidence[0]) - taken;
      later += incidence[0];
    }
    const lever = z.map((value, c) => total(byPeriod.map((own, p) => own * (value - centres[p][c]))));
    const ofSlopes = total(covariance.map((row, c) => lever[c] * dot(lever, row)));
    return ofSlopes + total(byPeriod.map((own, p) => own * own * variances[p]));
  });
  const free = 1 - Math.min(risk, 1 - 1e-9);
  return risk > 1e-12 ? Math.sqrt(Math.max(total(parts), 0)) / (-free * Math.log(free)) : NaN;
}

// Gives the risks from `start`, by the end of the window.
export function hazardRisks(response, sums, z, start) {
  const { times, cumulative, competing, subdistribution, steps, uncertainty } = response;
  const cumulatives = [ownHazard(times, cumulative, sums[0], response)];
  if (competing) cumulatives.push(ownHazard(times, competing, sums[1], { changes: [], strengths: [1] }));
  const piecesUntil = piecesFrom(steps ?? { times }, steps ? cumulatives : cumulatives.slice(0, 1), start);
  return (end) => {
    if (!(start >= times[0] && end <= times.at(-1))) return { value: NaN };
    const pieces = piecesUntil(end);
    const [value, other] = subdistribution
      ? fromSubdistributions(cumulatives, start, end)
      : cumulatives.map((_, cause) => Math.min(riskIn(pieces, cause), 1));
    const power = uncertainty.length ? Math.exp(Z95 * Math.min(spreadOf(uncertainty, pieces, z), 100)) : NaN;
    if (Number.isNaN(power)) return { value, competing: other };
    const free = 1 - value;
    return { value, lower: 1 - Math.max(free, 1e-9) ** (1 / power), upper: 1 - free ** power, competing: other };
  };
}
