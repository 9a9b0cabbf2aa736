// Numbers over time: the view that compares the curves of any dicts and lists, and the panel with those of one.

import { badge, empty, field, h, note, own, select } from "../dom.js";
import { count, number } from "../format.js";
import { INDEX, axisForm, isZoomed } from "./curves_axis.js";
import { Feed } from "./curves_feed.js";
import { whyEmpty } from "./curves_notes.js";
import { plot } from "./curves_plot.js";
import { muted } from "./history_commits.js";

const DEFAULT_SPAN = 100_000;
const SPANS = [1000, 10_000, DEFAULT_SPAN, 1_000_000];
// The fields that can be chosen are those of an object's newest positions.
const SEARCHED = 5000;
const SOURCES_PAGE = 10;
const SMALL_CHARTS = 6;
// Fields that are named like these get their small charts first. Those like the first may have as many charts again.
const MAIN_FIELDS = [/loss|reward|return|(^|[^a-z])rew([^a-z]|$)/i, /acc|score|f1|auc|error|perplexity|ppl/i, /(?:)/];
const rankOf = (field) => MAIN_FIELDS.findIndex((pattern) => pattern.test(field));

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
    const { x, from, to } = view.params;
    const link = (field) => h("a", { href: view.to("curves", { curve: curveId(name, field), x: x ?? (feed.refusal && INDEX), from, to }) }, own(field || name));
    const drawable = () =>
      [...feed.curves].filter(([field, curve]) => field !== feed.x && curve.count > (isZoomed(view) ? 0 : 1)).sort(([a], [b]) => rankOf(a) - rankOf(b));
    const chart = ([field, curve]) => {
      const [, newest] = curve.points.at(-1);
      const title = [link(field), " ", muted(isZoomed(view) ? "last in this range " : "last ", newest == null ? "not finite" : number(newest))];
      return { title, lines: [{ label: field || name, curve, feed }], xLabel: feed.unit, height: 230 };
    };
    const layout = () => drawable().filter(([field], i) => i < SMALL_CHARTS * (rankOf(field) === 0 ? 2 : 1)).map(chart);
    const rest = h("div", {});
    const drawn = (charts) => {
      const others = drawable().slice(charts).map(([field]) => [" ", link(field)]);
      panel.hidden = charts === 0 && !x && !isZoomed(view);
      const words = charts === 0 ? note(own(name), whyEmpty(feed, [...feed.curves.values()])) : others.length > 0 && note("More curves:", others);
      if (!rest.contains(document.activeElement)) rest.replaceChildren(words || "");
    };
    return plot(view, [feed], layout, drawn).then((parts) => h("div", { class: "small" }, parts, rest));
  };
  const panel = view.panel("Curves", load);
  panel.firstChild.after(axisForm(view, [], kind === "list"));
  return panel;
}

async function comparison(view) {
  const chosen = chosenCurves(view);
  if (!chosen.length) return empty("Choose one or more curves below.");
  const last = view.integer("last", DEFAULT_SPAN);
  const feeds = new Map();
  for (const [name, curves] of Map.groupBy(chosen, (curve) => curve.name)) {
    const { kind } = await view.read("stat", { name });
    if (kind !== "dict" && kind !== "list") throw new Error(`${name} is a ${kind}. Only dicts and lists have curves.`);
    feeds.set(name, new Feed(view, { kind, name, last, fields: curves.map((curve) => curve.field) }));
  }
  const all = () => chosen.map((c) => ({ ...c, label: labelOf(c.name, c.field), feed: feeds.get(c.name), curve: feeds.get(c.name).curves.get(c.field) }));
  const missing = h("div", {});
  const drawn = () => {
    const drop = (c) => h("a", { href: view.changed({ curve: chosen.map((other) => other.id).filter((id) => id !== c.id) }) }, "Remove");
    const explain = (c) => note(own(c.label), whyEmpty(c.feed, c.curve ? [c.curve] : []), " ", drop(c));
    missing.replaceChildren(...all().filter((c) => !c.curve?.count).map(explain));
  };
  const layout = () => {
    const lines = all().filter((c) => c.curve?.count);
    const units = [...new Set(lines.map((line) => line.feed.unit))];
    if (units.length > 1) for (const line of lines) line.label += ` (by ${line.feed.unit})`;
    return lines.length ? [{ lines, xLabel: units.join(" or "), logY: Boolean(view.params.log), height: 400 }] : [];
  };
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
  ];
  return h("div", { class: "curves" },
    h("h1", {}, "Curves"), axisForm(view, controls, true), view.panel(null, () => comparison(view)), view.panel("Dicts and lists", () => sources(view)));
}
