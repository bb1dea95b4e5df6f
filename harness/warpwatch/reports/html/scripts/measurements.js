"use strict";
// The table of measurements. A row opens its case: a graph for each metric, with a line for each cell.

(() => {
  const PAGE = 25;
  const listed = report.series.filter((series) => "value" in series), body = byId("series");
  const COLUMNS = [
    ["name", "Case", "name"], ["value", "Result", "number"], ["metric", "Metric"], ["cell", "Cell"], ["claim", "How"],
    ...report.beside.map((heading) => [heading, heading, "number"]),
    ["change", "Change", "number"], ["verdict", "Verdict"],
  ].filter(([key]) => listed.some((series) => series[key]))
    .filter(([key]) => !["cell", "claim"].includes(key) || listed.some((one) => placeOf(one) !== listed[0].cell));
  const FIRST = ["time", "value", "host_time", "gpu_memory", "error"];
  const CLOSED = { benchmark: "", case: "", metric: "", row: "", series: "" };
  let shown = PAGE;

  // The series that the address names, or the nearest to it of that case.
  function opened() {
    const [benchmark, name, metric, cell] = ["benchmark", "case", "metric", "row"].map(filter.chosen);
    if (!benchmark) return listed.find((one) => `${one.cell} ${one.name} ${one.metric}` === filter.chosen("series"));
    const likeness = (one) => 2 * (one.cell === cell) + (one.metric === metric);
    const own = report.series.filter((one) => one.benchmark === benchmark && one.case === name);
    return own.reduce((best, one) => (likeness(one) > likeness(best) ? one : best), own[0]);
  }

  function showCase(parent, series) {
    const own = report.series.filter((one) => one.benchmark === series.benchmark && one.case === series.case);
    const kinds = new Map(), rank = (one) => (one.metric === series.metric ? -1 : (FIRST.indexOf(one.metric) + 99) % 99);
    for (const one of own.filter((other) => other.history || other.paired || historyOf(other).size).sort((a, b) => rank(a) - rank(b))) {
      const kind = JSON.stringify([one.metric, one.unit]);
      kinds.set(kind, [...kinds.get(kind) ?? [], one]);
    }
    const graphs = add(parent, "div", { className: "graphs" });
    for (const all of kinds.values()) {
      const box = add(graphs, "figure"), [{ metric, better }] = all;
      const caption = add(box, "figcaption", { textContent: metric.replaceAll("_", " ") });
      add(caption, "span", { className: "quiet", textContent: ` ${[all.length === 1 && placeOf(all[0]), better && `${better} is better`].filter(Boolean).join(", ")}` });
      watchHistory(add(box, "div", { className: "graph" }), all);
    }
    if (!kinds.size) add(parent, "p", { className: "quiet", textContent: "It has no history on the main line." });
    const href = `${report.site}#/case?${new URLSearchParams(addressOf(series))}`;
    if (report.site) add(add(parent, "p"), "a", { className: "site", href, textContent: "This case in the asv site" });
  }

  function list() {
    body.querySelectorAll(".graph").forEach(plots.forget);
    body.replaceChildren();
    const open = opened(), chosen = listed.filter((one) => filter.matches(one.cell, `${one.name} ${one.metric}`));
    const rows = chosen.slice(0, shown);
    if (open && !rows.includes(open) && filter.matches(open.cell, `${open.name} ${open.metric}`)) rows.push(open);
    for (const series of rows) {
      const isOpen = series === open, row = add(body, "tr", { className: "item", ...(isOpen && { id: "opened" }) });
      for (const [key, heading, kind] of COLUMNS) addCell(row, heading, { ...series, name: "", cell: placeOf(series) }[key], kind);
      const { cell, ...names } = addressOf(series), href = filter.address({ ...CLOSED, ...(!isOpen && { ...names, row: cell }) });
      const link = add(row.firstChild, "a", { textContent: series.name, href, ariaExpanded: String(isOpen) });
      link.addEventListener("click", (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        const top = row.getBoundingClientRect().top;
        history.pushState(null, "", location.hash);
        filter.choose({ ...CLOSED, ...(!isOpen && { ...names, row: cell }) });
        list();
        const again = [...body.rows].find((other) => other.series === series);
        again?.querySelector("a").focus({ preventScroll: true });
        if (again) scrollBy(0, again.getBoundingClientRect().top - top);
      });
      row.series = series;
      if (isOpen) showCase(add(add(add(body, "tr", { className: "case" }), "td", { colSpan: COLUMNS.length }), "div"), series);
    }
    const isMissing = Boolean(filter.chosen("benchmark")) && !open, name = filter.chosen("case");
    byId("missing").hidden = !isMissing;
    byId("missing").textContent = `This report has no ${filter.chosen("benchmark")}${name && `(${name})`}.`;
    Object.assign(byId("more"), { hidden: chosen.length <= shown, textContent: `Show more (${chosen.length - shown})` });
  }

  for (const [, title, kind] of COLUMNS) add(byId("columns"), "th", { textContent: title, className: kind ?? "" });
  byId("more").addEventListener("click", () => {
    const next = shown;
    shown *= 4;
    list();
    body.querySelectorAll(".item a")[next]?.focus();
  });
  filter.onChange(() => {
    shown = PAGE;
    list();
  });
})();
