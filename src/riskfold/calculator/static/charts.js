// The answer's pictures. Each has a text alternative.

import { sequence } from "./distributions.js";
import { html, number, percent, svg } from "./elements.js";
import { total } from "./expressions.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [380, 190, 44, 12, 10, 38];
const FATE_STYLES = 6;

export const timeLabel = ({ time_unit: unit }) => `Time from baseline${unit && ` (${unit})`}`;

// Whole numbers that add up to 100: those with the largest remainders are rounded up.
function ofHundred(shares) {
  const counts = shares.map((share) => Math.floor(100 * share));
  const order = shares.map((_, k) => k).sort((a, b) => ((100 * shares[b]) % 1) - ((100 * shares[a]) % 1));
  for (const k of order.slice(0, 100 - total(counts))) counts[k] += 1;
  return counts;
}

// A hundred people, with a key. `fates` hold {label, share}, and the last is drawn faintly.
export function peopleChart(fates) {
  const counts = ofHundred(fates.map(({ share }) => share));
  const style = (k) => (k === fates.length - 1 ? "fate-last" : `fate-${k % FATE_STYLES}`);
  const person = (k) => {
    const [x, y] = [(k % 20) * 19 + 9.5, Math.floor(k / 20) * 24 + 5];
    return `M${x - 3.6} ${y}a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0M${x - 6} ${y + 16}v-6a5 5 0 0 1 5-5h2a5 5 0 0 1 5 5v6z`;
  };
  // One element for each fate: a hundred would be slower to make and lay out.
  const group = (fate, first, count) =>
    svg("path", { d: sequence(count, (k) => person(first + k)).join(""), class: style(fate) });
  const people = counts.map((count, fate) => group(fate, total(counts.slice(0, fate)), count));
  const key = fates.map(({ label }, fate) =>
    html(
      "li",
      {},
      svg("svg", { viewBox: "0 0 19 23", "aria-hidden": "true" }, group(fate, 0, 1)),
      `${counts[fate]} ${label}`,
    ),
  );
  return [
    svg("svg", { viewBox: "0 0 380 119", "aria-hidden": "true", class: "icons" }, people),
    html("ul", { class: "key", "aria-label": "Of 100 such patients" }, key),
  ];
}

function ticks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const first = Math.ceil(low / step - 1e-9);
  return sequence(Math.floor(high / step + 1e-9) - first + 1, (k) => (first + k) * step);
}

// `draw` is given functions from data to positions, and returns the marks.
function axes({ title, description, xLabel, xRange, yRange, yText = number }, draw) {
  const widened = ([low, high]) => (high > low ? [low, high] : [low, low + 1]);
  const [[x0, x1], [y0, y1]] = [widened(xRange), widened(yRange)];
  const x = (value) => LEFT + ((WIDTH - LEFT - RIGHT) * (value - x0)) / (x1 - x0);
  const y = (value) => HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * (value - y0)) / (y1 - y0);
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}. ${description}` },
    ticks(y0, y1).map((tick) => [
      svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick), y2: y(tick), class: "grid" }),
      svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, yText(tick)),
    ]),
    ticks(x0, x1).map((tick) =>
      svg("text", { x: x(tick), y: HEIGHT - BOTTOM + 16, "text-anchor": "middle" }, number(tick)),
    ),
    svg("text", { x: (WIDTH + LEFT - RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, xLabel),
    draw(x, y),
  );
  return html("figure", {}, html("figcaption", {}, title), picture);
}

const asPercent = (share) => `${number(100 * share)}%`;

// `line` and `dots` hold {time, value}; a line's points may have `lower` and `upper`.
export function curveChart({ title, xLabel, line, dots = [], risk = false }) {
  const known = line.filter((point) => Number.isFinite(point.value));
  const times = [...known, ...dots].map((point) => point.time);
  const heights = [...known, ...dots].flatMap(({ value, lower, upper }) => [
    value,
    lower ?? value,
    upper ?? value,
  ]);
  const [low, high] = [Math.min(...heights), Math.max(...heights)];
  const yRange = risk
    ? [0, Math.min(1, Math.max(0.1, 1.1 * high))]
    : [low - 0.1 * (high - low), high + 0.1 * (high - low)];
  const told = ({ time, value }) => `${risk ? percent(value) : number(value, 3)} at time ${number(time, 3)}`;
  return axes(
    {
      title,
      description: known.length ? `From ${told(known[0])} to ${told(known.at(-1))}.` : "",
      xLabel,
      xRange: [Math.min(...times), Math.max(...times)],
      yRange,
      yText: risk ? asPercent : number,
    },
    (x, y) => {
      const trace = (points, key) => points.map((point) => `${x(point.time)},${y(point[key])}`).join(" ");
      return [
        known[0]?.lower !== undefined &&
          svg("polygon", {
            points: `${trace(known, "upper")} ${trace(known.toReversed(), "lower")}`,
            class: "band",
          }),
        svg("polyline", { points: trace(known, "value"), class: "line" }),
        dots.map(({ time, value }) => svg("circle", { cx: x(time), cy: y(value), r: 3.5, class: "dot" })),
      ];
    },
  );
}

// `bars` hold {from, to, chance, marked}.
export function barChart({ title, xLabel, bars }) {
  const yRange = [0, 1.08 * Math.max(...bars.map((bar) => bar.chance))];
  const peak = bars.reduce((best, bar) => (bar.chance > best.chance ? bar : best));
  const description = `The likeliest is about ${number((peak.from + peak.to) / 2, 3)}.`;
  return axes(
    { title, description, xLabel, xRange: [bars[0].from, bars.at(-1).to], yRange, yText: asPercent },
    (x, y) =>
      bars.map(({ from, to, chance, marked }) => {
        const width = x(to) - x(from);
        return svg("rect", {
          x: x(from) + 0.06 * width,
          width: 0.88 * width,
          y: y(chance),
          height: y(0) - y(chance),
          class: marked ? "event" : "bar",
        });
      }),
  );
}

// A bar from the middle, for a share between -1 and 1.
export function shareBar(share) {
  const bar = svg("rect", { width: 100 * share, y: 1, height: 10, class: "bar" });
  return svg("svg", { viewBox: "0 0 100 12", "aria-hidden": "true", class: "effect" }, bar);
}

export function effectBar(share) {
  const bar = svg("rect", {
    x: 50 + Math.min(0, 50 * share),
    width: Math.abs(50 * share),
    y: 1,
    height: 10,
    class: share > 0 ? "event" : "bar",
  });
  return svg(
    "svg",
    { viewBox: "0 0 100 12", "aria-hidden": "true", class: "effect" },
    bar,
    svg("line", { x1: 50, x2: 50, y1: 0, y2: 12, class: "axis" }),
  );
}
