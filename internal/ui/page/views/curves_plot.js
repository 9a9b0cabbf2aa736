// Draws the curves of some feeds as their points arrive, and says what the drawing leaves out.

import { curves } from "../charts.js";
import { h, note, own } from "../dom.js";
import { count, counted, number } from "../format.js";

// A chart keeps one point for each x, so points that share one are moved apart by too little to see.
function series({ label, curve }) {
  const x = [];
  for (const [at] of curve.points) x.push(at <= x.at(-1) ? x.at(-1) + Math.max(Math.abs(at), 1) * 1e-14 : at);
  return { label, x, y: curve.points.map(([, y]) => y) };
}

function feedNotes(feed, isNamed) {
  const noun = feed.kind === "list" ? "item" : "revision";
  const words = [
    feed.isBehind && `Reading: ${count(feed.next)} of ${count(feed.end)}.`,
    feed.first > 0 && `It starts at ${noun} ${count(feed.first)}.`,
    feed.rollbacks > 0 && `It includes what ${counted(feed.rollbacks, "rollback")} undid.`,
    feed.hasMore && "Only its first 64 fields are read.",
  ].filter(Boolean);
  return words.length > 0 && note(isNamed && [own(feed.name), ": "], words.join(" "));
}

function lineNotes({ label, curve }, logY) {
  return [
    curve.nonFinite > 0 && h("p", { class: "note gaps" }, own(label), ` has ${counted(curve.nonFinite, "value")} of NaN or infinity, the first at ${number(curve.firstGap)}.`),
    logY && curve.points.some(([, y]) => y != null && y <= 0) && note(own(label), " has values that are not positive, which this scale leaves out."),
  ];
}

/**
 * Reads the feeds, and returns an element that follows them. `layout` returns the charts that they have now, each
 * {title, lines: [{label, curve}], xLabel, logY, height}. `drawn` is told how many there are.
 */
export async function plot(view, feeds, layout, drawn = () => {}) {
  const charts = h("div", { class: "charts" });
  const notes = h("div", {});
  const failure = h("div", {});
  let made = new Map();

  const draw = () => {
    const before = made;
    const wanted = layout();
    made = new Map();
    for (const { title, lines, ...options } of wanted) {
      const id = JSON.stringify(lines.map((line) => line.label));
      const chart = before.get(id) ?? curves(view, lines.map(series), options);
      chart.caption ??= h("figcaption", {});
      chart.figure ??= h("figure", {}, chart.caption, chart.element);
      if (before.has(id)) chart.update(lines.map(series));
      if (!chart.caption.contains(document.activeElement)) chart.caption.replaceChildren(h("span", {}, title));
      made.set(id, chart);
    }
    const figures = [...made.values()].map((chart) => chart.figure);
    if (figures.length !== charts.children.length || figures.some((figure, i) => figure !== charts.children[i])) charts.replaceChildren(...figures);
    const ofLines = wanted.map((chart) => chart.lines.map((line) => lineNotes(line, chart.logY)));
    const thinned = feeds.some((feed) => feed.isThinned) && note("Long curves keep the lowest and the highest value of each short stretch, so spikes stay.");
    notes.replaceChildren(h("div", {}, ofLines, feeds.map((feed) => feedNotes(feed, feeds.length > 1)), thinned));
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
