// Who gets an answer, and what the blanks cost. This mirrors modelfile/coverage.py and modelfile/blanks.py.

import { predict } from "./blocks.js";
import { evaluator, total, undefinedParts } from "./expressions.js";
import { tellingBlanks } from "./shapes.js";

const liesOutside = (value, limits) => limits !== null && (value < limits[0] || value > limits[1]);
const distinctNames = (variables) => [...new Set(variables.map(({ name }) => name))];
const sourcesOf = ({ variables }) => [...variables.predictors, ...variables.ingredients];
export const definitionsOf = ({ variables }) => new Map(variables.derived.map(({ name, tree }) => [name, tree]));

// The inputs that an expression finally rests on.
export function inputsBehind(model, tree) {
  const derived = definitionsOf(model);
  const seen = new Set();
  const visit = (part) => {
    if (part.of) part.of.forEach(visit);
    if (part.name === undefined || seen.has(part.name)) return;
    seen.add(part.name);
    if (derived.has(part.name)) visit(derived.get(part.name));
  };
  visit(tree);
  return [...seen].filter((name) => !derived.has(name));
}

const lackingInputs = (model, patient, tree) =>
  inputsBehind(model, tree).filter((name) => Number.isNaN(patient.inputs.get(name) ?? NaN));

// Each value that is held to a range, with whether the model acts on it.
function heldValues(model, patient, answer) {
  const { inputs, derived, predictors, markers } = model.variables;
  const valueOf = evaluator(patient.inputs, definitionsOf(model));
  const once = [...inputs, ...derived].filter((variable) => !variable.repeated);
  return [
    ...once.map((variable) => ({ variable, value: valueOf({ name: variable.name }), acted: variable.needed })),
    ...predictors.map((variable, j) => ({ variable, value: answer.x[j], acted: model.used.includes(j) })),
    ...model.followed.flatMap((k, place) =>
      answer.measured[place].map(({ value }) => ({ variable: markers[k], value, acted: true })),
    ),
  ].filter(({ variable }) => variable.answered);
}

// A tree's blanks are those on the patient's path, and weigh as much as the questions that they left open.
function treeBlanks(model, answer) {
  const { nodes } = model.block;
  const whole = total(answer.path.map(({ node }) => model.weights[node])) || 1;
  const shares = new Map();
  let unknown = answer.leaf ? 0 : 1;
  for (const { node, known } of answer.path) {
    const [test] = nodes[node].tests;
    const weight = model.weights[node] / whole;
    const blank = (test.predictors ?? [test.predictor]).filter((j) => Number.isNaN(answer.x[j]));
    if (known !== 0) for (const j of blank) shares.set(j, (shares.get(j) ?? 0) + weight / blank.length);
    unknown += weight * (known < 0 ? 1 : 1 - (nodes[node].worth[known] ?? 1));
  }
  const hasAny = model.used.some((j) => !Number.isNaN(answer.x[j]));
  return { shares, unknown: answer.leaf && hasAny ? Math.min(unknown, model.ever_unknown) : unknown };
}

function filledBlanks(model, answer) {
  const blank = model.tried.filter(({ source }) => answer.isFilled(source));
  const shares = new Map(blank.map(({ source }) => [source, model.shares[source]]));
  const unmeasured = model.followed
    .map((k, place) => ({ marker: model.variables.markers[k], share: model.shares[sourcesOf(model).length + place] }))
    .filter((_, place) => !answer.measured[place].length);
  return { shares, unmeasured, unknown: total([...shares.values(), ...unmeasured.map(({ share }) => share)]) };
}

function refusalOf(model, patient, answer, held, tooLittle) {
  const blank = model.used.filter((j) => Number.isNaN(answer.x[j])).map((j) => model.variables.predictors[j]);
  const derived = definitionsOf(model);
  const faultsOf = ({ tree }) => undefinedParts(tree, evaluator(patient.inputs, derived), derived);
  const impossible = blank.filter((predictor) => !predictor.levels.length && faultsOf(predictor).length);
  if (impossible.length) {
    return {
      kind: "undefined",
      names: [...new Set(impossible.flatMap(faultsOf).flatMap((part) => inputsBehind(model, part)))],
      text: impossible.map(({ title }) => `${title} cannot be computed from these values.`).join(" "),
    };
  }
  // A value that the model does not act on still matters where it helps to fill a blank.
  const far = held.filter(
    ({ variable, value, acted }) => (acted || (model.stand_ins && blank.length > 0)) && liesOutside(value, variable.answered),
  );
  if (far.length) {
    const variables = [...new Set(far.map(({ variable }) => variable))];
    const sentence = ({ title, observed, unit }) =>
      `${title} is far outside the range of the model's patients, ${observed.join(" to ")}${unit && ` ${unit}`}.`;
    return { kind: "range", names: distinctNames(variables), text: variables.map(sentence).join(" ") };
  }
  return tooLittle ? { kind: "blanks", names: [], text: "Too little is known about this patient." } : null;
}

