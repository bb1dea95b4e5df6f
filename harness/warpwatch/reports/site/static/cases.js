// Links the site and the report, case by case. Both addresses hold the store's names, which index.json lists.
"use strict";

$(() => {
  const known = () => $.asv.main_json.warpwatch;
  const caseName = (benchmark, name) => (name ? `${benchmark}(${name})` : benchmark);

  $.asv.report_address = (names) => `report.html#${new URLSearchParams(names)}`;

  // asv's address of the case at `index` of a benchmark's grid, or of all its cases, in some environments.
  $.asv.graph_address = (name, index, environments, others = {}) => {
    const params = { ...others };
    for (const [axis, values] of Object.entries($.asv.main_json.params)) {
      const chosen = values.filter((value) => environments.some((axes) => axes[axis] === value));
      if (values.length > 1) params[axis] = chosen;
    }
    const benchmark = $.asv.main_json.benchmarks[name];
    if (index !== null) {
      positions(benchmark, index).forEach((at, axis) => {
        params[`p-${benchmark.param_names[axis]}`] = [benchmark.params[axis][at]];
      });
    }
    return $.asv.format_hash_string({ location: [name], params });
  };

  function positions(benchmark, index) {
    return $.asv.param_selection_from_flat_idx(benchmark.params, index).slice(1).flat();
  }

  // The address of each graph that draws the case. With no case named, a benchmark's graph has all of its cases.
  function graphsOf({ benchmark, case: name = "", metric, cell }) {
    return known().graphs.flatMap((graph) => {
      if (graph.benchmark !== benchmark || (metric && graph.metric !== metric)) return [];
      const own = graph.cases.find((one) => one.name === name);
      const environments = (own ? [own] : name ? [] : graph.cases)
        .flatMap((one) => one.drawn.map((number) => known().environments[number]))
        .filter((environment) => !cell || environment.cell === cell);
      if (!environments.length) return [];
      const axes = environments.map((environment) => environment.axes);
      return [{ name: graph.name, address: $.asv.graph_address(graph.name, own?.index ?? null, axes) }];
    });
  }

  function sayMissing(names) {
    const what = [caseName(names.benchmark, names.case), names.metric && `for ${names.metric}`, names.cell && `in ${names.cell}`];
    const others = graphsOf({ benchmark: names.benchmark, case: names.case });
    const link = (address, text) => $("<li>").append($("<a>").attr("href", address).text(text));
    $.asv.show_notice(
      "No such case",
      $("<p>").text(`This site has no graph of ${what.filter(Boolean).join(" ")}.`),
      $("<p>").text(
        "It draws the values measured at commits of the main line, so a case that has only ever failed has none. " +
          "Nor has one that --cell or --bench of warpwatch publish left out.",
      ),
      $("<ul>").append(
        others.map((graph) => link(graph.address, `This case in the graph ${graph.name}`)),
        link($.asv.report_address(names), "This case in the report"),
      ),
    );
  }

  $.asv.register_page("case", (params) => {
    if (!params.benchmark) return $.asv.show_benchmark("case", params);
    const names = Object.fromEntries(new URLSearchParams(location.hash.slice(location.hash.indexOf("?"))));
    const [graph] = graphsOf(names);
    // Replacing the address lets the Back button return to the report.
    if (graph) location.replace(graph.address);
    else sayMissing(names);
  });

  // asv keeps what is chosen to itself, so it is read from the buttons of each list of values.
  const panels = new WeakMap();
  const makePanel = $.asv.ui.make_value_selector_panel;
  $.asv.ui.make_value_selector_panel = (nav, heading, values, setup) => {
    const panel = makePanel(nav, heading, values, setup);
    panels.set(values, panel);
    return panel;
  };

  // An axis with one value has no buttons, and nor has the one along which the graph is drawn.
  function isChosen(values, at) {
    const panel = panels.get(values);
    return !panel?.[0].isConnected || panel.find(".btn").eq(at).hasClass("active");
  }

  const links = $("<div id='report-links'>").appendTo("#graph");
  $(document).on("shown-graphdisplay", (_, { benchmark: name }) => {
    const { params, benchmarks } = $.asv.main_json;
    const { benchmark, metric, cases } = known().graphs.find((graph) => graph.name === name);
    const isShown = ({ axes }) => Object.keys(axes).every((axis) => isChosen(params[axis], params[axis].indexOf(axes[axis])));
    const shown = known().environments.map((environment) => (isShown(environment) ? environment.cell : null));
    const items = cases.flatMap((one) => {
      const cells = new Set(one.drawn.map((number) => shown[number]).filter((cell) => cell !== null));
      const chosen = positions(benchmarks[name], one.index).every((at, axis) => isChosen(benchmarks[name].params[axis], at));
      // A case that only ever failed has no line, and the report tells why.
      if (!chosen || (one.drawn.length && !cells.size)) return [];
      const names = { benchmark, case: one.name, metric, ...(cells.size === 1 && { cell: [...cells][0] }) };
      return [$("<li>").append($("<a>").attr("href", $.asv.report_address(names)).text(caseName(benchmark, one.name)))];
    });
    links.empty().append($("<h2>In the report</h2>"), $("<ul>").append(items)).toggle(items.length > 0);
  });
});
