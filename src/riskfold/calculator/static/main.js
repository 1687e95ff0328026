// Checks the page against Python's answers, builds the form, and answers on every change to the entries.

import { predict } from "./blocks.js";
import { html, paragraph } from "./elements.js";
import { Refusal, blankEntries, blankVisit, byName, patientFields, visitFields } from "./entries.js";
import { formView } from "./form.js";
import { isTable, pasted } from "./paste.js";
import { replyTo } from "./reply.js";
import { MOST_BYTES, asFile, fromFile } from "./storage.js";

const byId = (id) => document.getElementById(id);

function passesItsChecks(model) {
  const asMap = (values) => new Map(Object.entries(values).map(([name, value]) => [name, value ?? NaN]));
  return model.checks.every(({ inputs, visits, landmark, horizon, expected }) => {
    const { value } = predict(model, {
      landmark,
      horizon,
      inputs: asMap(inputs),
      visits: visits.map((visit) => ({ ...visit, inputs: asMap(visit.inputs) })),
    });
    return expected === null
      ? Number.isNaN(value)
      : Math.abs(value - expected) <= model.tolerance * Math.max(1, Math.abs(expected));
  });
}

// Answers that nobody sees. Without them, the first is up to four times as slow as the later ones.
function rehearse(model) {
  const { form } = model.page;
  const blank = blankEntries(form);
  const withChoice = [...patientFields(form), ...visitFields(form)].filter((field) => field.unit_key);
  const units = Object.fromEntries(withChoice.map((field) => [field.unit_key, field.units[0].name]));
  const typed = (fields, values) => byName(fields, ({ name }) => String(values[name] ?? ""));
  for (const { inputs, visits } of model.checks) {
    replyTo(model, {
      units,
      values: { ...blank.values, ...typed(patientFields(form), inputs) },
      visits: visits.map((visit) => typed(visitFields(form), { ...visit.inputs, "(time)": visit.time })),
    });
  }
}

function show({ headline, parts, answer }) {
  byId("explanation").replaceChildren(html("div", {}, parts));
  // A screen reader says the headline again whenever it is set.
  if (byId("headline").textContent !== headline) byId("headline").textContent = headline;
  // On a phone the strip may be all that is seen of the answer.
  const cautioned = answer && byId("explanation").querySelector(".notice");
  byId("strip").textContent = cautioned ? `${headline} · tap for cautions` : headline;
  const result = byId("result");
  result.classList.toggle("waiting", !answer);
  for (const key of ["value", "lower", "upper", "competing"]) result.dataset[key] = answer?.[key] ?? NaN;
  result.dataset.group = answer?.group?.label ?? "";
}

function start(model) {
  const { form } = model.page;
  const view = formView(form, { add: addVisit, remove: removeVisit, paste });
  const status = html("p", { id: "file-status", class: "status", role: "status" });
  // The entries as they are in a file, and what to say while they stay so.
  let stored = null;

  function update() {
    const entries = view.read();
    const reply = replyTo(model, entries);
    view.mark(reply.readings);
    show(reply);
    const unchanged = stored?.entries === JSON.stringify(entries);
    say(status, stored && (unchanged ? stored.message : "Changed since the file was saved."), !unchanged);
    if (view.table) say(view.table.status, "");
    byId("stamp-label").textContent = entries.label.trim() || "_".repeat(24);
  }

  function replace(entries) {
    view.write(entries);
    update();
  }

  function say(place, text, urgent = false) {
    place.textContent = text ?? "";
    place.classList.toggle("notice", Boolean(text) && urgent);
  }

  function unlessRefused(place, action) {
    try {
      action();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      say(place, `${error.message} Nothing was changed.`, true);
    }
  }

  function remember(message) {
    stored = { entries: JSON.stringify(view.read()), message };
    update();
  }

  function addVisit() {
    const entries = view.read();
    replace({ ...entries, visits: [...entries.visits, blankVisit(form)] });
    view.table.focus(entries.visits.length);
  }

  function removeVisit(index) {
    const entries = view.read();
    replace({ ...entries, visits: entries.visits.toSpliced(index, 1) });
    view.table.focus(index);
  }

  function paste(event, at) {
    const text = event.clipboardData.getData("text/plain");
    if (!isTable(text)) return;
    event.preventDefault();
    unlessRefused(view.table.status, () => {
      const { entries, message } = pasted(form, view.read(), text, at);
      replace(entries);
      say(view.table.status, message);
      view.table.focus(entries.visits.length - 1, at.column);
    });
  }

  function save() {
    const { fileName, text } = asFile(model.page, view.read());
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    html("a", { href, download: fileName }).click();
    URL.revokeObjectURL(href);
    remember("Saved. The file holds this patient's values: keep it with their record.");
  }

  async function load() {
    const [file] = picker.files;
    if (!file) return;
    const text = await file.slice(0, MOST_BYTES).text();
    picker.value = "";
    unlessRefused(status, () => {
      const { entries, message } = fromFile(model.page, text);
      view.write(entries);
      remember(message);
    });
  }

  function clear() {
    stored = null;
    replace(blankEntries(form));
  }

  // The sheet needs its date, and every value that takes part in the answer.
  function prepareSheet() {
    byId("stamp-date").textContent = new Date().toLocaleString("en-GB", {
      dateStyle: "long",
      timeStyle: "short",
    });
    view.reveal();
  }

  const picker = html("input", { type: "file", id: "load", accept: ".json", hidden: true, onchange: load });
  const button = (id, text, onclick) => html("button", { type: "button", id, onclick }, text);
  const actions = html(
    "div",
    { class: "actions" },
    button("clear", "Clear for the next patient", clear),
    button("save", "Save to a file", save),
    button("choose", "Load from a file", () => picker.click()),
    button("print", "Print", () => window.print()),
    status,
  );
  window.addEventListener("beforeprint", prepareSheet);
  byId("form").addEventListener("input", update);
  byId("form").addEventListener("submit", (event) => event.preventDefault());
  byId("form").append(view.node, actions, picker);
  clear();
}

try {
  const model = JSON.parse(byId("model").textContent);
  if (!passesItsChecks(model)) throw new Error("the test cases differ");
  start(model);
  rehearse(model);
  byId("self-check").textContent =
    `On opening, this page reproduced ${model.checks.length} synthetic test cases.`;
} catch (error) {
  byId("form").replaceChildren();
  show({
    headline: "This calculator cannot be used",
    parts: paragraph(
      `It failed its self-check (${error.message}). The file is damaged, or this browser is too old.`,
    ),
  });
}
