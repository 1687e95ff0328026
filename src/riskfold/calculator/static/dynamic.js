// The risk that follows markers. The steps are those of modelfile/dynamic_risks.py, which numbers them.
// They are written as loops, which are quick before the browser has optimised them.

import { clip, sequence } from "./distributions.js";

// Rules are [node, weight] pairs, in rising order.
const mirrored = (half) => [...half.filter(([x]) => x > 0).map(([x, weight]) => [-x, weight]).reverse(), ...half];
const LEGENDRE = mirrored([
  [0.1834346424956498, 0.362683783378362],
  [0.525532409916329, 0.3137066458778873],
  [0.7966664774136267, 0.2223810344533745],
  [0.9602898564975363, 0.1012285362903763],
]).map(([x, weight]) => [(1 + x) / 2, weight / 2]);
const HERMITE_3 = mirrored([
  [0, 2 / 3],
  [Math.sqrt(3), 1 / 6],
]);
const HERMITE_5 = mirrored([
  [0, 8 / 15],
  [1.355626179974266, 0.2220759220056126],
  [2.856970013872806, 0.01125741132772069],
]);
const [NODES, ALONG, SPACING, FIRST] = [LEGENDRE.length, 15, 0.6, -4.2];
export const Z95 = 1.959963984540054;

// Over the length of `a`.
export function dot(a, b) {
  let sum = 0;
  for (let k = 0; k < a.length; k++) sum += a[k] * b[k];
  return sum;
}

// In place, over the length of `b`.
function add(a, times, b, from = 0) {
  for (let k = 0; k < b.length; k++) a[from + k] += times * b[k];
  return a;
}

const zeros = (length) => new Array(length).fill(0);

function solveLower(root, b, length = b.length) {
  const x = [];
  for (let i = 0; i < length; i++) x.push((b[i] - dot(x, root[i])) / root[i][i]);
  return x;
}

function cholesky(matrix) {
  const root = [];
  for (let i = 0; i < matrix.length; i++) {
    const row = solveLower(root, matrix[i], i);
    row.push(Math.sqrt(matrix[i][i] - dot(row, row)));
    root.push(row);
  }
  return root;
}

function solve(root, b) {
  const x = solveLower(root, b);
  for (let i = x.length - 1; i >= 0; i--) {
    for (let k = i + 1; k < x.length; k++) x[i] -= root[k][i] * x[k];
    x[i] /= root[i][i];
  }
  return x;
}

function readTable(table, position) {
  const row = clip(Math.floor(position), 0, table.length - 2);
  return table[row].map((value, k) => value + (position - row) * (table[row + 1][k] - value));
}

function nodesOver(block, begin, length) {
  return LEGENDRE.map(([share, weight]) => {
    const position = (begin - block.start + length * share) / block.step;
    const links = block.links.map((table) => readTable(table, position));
    return { logWeight: Math.log(length * weight || 1e-300), baseline: readTable(block.baseline, position), links };
  });
}

// For one draw, and each cause in turn: a node's weighted hazard is exp(logRate + loading . c).
function hazardTerms(block, draw, z, nodes) {
  const terms = [];
  for (let cause = 0; cause < block.hazard[draw].length; cause++) {
    const byMarker = block.associations[draw][cause];
    const offset = dot(z, block.slopes[draw][cause]);
    for (const { logWeight, baseline, links } of nodes) {
      const loading = [];
      for (let k = 0; k < byMarker.length; k++) {
        for (let a = 0; a < links[0].length; a++) {
          let entry = 0;
          for (let l = 0; l < links.length; l++) entry += byMarker[k][l] * links[l][a];
          loading.push(entry);
        }
      }
      terms.push({ logRate: logWeight + offset + dot(baseline, block.hazard[draw][cause]), loading });
    }
  }
  return terms;
}

const rateAt = ({ logRate, loading }, c) => Math.exp(clip(logRate + dot(loading, c), -200, 150));

