// Shows a document with its spans, and a prediction beside them. Offsets count code points, where a JavaScript string counts
// UTF-16 units, so a text is taken apart into code points before any offset is used.

import { colour } from "../charts.js";
import { badge, h, own } from "../dom.js";
import { count } from "../format.js";

export const VERDICTS = { right: "✓ right", missed: "✗ missed", spurious: "✗ spurious", uncounted: "not scored" };

/** Keeps a text's lines and tabs, and spells out its other control characters. */
export const prose = (text) => text.replace(/[^\n\r\t]+/g, (line) => own(line).textContent);

/** Returns a function that gives each class its colour. Those that the dataset lacks have a neutral one. */
export function palette(stats) {
  const places = new Map(Object.keys(stats.classes ?? {}).sort().map((name, i) => [name, i]));
  return (name) => (places.has(name) ? colour(places.get(name)) : "var(--muted)");
}

/** Returns a document's gold and predicted spans. If it has a prediction that holds, each has a `verdict`. */
export function judged({ spans, predicted: p }) {
  if (!p || p.stale) return { gold: spans };
  const key = (s) => `${s.start} ${s.end} ${s.class}`;
  const [exact, right, missed, spurious] = [spans, p.right ?? [], p.missed, p.spurious].map((list) => new Set(list.map(key)));
  const ofGold = (s) => (right.has(key(s)) ? "right" : missed.has(key(s)) ? "missed" : "uncounted");
  const ofPredicted = (s) => {
    if (spurious.has(key(s))) return "spurious";
    if (exact.has(key(s))) return right.has(key(s)) ? "right" : "uncounted";
    // A gold span that was widened or cut is also found by the place of its tokens.
    return p.right?.some((g) => g.class === s.class && g.start < s.end && s.start < g.end) ? "right" : "uncounted";
  };
  return { gold: spans.map((s) => ({ ...s, verdict: ofGold(s) })), predicted: p.spans.map((s) => ({ ...s, verdict: ofPredicted(s) })) };
}

// Returns the places of a search in an excerpt.
function matches({ text, excerpt }, search) {
  if (!search) return [];
  let [unit, point] = [0, excerpt.start];
  const pointAt = (to) => ((point += [...text.slice(unit, to)].length), (unit = to), point);
  const pattern = new RegExp(search.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
  return [...text.matchAll(pattern)].map((m) => ({ start: pointAt(m.index), end: pointAt(m.index + m[0].length) }));
}

// The text is cut wherever a span or a match starts or ends. A piece has the colour of the shortest span over it, and a span's
// class follows its end. Where spans overlap, brackets show where each starts.
function marked(doc, spans, colourOf, search) {
  const points = [...doc.text];
  const [from, to] = [doc.excerpt.start, doc.excerpt.start + points.length];
  const found = matches(doc, search);
  const edges = [...new Set([from, to, ...[...spans, ...found].flatMap((s) => [s.start, s.end])])].filter((at) => at >= from && at <= to).sort((a, b) => a - b);
  const shortestFirst = spans.toSorted((a, b) => a.end - a.start - (b.end - b.start));
  const overlaps = new Set(spans.filter((s) => spans.some((other) => other !== s && other.start < s.end && s.start < other.end)));
  const look = (s, kind) => ({ class: `${kind} ${s.verdict ?? ""}`, style: { "--class": colourOf(s.class) } });
  const opening = (s) => overlaps.has(s) && h("small", look(s, "class"), "[");
  const closing = (s) => h("small", look(s, "class"), overlaps.has(s) && "] ", own(s.class), s.verdict && ` ${s.verdict === "right" ? "✓" : VERDICTS[s.verdict]}`);
  const piece = (end, i) => {
    const start = edges[i];
    const covers = (s) => s.start <= start && end <= s.end;
    const text = prose(points.slice(start - from, end - from).join(""));
    const content = found.some(covers) ? h("b", { class: "found" }, text) : text;
    const over = shortestFirst.filter(covers);
    if (!over.length) return content;
    return [over.filter((s) => s.start === start).reverse().map(opening), h("mark", look(over[0], "span"), content), over.filter((s) => Math.min(s.end, to) === end).map(closing)];
  };
  return h("p", { class: "prose", dir: "auto" }, from > 0 && "… ", edges.slice(1).map(piece), to < doc.excerpt.total && " …");
}

/** Shows an excerpt under a title. `isCompared` says that predictions were asked for. */
export function article(doc, title, { colourOf, search, isCompared }) {
  const { gold, predicted } = judged(doc);
  const { start, total } = doc.excerpt;
  const length = [...doc.text].length;
  const p = doc.predicted;
  const wrong = predicted && [p.missed.length > 0 && `${count(p.missed.length)} missed`, p.spurious.length > 0 && `${count(p.spurious.length)} spurious`].filter(Boolean);
  const verdict = predicted ? `${wrong.length ? `✗ ${wrong.join(", ")}` : "✓ agrees"}${length < total ? " in this part" : ""}` : p ? "the text has changed since the prediction" : "no prediction";
  const side = (name, spans) => h("div", {}, h("h4", {}, name), marked(doc, spans, colourOf, search));
  return h("article", { class: "document" },
    h("header", {}, title, doc.id !== String(doc.document) && h("span", {}, "id ", own(doc.id)), isCompared && badge(verdict),
      length < total && h("span", {}, `characters ${count(start + 1)} to ${count(start + length)} of ${count(total)}`)),
    predicted ? h("div", { class: "sides" }, side("Gold", gold), side("Predicted", predicted)) : marked(doc, gold, colourOf, search));
}
