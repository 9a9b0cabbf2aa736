// One document: its text a page at a time, a table of its spans, and the tokens and labels of each window.

import { empty, h, note, numeric, own, table } from "../dom.js";
import { count } from "../format.js";
import { article, judged, VERDICTS } from "./text-spans.js";

const CHARACTERS = 5000;
const TOKENS = 2048;
const MASKED = -100;

// A label has its letter before the class, as in B-PLACE.
const classOf = (label) => label.replace(/^[BILUES]-/, "");

function spanTable(doc) {
  const { gold, predicted } = judged(doc);
  const all = [...gold, ...(predicted ?? []).filter((s) => s.verdict === "spurious")].sort((a, b) => a.start - b.start);
  const row = (s) => [own(s.text), own(s.class), count(s.start), count(s.end), ...(predicted ? [VERDICTS[s.verdict]] : [])];
  return all.length > 0 && [h("h3", {}, "Spans"), table(["Text", "Class", numeric("Start"), numeric("End"), ...(predicted ? ["Prediction"] : [])], all.map(row))];
}

async function tokens(view, which, colourOf) {
  const { labels, documents: [doc] } = await view.read("text/show", { ...which, tokens: true, chunk: view.integer("window"), length: 1 });
  const chunk = view.integer("window");
  const link = (label, to) => h("a", { class: "button", href: to >= 0 && to < doc.num_windows && to !== chunk && view.changed({ window: to || "", token: "" }), "data-focus": `window${label}` }, label);
  const pager = (doc.num_windows > 1 || chunk > 0) && h("nav", { class: "pager", "aria-label": "Windows" },
    link("First", 0), link("Previous", chunk - 1), h("span", {}, `window ${count(chunk + 1)} of ${count(doc.num_windows)}`), link("Next", chunk + 1), link("Last", doc.num_windows - 1));
  if (!doc.windows) return [empty("The document has no such window."), pager];

  const [w] = doc.windows;
  const first = view.integer("token");
  const token = (spelling, k) => {
    const i = first + k;
    const label = w.labels[i] === MASKED ? null : labels[w.labels[i]];
    const look = label == null ? { class: "masked" } : label !== "O" && { class: "labelled", style: { "--class": colourOf(classOf(label)) } };
    return h("li", { ...look, title: `id ${w.input_ids[i]}, offsets ${w.offsets[i].join(" to ")}` }, own(spelling), h("small", {}, own(label ?? MASKED)));
  };
  return [
    h("ol", { class: "tokens" }, w.tokens.slice(first, first + TOKENS).map(token)), view.pager("token", TOKENS, w.tokens.length),
    note(`This is the dataset's window ${doc.first_window + chunk}, of ${count(w.tokens.length)} tokens. The loss leaves out those labelled ${MASKED}.`), pager,
  ];
}

export default function oneDocument(view, colourOf, chooser) {
  const { id, predictions, search } = view.params;
  if (!id && !/^\d+$/.test(view.params.document)) throw new Error("A document's number is a whole number.");
  const which = { name: view.name, ...(id ? { ids: [id] } : { documents: [view.integer("document")] }) };
  const text = async () => {
    const { documents: [doc] } = await view.read("text/show", { ...which, predictions, start: view.integer("start"), length: CHARACTERS });
    const shown = article(doc, h("strong", {}, `Document ${doc.document}`), { colourOf, search, isCompared: Boolean(predictions) });
    return [shown, view.pager("start", CHARACTERS, doc.excerpt.total), spanTable(doc)];
  };
  const back = h("a", { href: view.changed({ document: "", id: "", start: "", window: "", token: "" }) }, "← The documents");
  return [
    h("p", { class: "back" }, back), h("section", {}, chooser && view.form(chooser), view.panel(null, text)),
    view.panel("Windows and tokens", () => tokens(view, which, colourOf)),
  ];
}
