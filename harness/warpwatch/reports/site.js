// asv's overview draws lines alone, and one commit's result is no line. So a short series gets its points too.
(function (plot) {
  const isShort = (series) => series.data.filter((point) => point[1] !== null).length < 3;
  const marked = (series) => (isShort(series) ? { points: { show: true }, ...series } : series);
  $.plot = $.extend((place, all, options) => {
    return plot(place, $(place).hasClass("benchmark-plot") ? all.map(marked) : all, options);
  }, plot);
})($.plot);
