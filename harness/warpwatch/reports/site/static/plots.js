// Adjusts two of asv's graphs as they are handed to flot.
(function (plot) {
  // A thumbnail has lines alone, and one commit's result is no line.
  function showShortSeries([series], options) {
    const values = series.data.map((point) => point[1]).filter((value) => value !== null);
    if (values.length < 3) series.points = { show: true };
    if (values.length === 1 && values[0] > 0) options.yaxis.max = 2 * values[0];
  }

  // The names of cases and cells are long enough to cover the points.
  function moveLegendAbove(graph, options) {
    const legend = $("#legend").length ? $("#legend") : $("<div id='legend' tabindex='0'>").insertBefore(graph.parent());
    options.legend.container = legend.empty().toggle(options.legend.show);
  }

  $.plot = $.extend((place, all, options) => {
    if ($(place).is(".benchmark-plot")) showShortSeries(all, options);
    if ($(place).is("#main-graph")) moveLegendAbove($(place), options);
    return plot(place, all, options);
  }, plot);
})($.plot);
