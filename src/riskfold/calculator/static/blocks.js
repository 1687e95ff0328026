// A model file's prediction for one patient. This mirrors modelfile/, and tests hold the two equal.

import { corrected } from "./correction.js";
import { designRow, isFilledBlank } from "./design.js";
import { clip, distribution, expit, sequence } from "./distributions.js";
import { Z95, dot, dynamic } from "./dynamic.js";
import { TIE, evaluator, folded, total } from "./expressions.js";
import { hazardRisks } from "./hazards.js";
import { markerContributions, placeAmongHistories, withHistories } from "./histories.js";
import { columnSources, shapedRow, tellingBlanks } from "./shapes.js";
import { overSites } from "./sites.js";
import { levelChances, softmax, withLevel } from "./levels.js";

const UNKNOWN = -1;

function spline({ low, high, coefficients }, z) {
  const pieces = coefficients.length - 3;
  const position = (z - low) * (pieces / (high - low));
  const inside = clip(position, 0, pieces);
  const piece = Math.min(Math.floor(inside), pieces - 1);
  const [t, [a, b, c, d]] = [inside - piece, coefficients.slice(piece)];
  const [c0, c1, c2, c3] = [(a + 4 * b + c) / 6, (c - a) / 2, (a - 2 * b + c) / 2, (d - a + 3 * (b - c)) / 6];
  return c0 + t * (c1 + t * (c2 + t * c3)) + (position - inside) * (c1 + t * (2 * c2 + 3 * t * c3));
}

function effects(sum, z) {
  const parts = z.map((value, c) => value * sum.slopes[c]);
  for (const smooth of sum.splines) parts[smooth.column] += spline(smooth, z[smooth.column]);
  return parts;
}

function contributionsTo(sum, block, z, sources) {
  const [own, average] = [z, z.map(() => 0)].map((row) => effects(sum, row));
  // The predictors in an interaction share its effect equally.
  const contributions = sources.map(() => 0);
  columnSources(block).forEach((parts, c) => {
    for (const source of parts) contributions[source] += (own[c] - average[c]) / parts.length;
  });
  return contributions;
}

function additive(block, sources, { landmark, plainBlanks }) {
  const { design, sums, response } = block;
  const z = shapedRow(block, designRow(design, sources), sources, plainBlanks ? [] : tellingBlanks(block, sources));
  const totals = sums.map((sum) => sum.intercept + total(effects(sum, z)));
  const toEach = sums.map((sum) => contributionsTo(sum, block, z, sources));
  const answerAt = (shifted) => responded(response, shifted, z, toEach, landmark);
  return block.sites ? overSites(block.sites, totals, answerAt) : answerAt(totals);
}

function responded(response, totals, z, toEach, landmark) {
  if (["proportional_odds", "multinomial"].includes(response.kind)) return levelChances(response, totals, toEach);
  const [contributions] = toEach;
  if (response.kind === "hazard") {
    const riskUntil = hazardRisks(response, totals, z, landmark);
    return { contributions, risks: (horizons) => horizons.map((horizon) => riskUntil(landmark + horizon)) };
  }
  if (response.kind !== "logistic") return { contributions, ...distribution(response, totals) };
  if (!response.covariance) return { contributions, value: expit(totals[0]) };
  const row = [...z, 1];
  const margin =
    Z95 *
    Math.sqrt(
      Math.max(
        dot(
          row,
          response.covariance.map((column) => dot(row, column)),
        ),
        0,
      ),
    );
  return {
    contributions,
    value: expit(totals[0]),
    lower: expit(totals[0] - margin),
    upper: expit(totals[0] + margin),
  };
}

function landmarked(block, own, measured, patient) {
  const sources = withHistories(block, own, measured, patient.landmark);
  const answer = additive(block.hazards, sources, patient);
  return {
    ...answer,
    ofMarkers: markerContributions(block, answer.contributions),
    isFilled: (source) => isFilledBlank(block.hazards.design, sources, placeAmongHistories(block, source)),
  };
}

function branchOf(test, x) {
  if (test.kind === "at_least") {
    const values = test.predictors.map((j) => test.direction * x[j]);
    const reached = values.filter(
      (value) => value >= test.direction * test.threshold - TIE * Math.abs(test.threshold),
    ).length;
    if (reached >= test.count) return 1;
    return reached + values.filter(Number.isNaN).length < test.count ? 0 : UNKNOWN;
  }
  const value = x[test.predictor];
  if (Number.isNaN(value)) return test.missing;
  if (test.kind === "categories") return test.branches[value];
  const passed = (cut) =>
    test.on_cut === "lower" ? value > cut + TIE * Math.abs(cut) : value >= cut - TIE * Math.abs(cut);
  return test.branches[test.cuts.filter(passed).length];
}

// `scored` holds the points that each item gave.
function addUp({ items, risks }, x, patient) {
  const scored = items.map(({ test, points }) => (branchOf(test, x) === 1 ? points : 0));
  const answer = additive(risks, [total(scored)], patient);
  return { ...answer, scored, contributions: undefined, isFilled: (source) => Number.isNaN(x[source]) };
}

