// A dict or a list: its values, the commits that wrote them, its curves and its records.

import { empty, facts, field, h, input, note, numeric, own, table } from "../dom.js";
import { count } from "../format.js";
import { address } from "../view.js";
import { objectCurves } from "./curves.js";
import { commitsOf, message, muted, versionLink, when } from "./history_commits.js";
import { records, shownValue } from "./state_records.js";

const PAGE = 25;
const WHOLE_WIDTH = 100_000;

// An address cannot hold an empty value, so the key is there as JSON.
const itemAddress = (view, item) => view.to(view.kind, { name: view.name, ...(item.key == null ? { index: item.index } : { key: JSON.stringify(item.key) }) });

function chosenKey({ params }) {
  try {
    const key = JSON.parse(params.key);
    return typeof key === "string" ? key : params.key;
  } catch {
    return params.key;
  }
}

function writer(item, commits) {
  if (item.version) return [versionLink(item.version), when(commits.get(item.version)), message(commits.get(item.version))];
  return ["", "", muted(item.revision === 0 ? "As created" : "Earlier than the records that were read")];
}

async function summary(view, reply) {
  const { name, kind } = view;
  const { changed } = await view.call("stat", { name, at: String(reply.version) });
  const commit = (await commitsOf(view, [changed])).get(changed);
  const base = reply.base && h("a", { href: address(kind, { name: reply.base.name, at: reply.base.version }) }, own(reply.base.name));
  const noun = reply.checkpoint && !view.params.encoded ? "Saved values" : { dict: "Keys", list: "Items" }[kind];
  return facts([
    [noun, count(reply.total)], ["Revision", !reply.checkpoint && count(reply.revision)], ["Derived from", base],
    ["Last changed in", versionLink(changed)], ["Time (UTC)", when(commit)], ["Message", commit?.message ? own(commit.message) : null],
    ["History", h("a", { href: view.to("history", { object: name }) }, "Its commits")],
  ]);
}

async function values(view) {
  const encoded = Boolean(view.params.encoded);
  const reply = await view.read(`${view.kind}/items`, { name: view.name, first: view.integer("first"), limit: PAGE, encoded });
  const [head, commits] = await Promise.all([summary(view, reply), commitsOf(view, reply.items.map((item) => item.version))]);
  const pager = view.pager("first", PAGE, reply.total);
  const toggle = (words) => h("a", { href: view.changed({ encoded: encoded ? "" : 1, first: "" }) }, words);
  if (reply.checkpoint && !encoded) {
    const rows = reply.items.map((item) => [h("code", {}, own(item.key)), shownValue(item)]);
    return [head, note("This is a checkpoint. ", toggle("Show how it is stored")), table(["Path", "Value"], rows), pager];
  }
  if (!reply.total) return [head, empty(`This ${view.kind} is empty.`)];
  const label = (item) => (item.key == null ? count(item.index) : own(item.key || '""'));
  const row = (item) => [h("a", { href: itemAddress(view, item) }, label(item)), shownValue(item), ...writer(item, commits)];
  const isDict = view.kind === "dict";
  const find = isDict ? field("Key", input("key", "")) : field("From index", input("first", view.params.first, { size: 9, pattern: "\\d*" }));
  return [
    head, reply.checkpoint && note(toggle("Show the saved values")), reply.total > PAGE && view.form(find, "Go"),
    table([isDict ? "Key" : numeric("Index"), "Value", numeric("Written in"), "Time (UTC)", "Message"], reply.items.map(row)), pager,
  ];
}

async function oneValue(view, key) {
  const index = view.integer("index");
  const { items: [item] } = await view.read(`${view.kind}/items`, { name: view.name, key, first: index, limit: 1, width: WHOLE_WIDTH });
  if (!item) return empty(`There is no item ${count(index)}.`);
  const [version, time, words] = writer(item, await commitsOf(view, [item.version]));
  return [
    h("pre", { class: "whole" }, own(item.text)), item.cut && note(`These are its first ${count(WHOLE_WIDTH)} characters.`),
    h("p", {}, version && ["Written in version ", version, " ", muted(time), " "], words),
  ];
}

export default function state(view) {
  const key = view.kind === "dict" ? chosenKey(view) : undefined;
  const isOne = key != null || (view.kind === "list" && view.params.index != null);
  const live = { live: true };
  if (!isOne) return h("div", { class: "values" }, objectCurves(view), view.panel("Values", () => values(view), live), records(view));
  const title = key == null ? `Item ${count(view.integer("index"))}` : ["Key ", own(key)];
  return h("div", { class: "values" },
    h("p", {}, h("a", { href: view.to(view.kind, { name: view.name }) }, "All its values")), view.panel(title, () => oneValue(view, key), live),
    key != null && [objectCurves(view, key), records(view, key)]);
}