// Step 2: the mode of c, the root of the curvature there, and the past's nodes as step 3 leaves them.
function posterior(block, draw, z, readings, past) {
  const mean = block.means[draw].map((row) => dot(z, row) + row.at(-1));
  const precision = block.precision[draw].map((row) => row.slice());
  const pull = precision.map((row) => dot(row, mean));
  for (const { marker, basis, y } of readings) {
    const [weight, first] = [1 / block.noise[draw][marker] ** 2, marker * basis.length];
    add(pull, weight * y, basis, first);
    for (let a = 0; a < basis.length; a++) add(precision[first + a], weight * basis[a], basis, first);
  }
  const mode = solve(cholesky(precision), pull);
  for (let round = 0; ; round++) {
    const gradient = pull.map((value, a) => value - dot(precision[a], mode));
    const curvature = precision.map((row, a) => row.slice(0, a + 1));
    const rates = past.map((term) => rateAt(term, mode));
    past.forEach(({ loading }, j) => {
      add(gradient, -rates[j], loading);
      for (let a = 0; a < mode.length; a++) {
        const row = curvature[a];
        for (let b = 0; b <= a; b++) row[b] += rates[j] * loading[a] * loading[b];
      }
    });
    const root = cholesky(curvature);
    const step = solve(root, gradient);
    if (!(dot(step, gradient) > 1e-10) || round === 200)
      return { mode, root, rates, v: past.map(({ loading }) => solveLower(root, loading)) };
    add(mode, 1, step);
  }
}

// As `risk_rule`: the grid across the first axis, and each reflection's weight on each node.
// A picture needs only the first two axes, and so a third of the work.
function riskRule(markers, causes, effects, forPicture) {
  const on = (part) => sequence(2 * causes * NODES, (j) => Number(Math.floor(j / NODES) === part));
  const event = on(causes);
  const late = event.map((own, j) => own * ((2 * (j % NODES)) / (NODES - 1) - 1));
  let [directions, axes] = [causes > 1 ? [event, on(3), late] : [event, late, on(0)], Math.min(effects, 3)];
  if (forPicture) [directions, axes] = [directions.slice(0, 2), 2];
  if (markers === 1 && causes === 1) [directions, axes] = [[event], effects];
  let across = [{ point: [0], weight: 1 }];
  for (let axis = 1; axis < axes; axis++) {
    const rule = causes > 1 && axis === 1 ? HERMITE_5 : HERMITE_3;
    across = across.flatMap(({ point, weight }) =>
      rule.map(([x, share]) => ({ point: [...point, x], weight: weight * share })),
    );
  }
  return { across, directions: directions.slice(0, effects - 1) };
}

// Step 4, in place.
function turn(v, rates, directions) {
  directions.forEach((weights, axis) => {
    const h = zeros(v[0].length).fill(1e-140);
    for (let j = 0; j < v.length; j++) if (weights[j]) add(h, weights[j] * rates[j], v[j]);
    h.fill(0, 0, axis);
    const length = (h[axis] > 0 ? 1 : -1) * Math.sqrt(dot(h, h));
    h[axis] += length;
    for (let j = 0; j < v.length; j++) add(v[j], -dot(h, v[j]) / (length * h[axis]), h);
  });
}

// Room for the nodes of the past and the window, for two causes. Making it anew would cost more than using it.
const [ratios, beyond, hazards] = sequence(3, () => new Float64Array(4 * NODES));

// The first cause's share of the events, from the two causes' hazards at the window's nodes. Both sums are
// multiplied through by the steps' divisors, until these grow so large that nobody is left.
function firstShare(window) {
  let first = 0,
    either = 1e-300;
  for (let j = window; j < window + NODES && either < 1e50; j++) {
    const both = hazards[j] + hazards[j + NODES];
    const factor = 1 + Math.min(both, 1e100) / 2;
    const divisor = 1 + Math.min(both, 1e100) * factor;
    first = first * divisor + factor * hazards[j];
    either = either * divisor + factor * both;
  }
  return first / either;
}

