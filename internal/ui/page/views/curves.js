// Numbers over time: the view that compares the curves of any dicts and lists, and the panel with those of one.

import { badge, empty, field, h, input, note, own, select } from "../dom.js";
import { count, number } from "../format.js";
import { Feed } from "./curves_feed.js";
import { plot } from "./curves_plot.js";
import { muted } from "./history_commits.js";

const DEFAULT_SPAN = 100_000;
const SPANS = [1000, 10_000, DEFAULT_SPAN, 1_000_000];
// The fields that can be chosen are those of an object's newest positions.
const SEARCHED = 5000;
const SOURCES_PAGE = 10;
const SMALL_CHARTS = 6;

// A curve is in the address as [object, field].
const curveId = (name, field) => JSON.stringify([name, field]);
const labelOf = (name, field) => (field ? `${name}: ${field}` : name);

function chosenCurves(view) {
  return [...new Set(view.query.getAll("curve"))].map((id) => {
    const pair = id.startsWith("[") ? JSON.parse(id) : [id];
    return { id, name: String(pair[0]), field: String(pair[1] ?? "") };
  });
}

/** Makes the panel with a small chart for each field of the view's object, or of one key. It is hidden while there is none. */
export function objectCurves(view, key) {
  const { kind, name } = view;
  const load = () => {
    // The path of a key is spelled as the route spells it.
    const path = key == null || (key && !/[.[]/.test(key)) ? key : `[${JSON.stringify(key)}]`;
    const feed = new Feed(view, { kind, name, last: DEFAULT_SPAN, fields: key == null ? undefined : [path] });
    const drawable = () => [...feed.curves].filter(([, curve]) => curve.count > 1);
    const chart = ([field, curve]) => {
      const [, newest] = curve.points.at(-1);
      const link = h("a", { href: view.to("curves", { curve: curveId(name, field) }) }, own(field || name));
      const title = [link, " ", muted("last ", newest == null ? "not finite" : number(newest))];
      return { title, lines: [{ label: field || name, curve }], xLabel: kind === "list" ? "index" : "revision", height: 230 };
    };
    const rest = h("div", {});
    const drawn = (charts) => {
      const link = ([field]) => [" ", h("a", { href: view.to("curves", { curve: curveId(name, field) }) }, own(field))];
      const others = drawable().slice(SMALL_CHARTS);
      panel.hidden = charts === 0;
      if (!rest.contains(document.activeElement)) rest.replaceChildren(others.length ? note("More curves:", others.map(link)) : "");
    };
    return plot(view, [feed], () => drawable().slice(0, SMALL_CHARTS).map(chart), drawn).then((parts) => h("div", { class: "small" }, parts, rest));
  };
  const panel = view.panel("Curves", load);
  return panel;
}

async function comparison(view) {
  const chosen = chosenCurves(view);
  if (!chosen.length) return empty("Choose one or more curves below.");
  const { x, log } = view.params;
  const last = view.integer("last", DEFAULT_SPAN);
  const feeds = new Map();
  for (const [name, curves] of Map.groupBy(chosen, (curve) => curve.name)) {
    const { kind } = await view.read("stat", { name });
    if (kind !== "dict" && kind !== "list") throw new Error(`${name} is a ${kind}. Only dicts and lists have curves.`);
    feeds.set(name, new Feed(view, { kind, name, x, last, fields: curves.map((curve) => curve.field) }));
  }
  const xLabel = [...new Set([...feeds.values()].map((feed) => (feed.kind === "dict" ? "revision" : x || "index")))].join(" or ");
  const find = ({ name, field }) => feeds.get(name).curves.get(field);
  const lines = () => chosen.filter(find).map((c) => ({ label: labelOf(c.name, c.field), curve: find(c) }));
  const missing = h("div", {});
  const drawn = () => {
    const drop = (c) => h("a", { href: view.changed({ curve: chosen.filter((other) => other !== c).map((other) => other.id) }) }, "Remove");
    missing.replaceChildren(...chosen.filter((c) => !find(c)).map((c) => note(own(labelOf(c.name, c.field)), " has no numbers to draw here. ", drop(c))));
  };
  const layout = () => (lines().length ? [{ lines: lines(), xLabel, logY: Boolean(log), height: 400 }] : []);
  return [await plot(view, [...feeds.values()], layout, drawn), missing];
}

async function sources(view) {
  const objects = (await view.read("ls")).objects.filter((o) => ["dict", "list"].includes(o.kind) && o.summary !== "expired");
  if (!objects.length) return empty("This version has no dicts or lists.");
  const chosen = chosenCurves(view);
  const toggle = (name, field) => {
    const others = chosen.filter((c) => c.name !== name || c.field !== field).map((c) => c.id);
    const isChosen = others.length < chosen.length;
    const onchange = () => (location.hash = view.changed({ curve: isChosen ? others : [...others, curveId(name, field)] }));
    const box = h("input", { type: "checkbox", checked: isChosen, onchange, "aria-label": labelOf(name, field), "data-focus": curveId(name, field) });
    return h("label", {}, box, field ? own(field) : "its items");
  };
  const row = async ({ name, kind }) => {
    const { curves } = await view.read(`${kind}/curves`, { name, first: -SEARCHED });
    const fields = new Set([...curves.map((curve) => curve.field), ...chosen.filter((c) => c.name === name).map((c) => c.field)]);
    const title = h("div", {}, h("a", { href: view.to(kind, { name }) }, own(name)), " ", badge(kind));
    return [title, h("div", {}, fields.size ? [...fields].map((field) => toggle(name, field)) : muted("no numbers"))];
  };
  const page = objects.slice(view.integer("first"), view.integer("first") + SOURCES_PAGE);
  return [
    h("div", { class: "sources" }, await Promise.all(page.map(row))), view.pager("first", SOURCES_PAGE, objects.length),
    note(`These are the fields of each one's last ${count(SEARCHED)} items or revisions.`),
  ];
}

export default function curves(view) {
  const last = view.integer("last", DEFAULT_SPAN);
  const spans = [...new Set([...SPANS, last, 0])].map((span) => [span, span ? `The last ${count(span)}` : "All"]);
  const controls = [
    field("Items or revisions", select("last", last, spans)), field("Scale", select("log", view.params.log ?? "", [["", "Linear"], ["1", "Logarithmic"]])),
    field("A list's x", input("x", view.params.x, { placeholder: "index, or a field", size: 14 })),
  ];
  return h("div", { class: "curves" },
    h("h1", {}, "Curves"), view.form(controls, "Draw"), view.panel(null, () => comparison(view)), view.panel("Dicts and lists", () => sources(view)));
}
