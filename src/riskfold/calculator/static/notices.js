// What a reader should know about this answer: what was unusual, what was left blank, and what that costs.

import { valueText } from "./answer.js";
import { inputsBehind } from "./assess.js";
import { counted, duration, html, listed, number, paragraph } from "./elements.js";
import { TIME, patientFields, visitFields } from "./entries.js";
import { onsetOf } from "./rated.js";
import { valueIn } from "./working.js";

const MOST_BLANKS = 5;

const notice = (text) => paragraph(text, "notice");
const isKnown = ({ value }) => !Number.isNaN(value);

function titlesOf({ page: { form } }, names, key = "title") {
  const fields = [...patientFields(form), ...visitFields(form)];
  return listed(names.map((name) => fields.find((field) => field.name === name)?.[key] ?? name));
}

export function entryNotices(subject) {
  const { model, patient, readings } = subject;
  const onset = onsetOf(model, patient);
  const truth = ({ tree, name }) => (tree ? valueIn(subject)(tree) : readings.values[name].value);
  const criteria = (test) =>
    model.page.form.entry
      .filter((criterion) => test(truth(criterion)))
      .map(({ title }) => title)
      .join("; ");
  const [failed, open] = [criteria((value) => value === 0), criteria(Number.isNaN)];
  return [
    paragraph(
      onset !== undefined &&
        `This patient has already had the outcome, so this risk does not apply. At time ${number(onset)}: ${model.page.form.visits.onset.words}.`,
      "notice grave",
    ),
    paragraph(
      failed && `The model may not hold for this patient, who does not meet its entry criteria: ${failed}.`,
      "notice grave",
    ),
    paragraph(open && `Entry criteria not confirmed: ${open}.`, "hint"),
  ];
}

// Totals of which some items were entered, and some were not.
function incompleteTotals({ model, patient }) {
  return model.page.totals
    .filter((total) => !total.repeated)
    .map(({ title, inputs }) => {
      const lacking = inputs.filter((name) => Number.isNaN(patient.inputs.get(name) ?? NaN));
      const partly = lacking.length > 0 && lacking.length < inputs.length;
      return notice(partly && `${title} lacks ${titlesOf(model, lacking, "item")}.`);
    });
}

function unusedVisits({ model, patient, answer, readings }) {
  const unused = readings.visits.flatMap(({ [TIME]: time, ...others }, index) => {
    if (!isKnown(time)) return [];
    const visit = `Visit ${index + 1}, at time ${number(time.value)},`;
    const blankAmong = (names) => names.filter((name) => !isKnown(others[name]));
    const cause = (lacking) => (lacking.length ? `it lacks ${titlesOf(model, lacking)}` : "its values give no marker");
    const columns = Object.keys(others);
    if (time.value > patient.landmark && blankAmong(columns).length < columns.length)
      return `${visit} is not used: it is after the time of prediction.`;
    const absent = model.followed.filter((_, place) => !answer.measured[place].some((one) => one.time === time.value));
    if (absent.length === model.followed.length) return `${visit} is not used: ${cause(blankAmong(columns))}.`;
    // A marker that was not measured at a visit needs no word. One that was entered in part does.
    return absent.flatMap((k) => {
      const own = inputsBehind(model, model.variables.markers[k].tree).filter((name) => name in others);
      const lacking = blankAmong(own);
      return lacking.length < own.length ? `${visit} gives no ${model.page.markers[k].title}: ${cause(lacking)}.` : [];
    });
  });
  return unused.map(notice);
}

function blankList(blanks, detail) {
  const items = blanks.slice(0, MOST_BLANKS).map((blank) => html("li", {}, blank.title, detail(blank)));
  const rest = blanks.length - MOST_BLANKS;
  return html("ul", {}, items, rest > 0 && html("li", {}, counted(rest, "other")));
}

export function whatWouldHelp(subject) {
  const { blanks } = subject.answer;
  return [
    blanks.length > 0 && [html("h3", {}, "These would help most"), blankList(blanks, () => "")],
    incompleteTotals(subject),
    unusedVisits(subject),
  ];
}

function costOfBlanks({ model, answer: { blanks, ifKnown, level } }) {
  if (!blanks.length) return false;
  const between = (...ends) => {
    const [low, high] = ends.map((end) => valueText(model, end));
    return low === high ? `about ${low}` : `${low} to ${high}`;
  };
  const what = level === undefined ? "the answer" : `the chance of “${model.target.levels[level]}”`;
  const together = ifKnown
    ? ` With ${blanks.length > 1 ? "them" : "it"}, ${what} could be ${between(...ifKnown)}.`
    : "";
  const own = ({ low, high }) => blanks.length > 1 && Number.isFinite(low) && `: ${between(low, high)}`;
  return html(
    "div",
    { class: "notice", id: "blanks" },
    `Answered without ${counted(blanks.length, "value")}.${together}`,
    blankList(blanks, own),
  );
}

function effectOfBeingBlank({ model, answer: { telling } }) {
  return notice(
    telling &&
      `Leaving ${listed(telling.titles)} blank counts in this answer, because it said something about the ` +
        "model's own patients: it reflects who was measured where the model was made. If yours are left " +
        `unmeasured for other reasons, read the answer as ${valueText(model, telling.without)}.`,
  );
}

function unusualValues({ model, answer, readings }) {
  const marked = (key) => [
    ...new Set(readings.all.filter((reading) => reading[key]).map(({ field }) => field.title)),
  ];
  const computed = Object.values(model.variables)
    .flat()
    .filter(({ name }) => answer.unusual.includes(name));
  // What is computed from an unusual entry is unusual too, and need not be named beside it.
  const unusual = marked("warning").length
    ? marked("warning")
    : [...new Set(computed.map(({ title }) => title))];
  return [
    notice(unusual.length > 0 && `Outside what the model has seen, so less reliable: ${listed(unusual)}.`),
    notice(marked("misread").length > 0 && `Check the unit of ${listed(marked("misread"))}.`),
  ];
}

// A model that follows visits is meant for any time between the first and the last at which it was studied.
function unstudiedPeriod({ model: { target, followed }, patient: { landmark, horizon } }) {
  if (!target.horizons.length) return false;
  const starts = target.landmarks.length ? target.landmarks : [0];
  const [first, last] = [Math.min(...starts), Math.max(...starts)];
  const studied = followed.length ? landmark >= first && landmark <= last : starts.includes(landmark);
  if (studied && target.horizons.includes(horizon)) return false;
  const times = (values) => listed(values.map((time) => duration(time, target.time_unit)));
  const from = last === 0 ? "the start" : times(starts);
  return notice(
    `This period was not validated. The study looked at the risk over ${times(target.horizons)}, from ${from}.`,
  );
}

const REMARKS = [unstudiedPeriod, unusualValues, costOfBlanks, effectOfBeingBlank, incompleteTotals, unusedVisits];

export const notices = (subject) => REMARKS.map((remarks) => remarks(subject));
