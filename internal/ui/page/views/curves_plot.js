// Draws the curves of some feeds as their points arrive, and says what the drawing leaves out.

import { curves } from "../charts.js";
import { h, note } from "../dom.js";
import { zoomed } from "./curves_axis.js";
import { feedNotes, lineNotes } from "./curves_notes.js";

// A chart keeps one point for each x, so points that share one are moved apart by too little to see.
function series({ label, curve }) {
  const x = [];
  for (const [at] of curve.points) x.push(at <= x.at(-1) ? x.at(-1) + Math.max(Math.abs(at), 1) * 1e-14 : at);
  return { label, x, y: curve.points.map(([, y]) => y) };
}

/**
 * Reads the feeds, and returns an element that follows them. `layout` returns the charts that they have now, each
 * {title, lines: [{label, curve, feed}], xLabel, logY, height}. `drawn` is told how many there are.
 */
export async function plot(view, feeds, layout, drawn = () => {}) {
  const charts = h("div", { class: "charts" });
  const notes = h("div", {});
  const failure = h("div", {});
  const axis = { ...zoomed(view), zoom: (from, to) => (location.hash = view.changed({ from, to })) };
  let made = new Map();

  const draw = () => {
    const before = made;
    const wanted = layout();
    made = new Map();
    for (const { title, lines, ...options } of wanted) {
      const id = JSON.stringify([options.xLabel, lines.map((line) => line.label)]);
      const chart = before.get(id) ?? curves(view, lines.map(series), { ...options, ...axis });
      chart.caption ??= h("figcaption", {});
      chart.figure ??= h("figure", {}, chart.caption, chart.element);
      if (before.has(id)) chart.update(lines.map(series));
      if (!chart.caption.contains(document.activeElement)) chart.caption.replaceChildren(h("span", {}, title));
      made.set(id, chart);
    }
    const figures = [...made.values()].map((chart) => chart.figure);
    if (figures.length !== charts.children.length || figures.some((figure, i) => figure !== charts.children[i])) charts.replaceChildren(...figures);
    const ofLines = wanted.map((chart) => chart.lines.map((line) => lineNotes(line, chart.logY)));
    const thinned = feeds.some((feed) => feed.isThinned) && note("Long curves keep the lowest and the highest value of each short stretch, so spikes stay. Zoom in to see every value.");
    notes.replaceChildren(h("div", {}, ofLines, feeds.map((feed) => feedNotes(view, feed, feeds.length > 1)), thinned));
    drawn(wanted.length);
  };

  const catchUp = async (behind) => {
    try {
      for (; behind.length > 0; behind = feeds.filter((feed) => feed.isBehind)) {
        for (const feed of behind) await feed.fetch();
        draw();
      }
      failure.replaceChildren();
    } catch (error) {
      failure.replaceChildren(h("p", { class: "failed", role: "alert" }, `The curves are not up to date: ${error.message}`));
    }
  };

  // The follower is set first, so that no version is missed while the first points are read.
  const first = Promise.all(feeds.map((feed) => feed.fetch())).then(draw);
  let reading = first.then(() => catchUp(feeds.filter((feed) => feed.isBehind)), () => {});
  let isWaiting = false;
  view.follow(() => {
    if (isWaiting) return;
    isWaiting = true;
    reading = reading.then(() => {
      isWaiting = false;
      return catchUp(feeds);
    });
  });
  await first;
  return [failure, charts, notes];
}
