"use strict";

const charts = (() => {
  // A series is its field in a point, its label, its colour and its manner.
  const specs = [
    { title: "Requests a second", series: [
      ["succeeded", "succeeded", "green", "filled"], ["refused", "refused", "red"],
      ["failed", "other", "grey"], ["wouldRefuse", "would refuse", "amber", "dashed"]] },
    { title: "Demand over capacity", least: 1.2, series: [
      ["local", "own CPU", "blue"], ["downstream", "downstream", "violet"]] },
    { title: "Cap and requests in flight", least: 4, room: 1.8, series: [
      ["inFlight", "in flight", "blue", "filled"], ["cap", "cap", "amber"],
      ["waiting", "waiting", "grey", "dashed"], ["uncapped", "uncapped", "green"]] },
    { title: "Mean latency, ms", series: [
      ["latency", "latency", "blue"], ["baseline", "baseline", "grey", "dashed"]] },
    { title: "CPU and memory, %", least: 100, series: [
      ["ownCPU", "own CPU", "blue"], ["cpu", "all CPU", "grey", "dashed"], ["memory", "memory", "violet"]] },
  ];
  const height = 140;
  const shortestSpan = 30;
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const format = (value) => (value == null ? "–" : compact.format(Math.round(100 * value) / 100));
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  let points = [];
  let plots = [];

  function build(spec) {
    const holder = element("div", "plot");
    byId("charts").append(element("section", "card", element("h2", "", spec.title), holder));
    const axis = { stroke: colour("muted"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false }, font: "11px system-ui, sans-serif" };
    const plot = new uPlot({
      width: holder.clientWidth,
      height,
      padding: [8, 24, 0, 0],
      cursor: { y: false, drag: { x: false }, sync: { key: "time" } },
      scales: {
        x: { range: (_, first, last) => (last == null ? [0, 1] : [Math.min(first, last - shortestSpan), last]) },
        y: { range: (_, low, high) => [0, Math.max((spec.room ?? 1.08) * high, spec.least ?? 0) || 1] },
      },
      axes: [
        { ...axis, size: 24, space: 80, values: (_, times) => times.map((time) => timeOfDay.format(1000 * time)) },
        { ...axis, size: 42, space: 24, values: (_, values) => values.map(format) },
      ],
      series: [{}, ...spec.series.map(([field, label, name, manner]) => ({
        label,
        // One spike of the queue would flatten the cap for ten minutes, so it may leave the chart.
        auto: field !== "waiting",
        stroke: colour(name),
        width: 1.75,
        fill: manner === "filled" ? `${colour(name)}22` : undefined,
        dash: manner === "dashed" ? [5, 4] : undefined,
        points: { show: false },
        // With no cursor on the chart, the legend shows the latest value.
        value: (self, value, series, index) => format(index == null ? self.data[series]?.at(-1) : value),
      }))],
    }, columns(spec), holder);
    return { spec, plot, holder };
  }

  const columns = (spec) => [
    points.map((point) => point.time / 1000),
    ...spec.series.map(([field]) => points.map((point) => point[field])),
  ];

  function buildAll() {
    for (const { plot } of plots) plot.destroy();
    byId("charts").replaceChildren();
    plots = specs.map(build);
    resize();
  }

  function resize() {
    for (const { plot, holder } of plots) plot.setSize({ width: holder.clientWidth, height });
  }

  buildAll();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", buildAll);
  addEventListener("resize", resize);

  return {
    // A new recording, as after a restart, starts the charts again.
    add(state, fresh) {
      points = (fresh ? [] : points).concat(state.points ?? []).slice(-state.keptPoints);
      for (const { spec, plot, holder } of plots) {
        // A scroll bar changes the width without a resize event.
        if (plot.width !== holder.clientWidth) resize();
        plot.setData(columns(spec));
        plot.setLegend({ idx: plot.cursor.idx });
      }
      byId("charts").dataset.points = points.length;
    },
  };
})();
