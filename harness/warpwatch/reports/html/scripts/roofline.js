"use strict";
// Each case under its GPU's ceilings. A type has one colour, in its ceiling and in its points.

for (const element of document.querySelectorAll("[data-roofline]")) {
  const { colour, text, axis, style } = plots;
  const { cell, copy, peaks, points: all } = JSON.parse(element.dataset.roofline);
  const MOST_LABELS = 40;
  const round = (value) => Number(value.toPrecision(3)).toLocaleString("en");
  const tops = Object.entries(peaks).sort((one, other) => other[1] - one[1]), slope = copy / 1000;
  const types = [...new Set([...tops.map(([type]) => type), ...all.map((point) => point[2])])];
  const names = [...new Set(all.map(([name]) => name))];
  const colourOf = (type) => style(types.indexOf(type)).color;

  function draw() {
    const points = all.filter(([name, parameters]) => filter.matches(undefined, `${name}(${parameters})`));
    const isRoomy = points.length <= element.clientWidth / 40;
    const ridge = copy && tops.length ? tops[0][1] / slope : 0;
    const left = Math.min(...all.map((point) => point[3])) / 2;
    const right = Math.max(ridge * 12, ...all.map((point) => point[3] * (element.clientWidth > 600 ? 10 : 100)));
    const line = (label, x, y, color) => ({ label, x, y, mode: "lines", line: { color, width: 1.6 } });
    const label = (x, y, words, more) => ({ x: Math.log10(x), y: Math.log10(y), text: text(words), showarrow: false, xanchor: "right", yanchor: "bottom", ...more });
    const roofs = [], labels = [];
    for (const [number, [type, peak]] of tops.entries()) {
      roofs.push(line(`${type}: ${round(peak)} TFLOP/s`, [copy ? Math.max(left, peak / slope) : left, right], [peak, peak], colourOf(type)));
      // The labels of ceilings that nearly meet go under one another.
      const crowd = tops.slice(0, number).filter(([, higher]) => higher < 1.7 * peak).length;
      labels.push(label(right, peak, `${type} ${round(peak)}${element.clientWidth > 600 ? " TFLOP/s" : ""}`, crowd ? { yanchor: "top", yshift: -14 * (crowd - 1) } : {}));
    }
    if (copy) {
      const end = Math.max(ridge || right, left), middle = Math.sqrt(left * end);
      roofs.push(line(`memory: ${round(copy)} GB/s`, [left, end], [left * slope, end * slope], colour("quiet")));
      labels.push(label(middle, middle * slope, `memory ${round(copy)} GB/s`, { yshift: 6 }));
    }
    const traces = names.map((name, number) => {
      const own = points.filter((point) => point[0] === name).sort((one, other) => one[3] - other[3]);
      return {
        label: name, sign: plots.sign(number), line: { color: colour("quiet") },
        mode: points.length > MOST_LABELS ? "markers" : "markers+text", x: own.map((point) => point[3]), y: own.map((point) => point[4]),
        marker: { size: 9, symbol: style(number).symbol, color: own.map((point) => colourOf(point[2])), opacity: 0.9 },
        text: own.map(([, , type, , , share]) => text(isRoomy ? `${type} ${share}` : share)), textposition: "bottom center", textfont: { size: 10 },
        says: own.map(([, parameters, type, intensity, rate, share]) => [
          `${round(rate)} TFLOP/s in ${type}${share && `, ${share} of the peak`}`, `${round(intensity)} FLOP per byte`, name, parameters,
        ]),
      };
    });
    const logarithmic = (title) => axis({ type: "log", dtick: 1, exponentformat: "none", title: { text: title, standoff: 8 } });
    plots.plot(element, [...roofs, ...traces.filter(({ x }) => x.length)], {
      annotations: labels, xaxis: logarithmic("FLOP per byte"), yaxis: logarithmic("TFLOP/s"),
    });
  }

  filter.onChange(() => plots.watch(element, `The roofline of ${cell}`, draw));
}
