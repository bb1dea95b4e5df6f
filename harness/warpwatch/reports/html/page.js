"use strict";
// The filters, the table of measurements, and the address that holds them: #cell=...&q=...&at=ID, or plain #ID.

(() => {
  const PAGE = 25;
  const COLUMNS = [
    ["name", "Case", "name"], ["value", "Result", "number"], ["metric", "Metric"], ["cell", "Cell"], ["claim", "How"],
    ...report.rates.map((heading) => [heading, heading, "number"]),
    ["change", "Change", "number"], ["verdict", "Verdict"],
  ].filter(([key]) => report.series.some((series) => series[key]))
    .filter(([key]) => !["cell", "claim"].includes(key) || report.series.some((one) => one.cell !== report.series[0].cell));
  const byId = (id) => document.getElementById(id);
  const [search, cell, body] = ["search", "cell", "series"].map(byId);
  const nameOf = (series) => `${series.cell} ${series.name} ${series.metric}`;
  let shown = PAGE, opened = "";

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  function matches(itsCell, name) {
    const wanted = search.value.toLowerCase().split(/\s+/);
    const named = name === undefined || wanted.every((word) => name.toLowerCase().includes(word));
    return named && (!cell.value || itsCell === undefined || itsCell === cell.value);
  }

  function remember(more = {}) {
    const state = Object.entries({ cell: cell.value, q: search.value, series: opened, ...more });
    return `#${new URLSearchParams(state.filter(([, value]) => value))}`;
  }

  function listSeries() {
    body.querySelectorAll(".graph").forEach(graphs.forget);
    body.replaceChildren();
    const chosen = [...report.series.entries()].filter(([, one]) => matches(one.cell, `${one.name} ${one.metric}`));
    for (const [place, [number, series]] of chosen.entries()) {
      const isOpen = nameOf(series) === opened;
      if (place >= shown && !isOpen) continue;
      const row = add(body, "tr", isOpen ? { id: "opened" } : {});
      for (const [key, , kind] of COLUMNS) {
        const box = add(row, "td", { className: kind ?? "" });
        if (key !== "name" || !series.history) box.textContent = series[key] ?? "";
        else add(box, "a", { textContent: series.name, href: remember({ series: isOpen ? "" : nameOf(series) }) });
      }
      if (isOpen) {
        const graph = add(add(add(body, "tr"), "td", { colSpan: COLUMNS.length }), "div", { className: "graph" });
        graph.dataset.series = number;
        graph.style.maxWidth = "calc(100vw - 4rem)";
        graphs.watch(graph);
      }
    }
    byId("none").hidden = chosen.length > 0 || !report.series.length;
    Object.assign(byId("more"), { hidden: chosen.length <= shown, textContent: `Show more (${chosen.length - shown})` });
  }

  function filter() {
    for (const element of document.querySelectorAll("[data-cell], [data-name]")) {
      element.hidden = !matches(element.dataset.cell, element.dataset.name);
    }
    for (const card of document.querySelectorAll(".incident")) card.hidden = !card.querySelector(".alarm:not([hidden])");
    byId("clear").hidden = !search.value && !cell.value;
    listSeries();
  }

  function followAddress() {
    const address = location.hash.slice(1), isPlain = address && !address.includes("=");
    const state = new URLSearchParams(isPlain ? { at: address } : address);
    // A link to a section keeps the filter, and one to an alarm must not end at something hidden.
    if (!isPlain || byId(address)?.hidden) [cell.value, search.value] = [state.get("cell") ?? "", state.get("q") ?? ""];
    opened = state.get("series") ?? "";
    filter();
    const target = byId(state.get("at") ?? "opened");
    if (target?.tagName === "DETAILS") target.open = true;
    target?.scrollIntoView({ block: state.has("at") ? "start" : "center" });
  }

  function changeFilter() {
    shown = PAGE;
    history.replaceState(null, "", remember());
    filter();
  }

  for (const [, title, kind] of COLUMNS) add(byId("columns"), "th", { textContent: title, className: kind ?? "" });
  search.addEventListener("input", changeFilter);
  cell.addEventListener("input", changeFilter);
  byId("clear").addEventListener("click", () => {
    cell.value = search.value = "";
    changeFilter();
  });
  byId("more").addEventListener("click", () => {
    shown *= 4;
    listSeries();
  });
  for (const button of document.querySelectorAll(".copy")) {
    button.addEventListener("click", () => {
      getSelection().selectAllChildren(button.previousElementSibling);
      navigator.clipboard?.writeText(button.previousElementSibling.textContent).then(
        () => { button.textContent = "Copied"; },
        () => { button.textContent = "Selected"; },
      );
    });
  }
  addEventListener("hashchange", followAddress);
  document.querySelectorAll(".graph").forEach(graphs.watch);
  followAddress();
})();
