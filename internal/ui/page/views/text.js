// Labelled text: its counts, the scores of stored predictions, and its documents. With a document or an id it shows that one.

import { histogram } from "../charts.js";
import { empty, facts, field, h, input, note, numeric, own, select, table } from "../dom.js";
import { count, counted } from "../format.js";
import oneDocument from "./text-document.js";
import { article, palette } from "./text-spans.js";

const PAGE = 10;
const CLASSES = 12;
const SCORED_BYTES = 3 << 20;
const FIRST_PAGE = { first: "", back: "" };

function summary(view, stats, colourOf) {
  const classes = Object.entries(stats.classes ?? {}).sort((a, b) => b[1] - a[1]);
  const link = (name) =>
    h("a", { href: view.changed({ ...FIRST_PAGE, class: name }) }, h("span", { class: "swatch", style: { background: colourOf(name) } }), own(name));
  const changed = ["widened", "cut", "dropped", "split", "ignored"].filter((key) => stats[key]).map((key) => `${count(stats[key])} ${key}`);
  return [
    facts([...["Documents", "Windows", "Tokens", "Spans"].map((key) => [key, count(stats[key.toLowerCase()])]), ["Tokens a window", `up to ${count(stats.max_length)}`]]),
    histogram(classes.slice(0, CLASSES).map(([name, n]) => [link(name), n])),
    classes.length > CLASSES && note(`These are the most common of ${count(classes.length)} classes.`),
    changed.length > 0 && note(`Spans that the labels do not keep exactly: ${changed.join(", ")}.`),
  ];
}

async function scores(view) {
  const s = await view.read("text/score", { name: view.name, predictions: view.params.predictions, max_bytes: SCORED_BYTES });
  const row = (title, score) => [title, ...[score.precision, score.recall, score.f1].map((x) => x.toFixed(3)), count(score.gold)];
  const classes = Object.entries(s.classes).sort((a, b) => b[1].gold - a[1].gold);
  const link = (name) => h("a", { href: view.changed({ ...FIRST_PAGE, class: name, disagreeing: 1 }) }, own(name));
  const rows = [row(h("strong", {}, s.unread ? "Overall, of a part" : "Overall"), s), ...classes.slice(0, CLASSES).map(([name, score]) => row(link(name), score))];
  return [
    table(["Class", ...["Precision", "Recall", "F1", "Gold"].map(numeric)], rows),
    note(
      `Disagreements in ${count(s.disagreeing)} of ${counted(s.documents, "document")}.`,
      s.unread && ` Only the first predictions were scored, and ${count(s.unread)} were not. The command ladle text score takes them all.`,
      s.stale > 0 && ` Left out ${counted(s.stale, "document")} whose text has changed.`,
      classes.length > CLASSES && ` These are the most common of ${count(classes.length)} classes.`,
    ),
  ];
}

function filters(view, stats, chooser) {
  const { params } = view;
  const classes = [...new Set([...Object.keys(stats.classes ?? {}), params.class].filter(Boolean))].sort();
  return view.form([
    field("Search", input("search", params.search, { type: "search" })),
    field("Class", select("class", params.class ?? "", [["", "any"], ...classes])), chooser,
    params.predictions && field("Show", select("disagreeing", params.disagreeing ? "1" : "", [["", "all"], ["1", "disagreements"]])),
  ], "Find", FIRST_PAGE);
}

async function documents(view, colourOf) {
  const { search, class: className, predictions } = view.params;
  const disagreeing = Boolean(predictions && view.params.disagreeing);
  const isFiltered = Boolean(search || className || disagreeing);
  const [first, backward] = [view.integer("first"), isFiltered && Boolean(view.params.back)];
  const reply = await view.read("text/search", { name: view.name, first, backward, limit: PAGE, contains: search, class: className, predictions, disagreeing });
  if (!reply.total) return empty("There are no documents.");
  const title = (doc) => h("a", { href: view.changed({ document: doc.document, start: doc.excerpt.start || "" }) }, `Document ${doc.document}`);
  const shown = (backward ? reply.documents.toReversed() : reply.documents).map((doc) => article(doc, title(doc), { colourOf, search, isCompared: Boolean(predictions) }));
  if (!isFiltered) return [shown.length ? shown : empty("There are no documents here."), view.pager("first", PAGE, reply.total)];

  // The search has covered the documents from low up to high. It may have stopped before the page was full.
  const [low, high] = backward ? [(reply.next ?? -1) + 1, Math.min(first + 1, reply.total)] : [Math.min(first, reply.total), reply.next ?? reply.total];
  const isPaused = reply.next != null && shown.length < PAGE;
  const link = (key, label, enabled, params) => h("a", { class: "button", href: enabled && view.changed(params), "data-focus": key }, label);
  const range = high - low === reply.total ? `all ${counted(reply.total, "document")}` : `documents ${count(low)} to ${count(Math.max(low, high - 1))} of ${count(reply.total)}`;
  return [
    shown.length ? shown : empty(high - low === reply.total ? "No document matches." : "Nothing matches among the documents that were searched."),
    h("nav", { class: "pager", "aria-label": "Pages" },
      link("first", "First", low > 0, FIRST_PAGE), link("previous", isPaused && backward ? "Search back" : "Previous", low > 0, { first: low - 1, back: 1 }),
      h("span", {}, `${count(shown.length)} found in ${range}`),
      link("next", isPaused && !backward ? "Search on" : "Next", high < reply.total, { first: high, back: "" })),
  ];
}

export default async function text(view) {
  const prefix = `${view.name}/predictions/`;
  const [stats, { objects }] = await Promise.all([view.read("text/stats", { name: view.name }), view.read("ls", { prefix })]);
  const colourOf = palette(stats);
  const { predictions } = view.params;
  const names = new Set([...objects.filter((o) => o.kind === "dict").map((o) => o.name.slice(prefix.length)), predictions].filter(Boolean));
  const chooser = names.size > 0 && field("Predictions", select("predictions", predictions ?? "", [["", "none"], ...names]));
  if (view.params.document || view.params.id) return oneDocument(view, colourOf, chooser);
  // A document opens at the top of the page, wherever its link was.
  view.signal.addEventListener("abort", () => /[?&](document|id)=/.test(location.hash) && scrollTo(0, 0));
  return [
    h("div", { class: "columns" }, view.panel("Contents", () => summary(view, stats, colourOf)), predictions && view.panel("Scores", () => scores(view))),
    h("section", {}, h("h2", {}, "Documents"), filters(view, stats, chooser), view.panel(null, () => documents(view, colourOf))),
    view.form(field("Document id", input("id", "", { required: true })), "Show the document"),
  ];
}
