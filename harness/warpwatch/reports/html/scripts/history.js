"use strict";
// One metric of one case along the main line: a line for each of the given series.

function watchHistory(element, all, blamed = "") {
  const { colour, text, axis, style } = plots, [first] = all;

  function draw() {
    const histories = all.map(historyOf), onAxis = (points = []) => points.filter(([place]) => place < report.axis);
    const extras = all.flatMap((series) => [...onAxis(series.probes), ...onAxis(series.paired)]);
    const points = [...histories.flatMap((values) => [...values]), ...extras];
    const [least, most] = [Math.min, Math.max].map((pick) => points.reduce((best, [, value]) => pick(best, value), points[0]?.[1] ?? 0));
    const [unit, scale] = scaleOf(first, most);
    const trace = (label, own, more) => ({
      label, x: own.map(([place]) => place), y: own.map(([, value]) => value / scale), ...more,
      says: own.map(([place, value]) => {
        const [commit, day, subject, author] = report.commits[place];
        return [`${figure(value / scale, unit)}, ${label}`, `${commit} ${day}`, subject, author];
      }),
    });
    const traces = all.map((series, number) => {
      const label = all.length > 1 ? `${placeOf(series)}${series.emulated ? ", emulated" : ""}` : "history, unpaired";
      const mode = histories[number].size > 150 ? "lines" : "lines+markers";
      return trace(label, [...histories[number]], { mode, line: { color: style(number).color, width: 1.5 }, marker: { size: 6, ...style(number) } });
    });
    for (const [number, series] of all.entries()) {
      const where = all.length > 1 ? ` in ${placeOf(series)}` : "", color = all.length > 1 ? style(number).color : colour("ink");
      const probes = onAxis(series.probes), paired = onAxis(series.paired);
      if (probes.length) traces.push(trace(`bisection${where}`, probes, { sign: "✖", mode: "markers", marker: { size: 8, symbol: "x", color: colour("unsure") } }));
      if (paired.length > 1) traces.push(trace(`paired${where}: ${series.change}`, paired, { sign: "◇", mode: "markers", marker: { size: 11, symbol: "diamond-open", color } }));
    }

    const marks = all.length > 1 ? [] : (first.history?.[5] ?? []).map(([place, label]) => [place, label, colour("quiet"), "top"]);
    const culprit = report.commits.findIndex(([commit]) => commit === blamed);
    if (culprit >= 0 && culprit < report.axis) marks.push([culprit, blamed.slice(0, 7), colour("failed"), "bottom"]);
    const shapes = marks.map(([x, , color]) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color, width: 1.2, dash: "dot" } }));
    const annotations = marks.map(([x, label, color, yanchor]) => ({ x, yref: "paper", y: 1, yanchor, text: text(label), showarrow: false, font: { color, size: 11 }, bgcolor: colour("panel") }));
    const inLogs = least > 0 && most > 30 * least;
    if (first.share) {
      shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: 100, y1: 100, line: { color: colour("failed"), width: 1.2, dash: "dash" } });
      annotations.push({ xref: "paper", x: 0, y: inLogs ? 2 : 100, xanchor: "left", yanchor: "bottom", text: "the tolerance", showarrow: false, font: { color: colour("failed"), size: 11 } });
    }
    const places = [...new Set(points.map(([place]) => place))].sort((one, other) => other - one), ticks = [];
    const apart = (places[0] - places.at(-1)) * 95 / Math.max(100, element.clientWidth - 90);
    for (const place of places) if (!ticks.length || ticks.at(-1) - place >= apart) ticks.push(place);
    const tick = ([commit, day]) => `${text(day ? commit.slice(0, 7) : commit)}<br>${day}`;
    plots.plot(element, traces.filter(({ x }) => x.length), {
      shapes, annotations,
      xaxis: axis({ showgrid: false, tickangle: 0, tickvals: ticks, ticktext: ticks.map((place) => tick(report.commits[place])) }),
      yaxis: axis({
        title: { text: text(first.share ? first.unit : unit || first.metric), standoff: 8 }, ticksuffix: first.share ? "%" : "",
        type: inLogs ? "log" : "linear", exponentformat: first.share ? "none" : "power", nticks: 6, dtick: inLogs && most < 1e5 * least ? 1 : undefined,
        rangemode: first.share || most === 0 ? "nonnegative" : "normal", ...(first.share && !inLogs && { range: [0, 115 * Math.max(1, most)] }),
      }),
    });
  }

  plots.watch(element, `The history of ${first.metric} in ${first.name}`, draw);
}

for (const element of document.querySelectorAll("[data-series]")) {
  watchHistory(element, [report.series[element.dataset.series]], element.dataset.mark);
}
