// How the answer was reached: the path through a tree or rule, each value's effect, and the totals.

import { effectBar } from "./charts.js";
import { breakable, html, listed, number, paragraph, withUnit } from "./elements.js";
import { evaluator } from "./expressions.js";

const MOST_EFFECTS = 8;

// Gives a function from an expression to its value for this patient.
export const valueIn = ({ model, patient }) =>
  evaluator(patient.inputs, new Map(model.variables.derived.map(({ name, tree }) => [name, tree])));

// As it was entered, or as it was computed.
function shownValue(subject, name) {
  const { model, readings } = subject;
  const total = model.page.totals.find((one) => one.name === name);
  if (!total) return readings.values[name].shown || "blank";
  const value = valueIn(subject)({ name });
  if (Number.isNaN(value)) return "not known";
  return total.flag ? ["no", "yes"][value] : withUnit(number(value), total.unit);
}

function criteriaTable(subject, criteria) {
  const row = ({ words, tree, names }) => {
    const truth = valueIn(subject)(tree);
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, breakable(words)),
      html("td", {}, listed(names.map((name) => shownValue(subject, name)))),
      html("td", {}, Number.isNaN(truth) ? "not known" : html("strong", {}, truth ? "yes" : "no")),
    );
  };
  const headings = ["Criterion", "This patient", "Met"].map((text) => html("th", { scope: "col" }, text));
  return html(
    "table",
    { class: "criteria" },
    html("thead", {}, html("tr", {}, headings)),
    html("tbody", {}, criteria.map(row)),
  );
}

function pathStep(subject, { node, test, branch }) {
  const { model, answer } = subject;
  const { questions, answers, criteria, unit } = model.page.steps[node];
  const { predictor } = model.block.nodes[node].tests[0];
  const value = answer.x[predictor];
  let how = test > 0 && `Not known, so judged from: ${questions[test]}`;
  if (test < 0) how = "Not known, so the larger branch was taken.";
  if (test === 0 && Number.isNaN(value)) how = "Not entered, so the branch for a missing value was taken.";
  const { flag, levels } = model.variables.predictors[predictor] ?? {};
  const measured = Number.isFinite(value) && !flag && !levels.length;
  return html(
    "li",
    {},
    questions[0],
    " ",
    html("strong", {}, answers[branch] ?? "not known"),
    measured && ` (this patient: ${withUnit(number(value), unit)})`,
    branch >= 0 && how && html("small", {}, how),
    criteria.length > 0 && criteriaTable(subject, criteria),
  );
}

export function pathParts(subject) {
  const { path, leaf, refusal } = subject.answer;
  const { patients, events, chances } = (!refusal && leaf) || {};
  const outcome = chances?.length ? "the likeliest level" : "the outcome";
  return [
    path.length > 0 && [
      html("h3", {}, refusal ? "The steps so far" : "How this was reached"),
      html(
        "ol",
        { class: "path" },
        path.map((step) => pathStep(subject, step)),
      ),
    ],
    paragraph(
      patients > 0 && `In development, ${events} of the ${patients} patients who ended here had ${outcome}.`,
      "hint",
    ),
  ];
}

export const pointsText = (points) => `${points} point${points === 1 ? "" : "s"}`;

export function scoredParts({ model, answer: { scored, x } }) {
  const row = ({ test }, k) => {
    const blank = Number.isNaN(x[test.predictor]);
    const met = blank ? "not known, so as for most patients" : html("strong", {}, scored[k] ? "yes" : "no");
    const words = html("th", { scope: "row" }, breakable(model.page.items[k]));
    return html("tr", {}, words, html("td", {}, met), html("td", {}, String(scored[k])));
  };
  const headings = ["Item", "Met", "Points"].map((text) => html("th", { scope: "col" }, text));
  return (
    scored.length > 0 && [
      html("h3", {}, "How this was reached"),
      html(
        "table",
        { class: "criteria", id: "items" },
        html("thead", {}, html("tr", {}, headings)),
        html("tbody", {}, model.block.items.map(row)),
      ),
    ]
  );
}

function withCategory(title, { flag, levels }, code) {
  const category = (flag ? ["no", "yes"] : levels)[code];
  return category ? `${title}: ${category}` : title;
}

export function contributionParts({ model, answer }) {
  const ratio =
    answer.against === undefined
      ? { binary: "odds", survival: "hazard", ordinal: "odds of a higher level" }[model.target.type]
      : `odds of “${model.target.levels[answer.against]}”`;
  const ofMarkers = (answer.ofMarkers ?? []).map((effect, place) => ({
    effect,
    title: `${model.page.markers[model.followed[place]].title} so far`,
    blank: !answer.measured[place].length,
  }));
  const effects = answer.contributions
    .map((effect, j) => ({
      effect,
      title: withCategory(model.page.effects[j], model.variables.predictors[j], answer.x[j]),
      blank: Number.isNaN(answer.x[j]),
    }))
    .filter((_, j) => model.used.includes(j))
    .concat(ofMarkers)
    .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  const largest = Math.abs(effects[0]?.effect) || 1;
  const slope = model.recalibrations.reduce((product, line) => product * line.slope, 1);
  const row = ({ effect, title, blank }) => {
    const size = ratio ? `× ${Math.exp(slope * effect).toFixed(2)}` : effect > 0 ? "raises" : "lowers";
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, breakable(title), blank && html("small", {}, " estimated")),
      html("td", {}, effectBar((Math.sign(slope) * effect) / largest)),
      html("td", {}, size),
    );
  };
  const apart = model.block.response?.steps
    ? " A value that hastens the competing event can raise this hazard and still lower the risk."
    : "";
  const rest =
    effects.length > MOST_EFFECTS ? ` The ${MOST_EFFECTS} largest of ${effects.length} are shown.` : "";
  return (
    effects.length > 0 && [
      html("h3", {}, "What moves it"),
      html("table", { class: "effects" }, effects.slice(0, MOST_EFFECTS).map(row)),
      paragraph(
        `Each value's effect on the ${ratio ?? "score"}${model.correction ? " before recalibration" : ""}, against the study's average patient; not a cause.${apart}${rest}`,
        "hint",
      ),
    ]
  );
}

export function totalParts(subject) {
  const totals = subject.model.page.totals
    .filter(({ name, repeated }) => !repeated && Number.isFinite(valueIn(subject)({ name })))
    .map(({ name, title }) => `${title}: ${shownValue(subject, name)}`);
  return paragraph(totals.length > 0 && `Computed from your entries: ${totals.join("; ")}.`, "hint");
}