// `path` holds each node passed, the branch taken, and which of its tests decided: -1 if none could.
// `known` is the first test that known values decide, as a branch for those who lack the value does not count.
function descend({ nodes, groups }, x) {
  const path = [];
  let index = 0;
  while (nodes[index].children.length) {
    const branches = nodes[index].tests.map((test) => branchOf(test, x));
    const test = branches.findIndex((branch) => branch !== UNKNOWN);
    const branch = test < 0 ? nodes[index].otherwise : branches[test];
    const known = nodes[index].tests.findIndex(
      ({ predictor }, k) => branches[k] !== UNKNOWN && !Number.isNaN(x[predictor]),
    );
    path.push({ node: index, test, branch, known });
    if (branch === UNKNOWN) return { path, value: NaN };
    index = nodes[index].children[branch];
  }
  const leaf = nodes[index];
  if (leaf.chances.length) return { path, leaf, chances: leaf.chances };
  const { estimate, lower, upper } = leaf.risk;
  return {
    path,
    leaf,
    group: groups[leaf.group],
    value: estimate ?? NaN,
    lower: lower ?? undefined,
    upper: upper ?? undefined,
  };
}

// Unless the model still `competes`, the line was for patients who can have no competing event.
function recalibrated(answer, { link, intercept, slope, by_level: shifts }, competes) {
  if (answer.chances) {
    const line = (chance, k) => shifts[k] + slope * Math.log(Math.max(chance, 1e-12));
    return { ...answer, chances: softmax(answer.chances.map(line)) };
  }
  const risk = clip(answer.value, 1e-12, 1 - 1e-12);
  const line = intercept + slope * Math.log(link === "logit" ? risk / (1 - risk) : -Math.log1p(-risk));
  const value = link === "logit" ? expit(line) : -Math.expm1(-Math.exp(line));
  const competing = competes ? answer.competing && Math.min(answer.competing, 1 - value) : undefined;
  return { ...answer, value, lower: undefined, upper: undefined, competing };
}

function levelCode(levels, value) {
  if (Number.isNaN(value)) return NaN;
  const same = (level) =>
    typeof value === "string" ? folded(level) === folded(value) : Number(level) === value;
  const code = levels.some(same) ? levels.findIndex(same) : levels.indexOf("(other)");
  return code < 0 ? NaN : code;
}

// A marker's values up to the landmark, in order of time.
function measurements({ tree }, patient, derived) {
  return patient.visits
    .map(({ time, inputs }) => ({ time, value: evaluator([...patient.inputs, ...inputs], derived)(tree) }))
    .filter((visit) => !Number.isNaN(visit.value) && visit.time <= patient.landmark)
    .sort((a, b) => a.time - b.time);
}

// `patient` has `inputs`, a Map by name; for a time to event, a `landmark` and a `horizon`; and for a model
// that follows markers, `visits`, each with its `time` and its own `inputs`. `supposed`, a Map by index,
// replaces some of the sources. With `sketch`, the risk need only be exact enough to draw, as its curve is.
// This asks nothing about who gets an answer: `assess` does.
export function predict(model, patient) {
  const { block, variables } = model;
  const derived = new Map(variables.derived.map(({ name, tree }) => [name, tree]));
  const value = evaluator(patient.inputs, derived);
  const sources = [...variables.predictors, ...variables.ingredients].map(
    ({ tree, levels }, j) =>
      patient.supposed?.get(j) ?? (levels.length ? levelCode(levels, value(tree)) : value(tree)),
  );
  const x = sources.slice(0, variables.predictors.length);
  let answer;
  if (model.followed.length) {
    const measured = model.followed.map((k) => measurements(variables.markers[k], patient, derived));
    answer =
      block.kind === "landmark"
        ? landmarked(block, sources, measured, patient)
        : dynamic(block, designRow(block.design, sources), measured, patient.landmark);
    answer.measured = measured;
  } else if (block.kind === "points") {
    answer = addUp(block, x, patient);
  } else {
    answer = block.kind === "tree" ? descend(block, x) : additive(block, sources, patient);
  }
  const adjusted = (risk) =>
    model.recalibrations.reduce((so, line) => recalibrated(so, line, Boolean(model.target.competing)), risk);
  const shown = {
    x,
    sources,
    isFilled: answer.isFilled ?? ((source) => isFilledBlank(block.design, sources, source)),
    contributions: answer.contributions?.slice(0, x.length),
    derived: variables.derived.map(({ name }) => value({ name })),
  };
  if (answer.chances) return { ...withLevel(adjusted(answer), patient.level), ...shown };
  if (!answer.risks) return { ...adjusted(answer), ...shown };
  const steps = patient.curve ? sequence(13, (step) => (patient.curve * step) / 12) : [];
  const at = (horizons, plain) =>
    (model.correction ? corrected(model.correction, plain, patient.landmark) : plain)(horizons).map(adjusted);
  const { risks, sketched = risks } = answer;
  const [risk] = at([patient.horizon], patient.sketch ? sketched : risks);
  const curve = steps.length ? at(steps, sketched) : [];
  return {
    ...answer,
    ...risk,
    ...shown,
    curve: curve.map((point, step) => ({ ...point, time: patient.landmark + steps[step] })),
  };
}
