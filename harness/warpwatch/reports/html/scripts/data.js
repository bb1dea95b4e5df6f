"use strict";
// The page's numbers, as graphs.py writes them, and the small things that every other script needs.

const report = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function setOptions(select, options, wanted = select.value) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  if (options.some(([value]) => String(value) === wanted)) select.value = wanted;
}

// On a phone a row becomes a card, whose figures carry their column's heading.
function addCell(row, heading, text, className = "") {
  const box = add(row, "td", { className, textContent: text ?? "" });
  box.dataset.label = heading;
  return box;
}

// A series' values by the commit's number in `report.commits`, oldest first. packing.py writes them.
function historyOf(series) {
  const values = new Map();
  if (series.history) {
    const [first, low, step, inLogs, packed] = series.history, bytes = atob(packed);
    for (let at = 0; at < bytes.length; at += 2) {
      const level = bytes.charCodeAt(at) + 256 * bytes.charCodeAt(at + 1), value = low + (level - 1) * step;
      if (level) values.set(first + at / 2, inLogs ? Math.exp(value) : value);
    }
  }
  if (series.at === report.work && !series.paired) values.set(series.at, series.now);
  return values;
}

function valueAt(series, commit) {
  if (series.history) {
    const [first, low, step, inLogs, packed] = series.history, at = 2 * (commit - first), start = Math.floor(at / 3);
    const bytes = at < 0 ? "" : atob(packed.slice(4 * start, 4 * start + 8)).slice(at % 3);
    const level = bytes.charCodeAt(0) + 256 * bytes.charCodeAt(1), value = low + (level - 1) * step;
    if (level) return inLogs ? Math.exp(value) : value;
  }
  return series.aside?.[commit] ?? (series.at === commit ? series.now : undefined);
}

// The unit in which to show values up to that size, and what to divide them by.
function scaleOf(series, most) {
  const steps = {
    s: [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]],
    bytes: [["GiB", 2 ** 30], ["MiB", 2 ** 20], ["bytes", 1]],
  }[series.unit];
  if (series.share) return ["%", 0.01];
  return Array.isArray(steps) ? steps.find(([, size]) => most >= size) ?? steps.at(-1) : [["unit", series.metric].includes(series.unit) ? "" : series.unit, 1];
}

// As text.py writes a quantity and a share.
const [WHOLE, TENTHS, FOUR_DIGITS] = [
  { maximumFractionDigits: 0 }, { minimumFractionDigits: 1, maximumFractionDigits: 1 }, { maximumSignificantDigits: 4 },
].map((options) => new Intl.NumberFormat("en", options));

function figure(value, unit) {
  const digits = (Math.abs(value) >= 1000 ? WHOLE : unit === "%" ? TENTHS : FOUR_DIGITS).format(value);
  return unit === "%" ? `${digits}%` : `${digits} ${unit}`.trim();
}

// Where a series was measured: its cell, and the device and the timer too where its case has had several.
const placeOf = (() => {
  const keyOf = ({ cell, name, metric }) => `${cell} ${name} ${metric}`, alike = new Map();
  for (const series of report.series) alike.set(keyOf(series), [...alike.get(keyOf(series)) ?? [], series]);
  return (series) => {
    const differs = (field) => alike.get(keyOf(series)).some((other) => other[field] !== series[field]);
    return [series.cell, ...["device", "timer"].filter(differs).map((field) => series[field])].filter(Boolean).join(", ");
  };
})();

function addressOf({ benchmark, case: name, metric, cell }) {
  return { benchmark, case: name, metric, cell };
}
