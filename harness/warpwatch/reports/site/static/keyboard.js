// Gives the keyboard what asv's pages give only to the mouse.
"use strict";

$(() => {
  const BUTTONS = "a[role=button], label.nav-header, th[data-sort]";
  const ZOOM = { "+": 0.5, "=": 0.5, "-": 2 };

  $(document).on("keydown", BUTTONS, (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    event.target.click();
  });

  // A choice makes asv replace all the buttons, so the focus is handed to the one in the same place.
  let pressed = null;
  $(document).on("click", ".asv-navigation .btn", ({ currentTarget: button }) => {
    const panel = $(button).closest(".panel");
    const [heading, scrolled] = [panel.children().first().text(), button.parentElement.scrollTop];
    pressed = { button, list: panel.parent(), heading, at: $(button).index(), scrolled };
  });

  function restoreFocus() {
    if (!pressed || pressed.button.isConnected) return;
    const panel = pressed.list.children().filter((_, one) => $(one).children().first().text() === pressed.heading);
    panel.find(".btn-group").scrollTop(pressed.scrolled);
    if (document.activeElement === document.body) panel.find(".btn")[pressed.at]?.focus();
    pressed = null;
  }

  function describeButtons() {
    $(BUTTONS).not("[tabindex]").attr("tabindex", 0);
    for (const button of $("a[role=button]")) button.ariaPressed = $(button).hasClass("active");
    for (const label of $("label.nav-header")) {
      $(label).attr({ role: "button", "aria-expanded": $(label).children("b").hasClass("caret") });
    }
    for (const heading of $("th[data-sort]")) {
      heading.ariaSort = $(heading).hasClass("asc") ? "ascending" : $(heading).hasClass("desc") ? "descending" : null;
    }
  }

  new MutationObserver(() => {
    describeButtons();
    restoreFocus();
  }).observe(document.body, { childList: true, subtree: true, attributeFilter: ["class"] });

  const help = "Left and right arrows go through a line's points, and up and down through the lines. Enter clicks a point. + and - zoom.";
  const graph = $("#main-graph").attr({ tabindex: 0, role: "application", "aria-label": `Graph. ${help}` });
  const status = $("<p id='graph-status' aria-live='polite'>").insertAfter(graph.parent());
  let [line, point] = [0, Infinity];

  // The chosen point, as flot hands one to asv's handlers of the mouse.
  function chosenPoint(plot) {
    const lines = plot.getData().filter((series) => series.data.some(([, y]) => y !== null));
    if (!lines.length) return null;
    line = (line + lines.length) % lines.length;
    const series = lines[line];
    const points = series.data.filter(([, y]) => y !== null);
    point = Math.max(0, Math.min(point, points.length - 1));
    const [name, y] = points[point];
    const x = series.xaxis.categories?.[name] ?? name;
    const [offset, within] = [graph.offset(), plot.pointOffset({ x, y })];
    return { series, name, datapoint: [x, y], pageX: offset.left + within.left, pageY: offset.top + within.top };
  }

  function describePoint({ series, name, datapoint: [x, y] }) {
    const { benchmarks, revision_to_date: dates } = $.asv.main_json;
    const axis = series.xaxis.options;
    const revision = axis.mode === "time" ? Object.keys(dates).find((one) => dates[one] === x) : x;
    const where = ["commits", "commit date"].includes(axis.axisLabel) ? $.asv.get_commit_hash(revision) : name;
    return `${$.asv.pretty_unit(y, benchmarks[$("#title").text()].unit)} at ${where}: ${series.label}`;
  }

  graph.on("focus", () => graph.is(":focus-visible") && status.text(help));
  graph.on("blur", () => status.empty());
  graph.on("keydown", (event) => {
    const plot = graph.data("plot");
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!plot || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!move && !ZOOM[event.key] && event.key !== "Enter") return;
    event.preventDefault();
    if (move) [line, point] = [line + move[0], point + move[1]];
    const item = chosenPoint(plot);
    if (!item) return;
    if (move) {
      plot.unhighlight();
      plot.highlight(item.series, item.datapoint);
      status.text(describePoint(item));
    } else if (event.key === "Enter") {
      graph.trigger("plotclick", [{}, item]);
    } else {
      const { min, max, datamin, datamax } = plot.getAxes().xaxis;
      const [x, half] = [item.datapoint[0], ((max - min) * ZOOM[event.key]) / 2];
      graph.trigger("plotselected", [{ xaxis: { from: Math.max(datamin, x - half), to: Math.min(datamax, x + half) } }]);
    }
  });
});
