// The regressions page. asv's own has no place for a cell, an acceptance or a reason.
"use strict";

$(() => {
  const COLUMNS = { Case: "string", Metric: "string", Cell: "string", Commit: "string", Change: "float", Values: null, Remark: null };
  const OTHER_STATES = {
    unknown: "Rose, in a direction that is not known",
    suspect: "Suspected, and too recent to tell from a spike",
    note: "Worse, but no regression",
    accepted: "Accepted",
  };
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

  function graphLink(change) {
    if (!change.graph) return $("<span>");
    const { name, index, axes } = change.graph;
    const ends = change.commits > 1 ? [change.good, change.bad] : [change.bad];
    const revisions = ends.map($.asv.get_revision);
    const marks = revisions.includes(null) ? {} : { commits: [ends.join("-")] };
    const link = $("<a>").attr("href", $.asv.graph_address(name, index, [axes], marks));
    const steps = marks.commits ? [[revisions.length > 1 ? revisions[0] : null, revisions.at(-1)]] : null;
    $.asv.ui.hover_graph(link, $.asv.graph_to_path(name, axes), name, index, steps);
    return link;
  }

  function commitCell(change) {
    const { show_commit_url: base, hash_length: length } = $.asv.main_json;
    const [commit, good, bad] = [change.commit, change.good, change.bad].map((hash) => hash.slice(0, length));
    const name = base === "#" ? $("<span>") : $("<a>").attr("href", base + commit);
    const range = change.commits > 1 ? `The likeliest of ${change.commits} commits, ${good}..${bad}` : "";
    return $("<td>").append(name.addClass("hash").text(commit), [change.subject, range].map((text) => $("<div>").text(text)));
  }

  function row(change) {
    const { benchmark, metric, cell } = change;
    const report = $("<a>In the report</a>").attr("href", $.asv.report_address({ benchmark, case: change.case, metric, cell }));
    // A rise from zero has no ratio, and is the largest.
    const size = change.ratio ? Math.abs(Math.log(change.ratio)) : Number.MAX_VALUE;
    return $("<tr>").append(
      $("<td>").append($.asv.set_name(graphLink(change), change.name)),
      $("<td>").text(metric),
      $("<td>").text([cell, change.device].filter(Boolean).join(", ")),
      commitCell(change),
      $("<td>").text(change.size).attr("data-sort-value", size),
      $("<td>").text(change.levels),
      $("<td>").append($("<div>").text(change.reason), report),
    );
  }

  function table(changes) {
    const headings = Object.entries(COLUMNS).map(([name, sort]) => $("<th>").text(name).attr("data-sort", sort));
    const table = $("<table class='table'>").append($("<thead>").append($("<tr>").append(headings)), $("<tbody>").append(changes.map(row)));
    return table.stupidtable().on("aftertablesort", (_, { column, direction }) => {
      table.find("th").removeClass("asc desc").eq(column).addClass(direction);
    });
  }

  function directionsNotice(benchmarks) {
    const setting = '"warpwatch": {"directions": [{"bench": "...", "better": "higher"}]}';
    return $("<div id='undirected' class='alert alert-warning'>").append(
      $("<p>").text(
        `For ${counted(benchmarks.length, "benchmark")}, nothing says which way is better, so lower is assumed: ` +
          "a rise is listed apart, and a fall is not. Say which way in asv.conf.json: ",
      ).append($("<code>").text(setting)),
      $("<details>").append("<summary>Which benchmarks</summary>", $("<ul>").append(benchmarks.map((name) => $("<li>").text(name)))),
    );
  }

  function alarmsNotice({ headline, incidents }) {
    const item = ({ title, blame, names }) => $("<li>").append($("<a>").attr("href", $.asv.report_address(names)).text(title), $("<div>").text(blame));
    return $("<div id='alarms'>").append(
      $("<h1>").text("The report has ").append($("<a href='report.html'>").text(headline)),
      $("<ul>").append(incidents.map(item)),
    );
  }

  function show({ warpwatch: { changes, undirected, alarms, left_out: leftOut } }) {
    const inState = (state) => changes.filter((change) => change.state === state);
    const open = inState("open");
    const body = $("#regressions-body").empty();
    // A pairing convicts long before a history has enough points to show the step, so the report's alarms lead.
    if (alarms) body.append(alarmsNotice(alarms));
    body.append(
      $("<h1>").text(`${open.length ? counted(open.length, "open regression") : "No open regression"} in the history`),
      "<p>As <code>warpwatch regressions</code> reads the history, with the project's thresholds and acceptances. " +
        "These steps are unpaired, so the report calls them suspected. Paired verdicts are in the <a href='report.html'>report</a>. <a href='regressions.xml'>Feed (Atom)</a></p>",
    );
    if (leftOut) body.append($("<p>").text(`Left out: ${counted(leftOut, "measured commit")} on other branches.`));
    if (undirected.length) body.append(directionsNotice(undirected));
    if (open.length) body.append(table(open).attr("id", "open"));
    for (const [state, title] of Object.entries(OTHER_STATES)) {
      const own = inState(state);
      const section = $("<details>").attr("id", state).prop("open", state === "suspect");
      if (own.length) body.append(section.append($("<summary>").text(`${title} (${own.length})`), table(own)));
    }
  }

  let loading = null;
  $.asv.register_page("regressions", () => {
    $("#title").text("All regressions");
    $("#regressions-display").show();
    loading ??= $.asv.load_graph_data("regressions.json").done(show).fail($.asv.ui.network_error);
  });
});
