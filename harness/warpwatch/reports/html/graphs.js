"use strict";
// Draws the histories and the rooflines with Plotly. Each is drawn when it comes near the screen.

const report = JSON.parse(document.getElementById("data").textContent);

const graphs = (() => {
  const TIME_UNITS = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]];
  const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "x", "star", "pentagon"];
  const COLOURS = ["#3b82e6", "#e08a00", "#1aa179", "#c860a8", "#d9542b", "#8a76e8", "#2aa9c9", "#94912a"];
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  // Plotly reads some HTML and %{fields} in its labels.
  const text = (words) => words.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

  function axis(more) {
    return { gridcolor: colour("rule"), linecolor: colour("rule"), zeroline: false, automargin: true, ...more };
  }

  function plot(element, traces, layout) {
    const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("quiet") };
    const hoverlabel = { bgcolor: colour("panel"), bordercolor: colour("quiet"), font: { color: colour("ink") } };
    const plain = { paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", font, hoverlabel };
    // On a phone a drag must scroll the page.
    const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
    Plotly.react(element, traces, { ...plain, dragmode, ...layout }, { displayModeBar: false, responsive: true });
  }

  function unpack([first, low, step, inLogs, packed]) {
    const bytes = atob(packed), places = [], values = [];
    for (let at = 0; at < bytes.length; at += 2) {
      const level = bytes.charCodeAt(at) + 256 * bytes.charCodeAt(at + 1), value = low + (level - 1) * step;
      if (level) {
        places.push(first + at / 2);
        values.push(inLogs ? Math.exp(value) : value);
      }
    }
    return { places, values };
  }

  function history(element) {
    const series = report.series[element.dataset.series];
    if (!series.history) return;
    const { places, values } = unpack(series.history);
    const least = Math.min(...values), most = Math.max(...values);
    const [unit, scale] = series.unit === "s"
      ? TIME_UNITS.find(([, size]) => most >= size) ?? TIME_UNITS.at(-1)
      : [series.unit === "unit" ? series.metric : series.unit, 1];
    const marks = series.history[5].map(([place, label]) => [place, label, colour("quiet"), "top"]);
    const blamed = report.commits.findIndex(([commit]) => commit === element.dataset.mark);
    if (blamed >= 0) marks.push([blamed, element.dataset.mark.slice(0, 7), colour("failed"), "bottom"]);
    const every = Math.ceil(places.length / Math.max(2, Math.floor(element.clientWidth / 110)));
    const ticks = places.filter((_, index) => (places.length - 1 - index) % every === 0);
    const inLogs = least > 0 && most > 30 * least;
    plot(element, [{
      x: places, y: values.map((value) => value / scale),
      mode: places.length > 150 ? "lines" : "lines+markers",
      line: { color: colour("accent"), width: 1.5 }, marker: { size: 5 },
      text: places.map((place) => report.commits[place].filter(Boolean).map(text).join("<br>")),
      hovertemplate: `<b>%{y:.4g} ${text(unit)}</b><br>%{text}<extra></extra>`,
    }], {
      margin: { l: 10, r: 30, t: 20, b: 10 },
      xaxis: axis({ showgrid: false, tickangle: 0, tickvals: ticks, ticktext: ticks.map((place) => text(report.commits[place][0].slice(0, 7))) }),
      yaxis: axis({ title: { text: text(unit), standoff: 8 }, type: inLogs ? "log" : "linear", exponentformat: "power", nticks: 6, dtick: inLogs && most < 1e5 * least ? 1 : undefined }),
      shapes: marks.map(([x, , color]) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color, width: 1.2, dash: "dot" } })),
      annotations: marks.map(([x, label, color, yanchor]) => ({ x, yref: "paper", y: 1, yanchor, text: text(label), showarrow: false, font: { color, size: 11 }, bgcolor: colour("panel") })),
    });
  }

  function roofline(element) {
    const { copy, peaks, points } = JSON.parse(element.dataset.roofline);
    const tops = Object.entries(peaks).sort((one, other) => other[1] - one[1]), slope = copy / 1000;
    const ridge = copy && tops.length ? tops[0][1] / slope : 0;
    const left = Math.min(...points.map((point) => point[3])) / 2;
    const right = Math.max(ridge * 3, ...points.map((point) => point[3] * 2));
    const line = (x, y) => ({ x, y, mode: "lines", line: { color: colour("quiet"), width: 1.4 }, hoverinfo: "skip", showlegend: false });
    const label = (x, y, words) => ({ x: Math.log10(x), y: Math.log10(y), text: text(words), showarrow: false, xanchor: "right", yanchor: "bottom", yshift: 4 });
    const round = (value) => Number(value.toPrecision(3)).toLocaleString("en");
    const roofs = tops.map(([, peak]) => line([copy ? Math.max(left, peak / slope) : left, right], [peak, peak]));
    // Types with nearly the same ceiling share a label.
    const levels = [];
    for (const [type, peak] of tops) {
      if (levels.length && levels.at(-1)[0] < 1.5 * peak) levels.at(-1)[1] += `, ${type} ${round(peak)}`;
      else levels.push([peak, `${type} ${round(peak)}`]);
    }
    const labels = levels.map(([peak, words]) => label(right, peak, `${words} TFLOP/s`));
    if (copy) {
      const end = Math.max(ridge || right, left), middle = Math.sqrt(left * end);
      roofs.push(line([left, end], [left * slope, end * slope]));
      labels.push(label(middle, middle * slope, `copy ${round(copy)} GB/s`));
    }
    const traces = [...new Set(points.map(([name]) => name))].map((name, index) => {
      const own = points.filter((point) => point[0] === name);
      return {
        name: text(name), mode: "markers", x: own.map((point) => point[3]), y: own.map((point) => point[4]),
        marker: { size: 9, symbol: SYMBOLS[index % SYMBOLS.length], color: COLOURS[index % COLOURS.length], opacity: 0.9 },
        text: own.map(([, parameters, type]) => [name, parameters, type].map(text).join("<br>")),
        hovertemplate: "<b>%{y:.3g} TFLOP/s</b> at %{x:.3g} FLOP/byte<br>%{text}<extra></extra>",
      };
    });
    const logarithmic = (title) => axis({ type: "log", dtick: 1, exponentformat: "none", title: { text: title, standoff: 8 } });
    plot(element, [...roofs, ...traces], {
      margin: { l: 60, r: 20, t: 20, b: 50 }, annotations: labels, showlegend: true,
      legend: element.clientWidth > 700 ? { y: 0.5 } : { orientation: "h", y: -0.2 },
      xaxis: logarithmic("FLOP per byte"), yaxis: logarithmic("TFLOP/s"),
    });
  }

  const draw = (element) => ("roofline" in element.dataset ? roofline : history)(element);
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) if (isIntersecting && target.clientWidth) draw(target);
  }, { rootMargin: "300px" });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    document.querySelectorAll(".js-plotly-plot").forEach(draw);
  });

  return {
    watch: (element) => observer.observe(element),
    forget(element) {
      observer.unobserve(element);
      Plotly.purge(element);
    },
  };
})();