// Steps 5 and 6: the risks of the event and of the competing event.
function integrate(v, rates, across) {
  const past = v.length / 2;
  for (let j = 0; j < v.length; j++) {
    ratios[j] = Math.exp(SPACING * v[j][0]);
    beyond[j] = 0;
    for (let a = across[0].point.length; a < v[j].length; a++) beyond[j] += (v[j][a] * v[j][a]) / 2;
  }
  let ended = 0,
    own = 0,
    everyone = 0;
  for (const { point, weight } of across) {
    let constant = 0,
      linear = 0,
      quadratic = -0.5;
    for (let j = 0; j < v.length; j++) {
      const s = dot(point, v[j]);
      hazards[j] = rates[j] * Math.exp(s + beyond[j] + FIRST * v[j][0]);
      if (j >= past) continue;
      constant += rates[j] * (1 + beyond[j] + s * (1 + s / 2));
      linear += rates[j] * v[j][0] * (1 + s);
      quadratic += (rates[j] * v[j][0] * v[j][0]) / 2;
    }
    for (let k = 0; k < ALONG; k++) {
      const share = past > NODES ? firstShare(past) : 1;
      let before = 0,
        within = 0;
      for (let j = 0; j < past; j++) {
        before += hazards[j];
        within += hazards[past + j];
        hazards[j] *= ratios[j];
        hazards[past + j] *= ratios[past + j];
      }
      const x = FIRST + SPACING * k;
      const mass = weight * Math.exp(constant + x * (linear + x * quadratic) - before);
      const events = mass * (1 - Math.exp(-within));
      everyone += mass;
      ended += events;
      own += events * share;
    }
  }
  return [own / everyone, (ended - own) / everyone];
}

function risksOfDraw(state, ahead, { across, directions }) {
  const rates = state.rates.concat(ahead.map((term) => rateAt(term, state.mode)));
  const v = state.v.map((row) => row.slice()).concat(ahead.map(({ loading }) => solveLower(state.root, loading)));
  turn(v, rates, directions);
  return integrate(v, rates, across);
}

const meanOf = (values) => values.reduce((sum, value) => sum + value) / values.length;

function withBand(risks) {
  const value = meanOf(risks);
  if (risks.length === 1) return { value };
  const links = risks.map((risk) => Math.log(-Math.log1p(-clip(risk, 1e-12, 1 - 1e-12))));
  const centre = meanOf(links);
  const margin = Z95 * Math.sqrt(meanOf(links.map((link) => (link - centre) ** 2)));
  const [lower, upper] = [centre - margin, centre + margin].map((link) => -Math.expm1(-Math.exp(link)));
  return { value, lower: Math.min(lower, value), upper: Math.max(upper, value) };
}

// `measured` has a list of visits for each of the block's markers.
export function dynamic(block, z, measured, landmark) {
  const basisAt = (time) => readTable(block.trajectory, (time - block.start) / block.step);
  const readings = measured.flatMap((visits, marker) =>
    visits.map(({ time, value }) => ({
      marker,
      basis: basisAt(time),
      y: (value - block.centres[marker]) / block.scales[marker],
    })),
  );
  const [causes, effects, before] = [block.hazard[0].length, block.means[0].length, nodesOver(block, block.start, Math.max(landmark - block.start, 0))];
  const draws = block.noise.map((_, draw) => posterior(block, draw, z, readings, hazardTerms(block, draw, z, before)));

  function risk(horizon, rule) {
    if (!(landmark >= block.start && landmark + horizon <= block.end * (1 + 1e-9))) return { value: NaN };
    const ahead = nodesOver(block, landmark, horizon);
    const risks = draws.map((state, draw) =>
      horizon > 0 ? risksOfDraw(state, hazardTerms(block, draw, z, ahead), rule) : [0, 0],
    );
    const answer = withBand(risks.map(([own]) => own));
    return causes > 1 ? { ...answer, competing: meanOf(risks.map(([, other]) => other)) } : answer;
  }

  const risksBy = (forPicture) => (horizons) => {
    const rule = riskRule(measured.length, causes, effects, forPicture);
    return horizons.map((horizon) => risk(horizon, rule));
  };
  const expected = draws.reduce((sum, { mode }) => add(sum, 1 / draws.length, mode), zeros(effects));
  const courseOf = (times, marker) => {
    const own = expected.slice((marker * effects) / measured.length);
    return times.map((time) => block.centres[marker] + block.scales[marker] * dot(basisAt(time), own));
  };
  return {
    risks: risksBy(false),
    sketched: risksBy(true),
    course: (times) => measured.map((_, marker) => courseOf(times, marker)),
  };
}