// The lowest and highest answer as `source` takes each of its likely values, and the values that give them.
function sweepBlank(answerWith, { source, values }, others) {
  const answers = values.map((value) => answerWith(new Map([...others, [source, value]])));
  const defined = answers.filter(Number.isFinite);
  const [low, high] = [Math.min(...defined), Math.max(...defined)];
  const giving = (answer) => [source, values[Math.max(answers.indexOf(answer), 0)]];
  return { low, high, lowering: giving(low), raising: giving(high) };
}

// Each blank is tried with the others at their middle values. Then all move the answer the same way together.
function rangeIfKnown(answerWith, blanks, value) {
  const middles = blanks.map(({ source, values }) => [source, values[Math.floor(values.length / 2)]]);
  const sweeps = blanks.map((blank) => sweepBlank(answerWith, blank, middles));
  const together = ["lowering", "raising"].map((way) => answerWith(new Map(sweeps.map((sweep) => sweep[way]))));
  const answers = [value, ...together, ...sweeps.flatMap(({ low, high }) => [low, high])].filter(Number.isFinite);
  return [Math.min(...answers), Math.max(...answers)];
}

function costsOfBlanks(model, patient, answer, shares) {
  const answerWith = (supposed) => predict(model, { ...patient, curve: 0, level: answer.level, supposed }).value;
  const open = model.tried.filter(
    ({ source, values }) => values.length && (answer.path ? Number.isNaN(answer.x[source]) : shares.has(source)),
  );
  if (!open.length || !Number.isFinite(answer.value)) return { costs: new Map(), ifKnown: null };
  const cost = (blank) => {
    const { low, high } = sweepBlank(answerWith, blank, []);
    return [blank.source, { low: Math.min(low, answer.value), high: Math.max(high, answer.value) }];
  };
  return {
    costs: new Map(open.filter(({ source }) => shares.has(source)).map(cost)),
    ifKnown: rangeIfKnown(answerWith, open, answer.value),
  };
}

// The blanks that have an effect of their own, and the answer without those effects; null if there are none.
function effectOfBlanks(model, patient, answer) {
  const titles = tellingBlanks(model.block, answer.sources).map((j) => sourcesOf(model)[j].title);
  if (!titles.length) return null;
  return { titles, without: predict(model, { ...patient, curve: 0, plainBlanks: true }).value };
}

// All that `predict` gives, and: the `refusal` if there is no answer; the names of the `unusual` values; the
// `blanks`, the most telling first; and the range of the answer `ifKnown`.
export function assess(model, patient) {
  const answer = predict(model, patient);
  const held = heldValues(model, patient, answer);
  const { shares, unknown, unmeasured = [] } = (answer.path ? treeBlanks : filledBlanks)(model, answer);
  const refusal = refusalOf(model, patient, answer, held, unknown > model.most_unknown);
  const { costs, ifKnown } = refusal ? { costs: new Map(), ifKnown: null } : costsOfBlanks(model, patient, answer, shares);

  const described = ({ name, title, tree }) => ({ name, title, inputs: lackingInputs(model, patient, tree) });
  const blanks = [...shares].map(([j, share]) => ({ ...described(sourcesOf(model)[j]), share, ...costs.get(j) }));
  blanks.push(...unmeasured.map(({ marker, share }) => ({ ...described(marker), share })));
  blanks.sort((a, b) => (b.high - b.low || 0) - (a.high - a.low || 0) || b.share - a.share);

  const beyond = held.filter(
    ({ variable, value, acted }) =>
      acted && liesOutside(value, variable.observed) && !liesOutside(value, variable.answered),
  );
  const remarks = { refusal, blanks, ifKnown, unusual: distinctNames(beyond.map(({ variable }) => variable)) };
  const { x, derived, path, measured } = answer;
  return refusal ? { value: NaN, x, derived, path, measured, ...remarks } : { ...answer, ...remarks, telling: effectOfBlanks(model, patient, answer) };
}
