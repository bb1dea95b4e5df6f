"use strict";
// Draws with Plotly. A graph is drawn when it comes near the screen, and can be read with the keyboard.

const plots = (() => {
  const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "x", "star", "pentagon"];
  const COLOURS = ["#3b82e6", "#e08a00", "#1aa179", "#c860a8", "#d9542b", "#8a76e8", "#2aa9c9", "#94912a"];
  const KEYS = "Arrows: points and lines. Enter: this line alone. + and −: zoom.";
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  // Plotly reads some HTML and %{fields} in its labels.
  const text = (words) => String(words).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const drawers = new WeakMap();

  function axis(more) {
    return { gridcolor: colour("rule"), linecolor: colour("rule"), zeroline: false, automargin: true, ...more };
  }

  // A trace's `says` has the lines of text on each of its points. The legend is the page's own, so that it wraps.
  function plot(element, traces, layout) {
    // Plotly takes a second to start, so the page is shown and read without it until a graph is wanted.
    if (!window.Plotly) add(document.body, "script", { textContent: byId("plotly").textContent });
    const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("quiet") };
    const hoverlabel = { bgcolor: colour("panel"), bordercolor: colour("quiet"), font: { color: colour("ink") }, align: "left" };
    const plain = { paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", font, hoverlabel, showlegend: false, hovermode: "closest" };
    // On a phone a drag must scroll the page.
    const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
    const told = traces.map((trace) => (trace.says
      ? { ...trace, hovertext: trace.says.map((lines) => lines.filter(Boolean).map(text).join("<br>")), hoverinfo: "text" }
      : { ...trace, hoverinfo: "skip" }));
    const margin = { l: 10, r: 24, t: 20, b: 10 };
    Plotly.react(element, told, { ...plain, dragmode, margin, ...layout }, { displayModeBar: false, responsive: true });
    const legend = element.parentElement.querySelector(".legend"), named = traces.filter((trace) => trace.label);
    legend.replaceChildren();
    for (const trace of named.length > 1 ? named : []) {
      const item = add(legend, "li");
      add(item, "i", { className: trace.sign ? "" : trace.line?.dash ?? "solid", textContent: trace.sign ?? "" }).style.color = trace.line?.color ?? trace.marker.color;
      item.append(trace.label);
    }
  }

  function onKey(event) {
    const element = event.currentTarget, readable = [...(element.data ?? []).keys()].filter((n) => element.data[n].says?.length);
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], Home: [0, -1e9], End: [0, 1e9] }[event.key];
    if (!readable.length || event.ctrlKey || event.metaKey || event.altKey || !(move || ["Enter", "+", "=", "-"].includes(event.key))) return;
    event.preventDefault();
    const [lines, points] = element.place && move ? move : [0, 0], [oldLine, oldPoint] = element.place ?? [0, 1e9];
    const line = (oldLine + lines + readable.length) % readable.length, trace = element.data[readable[line]];
    const point = Math.max(0, Math.min(trace.says.length - 1, oldPoint + points));
    element.place = [line, point];
    if (event.key === "Enter") {
      const isAlone = element.data.some((other) => other.visible === false);
      Plotly.restyle(element, { visible: readable.map((n) => isAlone || n === readable[line]) }, readable);
    } else if (event.key === "-") {
      Plotly.relayout(element, { "xaxis.autorange": true, "yaxis.autorange": true });
    } else if (!move) {
      const { range: [from, to], type } = element.layout.xaxis, x = type === "log" ? Math.log10(trace.x[point]) : trace.x[point];
      Plotly.relayout(element, { "xaxis.range": [x - (to - from) / 4, x + (to - from) / 4] });
    }
    if (trace.visible !== false) Plotly.Fx.hover(element, [{ curveNumber: readable[line], pointNumber: point }]);
    byId("said").textContent = trace.says[point].filter(Boolean).join(". ");
  }

  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) if (isIntersecting && target.clientWidth) drawers.get(target)();
  }, { rootMargin: "300px" });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    document.querySelectorAll(".js-plotly-plot").forEach((element) => drawers.get(element)());
  });

  return {
    colour, text, axis, plot,
    style: (number) => ({ color: COLOURS[number % COLOURS.length], symbol: SYMBOLS[number % SYMBOLS.length] }),
    sign: (number) => "●■◆▲✚▼✖★⬟"[number % SYMBOLS.length],
    // Calls `draw` whenever the element comes near the screen, and at once if it is there.
    whenSeen(element, draw) {
      drawers.set(element, draw);
      observer.unobserve(element);
      observer.observe(element);
    },
    watch(element, label, draw) {
      if (!drawers.has(element)) {
        Object.assign(element, { tabIndex: 0, role: "application" }).addEventListener("keydown", onKey);
        element.addEventListener("blur", () => element.data && Plotly.Fx.unhover(element));
        element.dataset.keys = KEYS;
        add(element.parentElement, "ul", { className: "legend" });
      }
      Object.assign(element, { ariaLabel: `${label}. ${KEYS}`, place: null });
      this.whenSeen(element, draw);
    },
    forget(element) {
      observer.unobserve(element);
      window.Plotly?.purge(element);
    },
  };
})();
