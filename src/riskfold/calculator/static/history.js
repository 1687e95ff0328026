// Each marker's course, and the risk as it stood at earlier visits.

import { predict } from "./blocks.js";
import { curveChart, timeLabel } from "./charts.js";
import { sequence } from "./distributions.js";
import { duration, paragraph, percent } from "./elements.js";
import { visitFields } from "./entries.js";
import { evaluator } from "./expressions.js";
import { unitOf } from "./readings.js";

const MOST_PAST_VISITS = 8;

// In the unit in which it was entered, whatever scale it is modelled on.
function courseChart({ model, readings }, marker, measured, fitted) {
  const field = visitFields(model.page.form).find(({ name }) => name === marker.name);
  const { text, factor } = (field && unitOf(field, readings.units)) ?? { text: marker.unit, factor: 1 };
  const asMeasured = ({ time, value }) => ({
    time,
    value: evaluator([["(marker)", value]], new Map())(marker.tree) / factor,
  });
  return curveChart({
    title: `${marker.title}${text && ` (${text})`}: visits${fitted ? " and fitted course" : ""}`,
    xLabel: timeLabel(model.target),
    line: (fitted ?? measured).map(asMeasured),
    dots: measured.map(asMeasured),
  });
}

// A model that fits no course joins the visits.
function courseCharts(subject) {
  const { model, patient, answer } = subject;
  const [start] = model.follow_up;
  const times = sequence(31, (step) => start + ((patient.landmark + patient.horizon - start) * step) / 30);
  const fitted = answer.course?.(times).map((values) => values.map((value, step) => ({ time: times[step], value })));
  return model.followed.map(
    (k, place) =>
      answer.measured[place].length > (fitted ? 0 : 1) &&
      courseChart(subject, model.page.markers[k], answer.measured[place], fitted?.[place]),
  );
}

export function historyParts(subject) {
  const { model, patient, answer } = subject;
  const times = [...new Set(answer.measured.flat().map((visit) => Math.max(visit.time, model.follow_up[0])))]
    .sort((a, b) => a - b)
    .slice(-MOST_PAST_VISITS);
  const riskAt = (landmark, sketch) =>
    landmark === patient.landmark ? answer.value : predict(model, { ...patient, landmark, sketch, curve: 0 }).value;
  // The last two are also given in words.
  const past = times.map((time, k) => ({ time, value: riskAt(time, k < times.length - 2) }));
  return [
    courseCharts(subject),
    past.length > 1 && [
      curveChart({
        title: `The risk within ${duration(patient.horizon, model.target.time_unit)}, as it stood at each visit`,
        xLabel: timeLabel(model.target),
        line: past,
        dots: past,
        risk: true,
      }),
      paragraph(
        `Since the visit before, it went from ${percent(past.at(-2).value)} to ${percent(past.at(-1).value)}.`,
        "hint",
      ),
    ],
  ];
}
