"use strict";
// A benchmark's result against one of its sizes, with a line for each cell, each rival and the base.

if (byId("sweep")) {
  const { text, axis, style } = plots, element = byId("sweep"), sweeps = JSON.parse(element.dataset.sweeps);
  const selects = Object.fromEntries(["of", "against", "where", "show"].map((name) => [name, byId(`sweep-${name}`)]));
  const MOST_LINES = 8;
  const measured = new Map();
  for (const series of report.series.filter((one) => one.own && "now" in one && !(one.emulated && one.unit === "s"))) {
    const key = JSON.stringify([series.benchmark, series.case]);
    measured.set(key, [...measured.get(key) ?? [], series]);
  }
  const seriesOf = (sweep, number) => (measured.get(JSON.stringify([sweep.benchmark, sweep.cases[number]])) ?? [])
    .filter((series) => filter.matches(series.cell, series.name));
  const kindOf = (series) => (series.metric === "value" ? series.unit : series.metric);

  // Each line's name and its points: the size, the series, and the speed of whom it is about over ours.
  function linesOf(sweep, groups, shown) {
    const lines = new Map();
    for (const [fixed, points] of groups) {
      for (const [x, number] of points) {
        for (const series of seriesOf(sweep, number).filter((one) => kindOf(one) === shown || one.rates?.[shown])) {
          const others = Object.entries(series.rivals ?? {}).map(([rival, speedup]) => [rival, speedup, "dash"]);
          const base = series.ratio ? [["base", 1 / series.ratio, "dot"]] : [];
          for (const [who, times, dash] of [["ours", 1, "solid"], ...base, ...others]) {
            const key = JSON.stringify([who, placeOf(series), fixed]), rate = series.rates?.[shown];
            if (!lines.has(key)) lines.set(key, { parts: [who, placeOf(series), fixed], dash, points: [] });
            lines.get(key).points.push({ x, series, value: rate ? rate / times : series.now * times });
          }
        }
      }
    }
    return [...lines.values()];
  }

  function draw(sweep, along, lines, shown) {
    const points = lines.flatMap((line) => line.points), values = points.map((point) => point.value), sizes = points.map((point) => point.x);
    const [unit, scale] = points[0].series.rates?.[shown] ? [shown, 1] : scaleOf(points[0].series, Math.max(...values));
    const differs = [0, 1, 2].map((part) => lines.some((line) => line.parts[part] !== lines[0].parts[part]));
    const traces = lines.map(({ parts, dash, points: own }, number) => {
      const label = parts.filter((part, at) => part && differs[at]).join(", ") || "ours";
      // A base has the colour of its own line, which comes just before it.
      const { color } = style(number - (dash === "dot"));
      return {
        label, x: own.map(({ x }) => x), y: own.map(({ value }) => value / scale), mode: along ? "lines+markers" : "markers",
        sign: along ? undefined : plots.sign(number), line: { color, dash, width: 1.8 },
        marker: { size: along ? 7 : 10, color, symbol: style(number).symbol + (dash === "solid" ? "" : "-open") },
        says: own.map(({ series, value }) => [`${figure(value / scale, unit)}, ${label}`, series.case, placeOf(series)]),
      };
    });
    const spans = (all, times) => Math.min(...all) > 0 && Math.max(...all) > times * Math.min(...all);
    const ticks = [...new Set(sizes)].sort((one, other) => one - other), inLogs = Boolean(along) && spans(sizes, 7);
    const places = ticks.map((x) => (inLogs ? Math.log(x) : x)), room = (places.at(-1) - places[0]) * (along ? 45 : 20) / (element.clientWidth - 80);
    const kept = [];
    for (const at of ticks.keys()) if (!kept.length || places[at] - places[kept.at(-1)] >= room) kept.push(at);
    const tickvals = kept.map((at) => ticks[at]);
    const xaxis = { title: { text: text(along?.name ?? "case") }, type: inLogs ? "log" : "linear", tickvals, ticktext: tickvals.map(String), tickangle: 0 };
    plots.plot(element, traces, {
      xaxis: axis(xaxis),
      yaxis: axis({ title: { text: text(unit || shown), standoff: 8 }, exponentformat: "none", ...(spans(values, 30) ? { type: "log", dtick: 1 } : { rangemode: "tozero" }) }),
    });
    byId("sweep-cases").replaceChildren();
    for (const x of along ? [] : ticks) add(byId("sweep-cases"), "li", { value: x, textContent: sweep.cases[x - 1] });
  }

  function show() {
    const offer = (name, options) => {
      setOptions(selects[name], options, filter.chosen(name));
      selects[name].parentElement.hidden = name !== "of" && options.length < 2;
      return selects[name].value;
    };
    const casesOf = (sweep) => [...sweep.cases.keys()].filter((number) => seriesOf(sweep, number).length);
    const offered = sweeps.filter((sweep) => casesOf(sweep).length);
    element.closest(".item").hidden = !offered.length;
    if (!offered.length) return;
    const wanted = offer("of", offered.map(({ benchmark, name }) => [benchmark, name]));
    const sweep = offered.find(({ benchmark }) => benchmark === wanted), numbers = casesOf(sweep);
    const visible = ([, points]) => points.some(([, number]) => numbers.includes(number));
    const axes = [...sweep.axes.entries()].filter(([, one]) => one.lines.some(visible));
    const along = sweep.axes[offer("against", [...axes.map(([number, one]) => [number, one.name]), ["cases", "each case"]])];
    const groups = along ? along.lines.filter(visible) : [["", numbers.map((number) => [number + 1, number])]];
    const own = groups.flatMap(([, points]) => points.flatMap(([, number]) => seriesOf(sweep, number)));
    const kinds = new Set(own.flatMap((series) => [kindOf(series), ...Object.keys(series.rates ?? {})]));
    const shown = offer("show", [...kinds].map((kind) => [kind, kind]));
    const each = groups.map(([fixed], number) => [number, fixed]), all = [["all", "all"]], isFew = linesOf(sweep, groups, shown).length <= MOST_LINES;
    const where = offer("where", groups.length < 2 ? all : isFew ? [...all, ...each] : [...each, ...all]);
    const chosen = linesOf(sweep, where === "all" ? groups : [groups[where]], shown);
    const lines = chosen.length ? chosen : linesOf(sweep, groups, shown);
    byId("sweep-fixed").textContent = groups.length === 1 && groups[0][0] ? `With ${groups[0][0]}` : "";
    plots.watch(element, `${sweep.name}: ${shown} against ${along?.name ?? "each case"}`, () => draw(sweep, along, lines, shown));
  }

  for (const [name, select] of Object.entries(selects)) {
    select.addEventListener("input", () => {
      filter.choose({ ...{ of: { against: "", where: "" }, against: { where: "" } }[name], [name]: select.value });
      show();
    });
  }
  filter.onChange(show);
}
