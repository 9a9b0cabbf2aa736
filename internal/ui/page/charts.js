// Draws curves with uPlot, and histograms.

import { h, own } from "./dom.js";
import { count, number } from "./format.js";

const COLOURS = 8;
const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** Returns a colour of the theme, for CSS or SVG. */
export const colour = (i) => `var(--colour-${i % COLOURS})`;

/** Explains the colours of some labels, by their places in the list. */
export const legend = (labels) =>
  h("ul", { class: "legend" }, labels.map((label, i) => h("li", {}, h("span", { class: "swatch", style: { background: colour(i) } }), own(label))));

/**
 * Draws some curves, each {label, x, y} with x in rising order. A y that is not finite leaves a gap.
 * It returns {element, update(curves)}, which takes as many curves again.
 * The x axis runs from `from` to `to`, where they are given. A drag calls `zoom` with new ones, and a double click with none.
 */
export function curves(view, series, { xLabel, from, to, zoom, logY = false, height = 280 }) {
  const usable = (y) => (Number.isFinite(y) && (!logY || y > 0) ? y : null);
  const join = (all) => uPlot.join(all.map(({ x, y }) => [x, y.map(usable)]));
  const axis = { stroke: () => style("--muted"), grid: { stroke: () => style("--line"), width: 1 }, ticks: { show: false } };
  const ticks = (_, values) => values.map((v) => (v == null ? "" : Number.isInteger(v) ? count(v) : number(v)));
  const value = (_, v) => (v == null ? "–" : number(v));
  const line = ({ label }, i) => ({ label, value, width: 1.5, stroke: () => style(`--colour-${i % COLOURS}`) });
  const element = h("div", { class: "chart", role: "group", "aria-label": `Curves of ${series.map((s) => s.label).join(", ")}` });
  const range = (_, min, max) => {
    const [low, high] = [from ?? min ?? to, to ?? max ?? from];
    return low === high && low != null ? [low - 1, high + 1] : [low, high];
  };
  const dragged = ({ select: { left, width }, posToVal }) => {
    if (!width) return;
    const ends = [posToVal(left, "x"), posToVal(left + width, "x")];
    const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(ends[1] - ends[0])), 0), 100);
    zoom(...ends.map((end) => Number(end.toFixed(decimals))));
  };
  element.addEventListener("dblclick", () => zoom());
  const options = {
    width: 300, height, scales: { x: { time: false, range }, y: { distr: logY ? 3 : 1 } },
    cursor: { drag: { setScale: false, dist: 4 } }, hooks: { setSelect: [dragged] },
    axes: [{ ...axis, label: xLabel, labelSize: 16, labelFont: "12px system-ui", size: 24, space: 80 }, { ...axis, values: ticks, size: 72 }], series: [{ label: xLabel, value }, ...series.map(line)],
  };
  const plot = new uPlot(options, join(series), element);
  const resizing = new ResizeObserver(() => element.clientWidth && plot.setSize({ width: element.clientWidth, height }));
  resizing.observe(element);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(), { signal: view.signal });
  view.signal.addEventListener("abort", () => (resizing.disconnect(), plot.destroy()));
  return { element, update: (all) => plot.setData(join(all)) };
}

/** Draws [label, count] pairs as rows of bars. With `log`, a bar's length follows the logarithm of its count. */
export function histogram(bins, { log = false } = {}) {
  const length = (n) => (log ? Math.log1p(Number(n)) : Number(n));
  const longest = Math.max(...bins.map(([, n]) => length(n))) || 1;
  const row = ([label, n]) =>
    h("div", { role: "listitem" }, h("span", {}, label), h("span", {}, h("span", { class: "bar", style: { width: `${(100 * length(n)) / longest}%` } })), h("span", {}, count(n)));
  return h("div", { class: "histogram", role: "list" }, bins.map(row));
}
