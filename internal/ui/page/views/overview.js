// The objects of a version, and what takes the space.

import { colour, legend } from "../charts.js";
import { badge, empty, facts, field, h, input, meter, numeric, own, select, table } from "../dom.js";
import { bytes, count, percent } from "../format.js";

const PAGE = 50;
const sum = (objects) => objects.reduce((total, o) => total + o.bytes, 0);

function space(storage) {
  const kinds = [...Map.groupBy(storage.objects, (o) => o.kind)].map(([kind, objects]) => [kind, sum(objects)]).sort((a, b) => b[1] - a[1]);
  const rest = Math.max(storage.file_bytes - storage.free_bytes - sum(storage.objects), 0);
  const parts = [...kinds, ["other versions and bookkeeping", rest]];
  const labels = parts.map(([label, size]) => `${label} ${bytes(size)}`);
  const part = ([, size], i) => h("span", { title: labels[i], style: { width: `${(100 * size) / storage.file_bytes}%`, background: colour(i) } });
  return [
    facts([["Version", count(storage.version)], ["Objects", count(storage.objects.length)], ["File", bytes(storage.file_bytes)], ["Free in it", bytes(storage.free_bytes)]]),
    h("div", { class: "shares", "aria-hidden": "true" }, parts.map(part)),
    legend(labels),
  ];
}

async function objects(view, storage) {
  const sizes = new Map(storage.objects.map((o) => [o.name, o.bytes]));
  const { find = "", order } = view.params;
  const all = (await view.read("ls", { at: storage.version })).objects;
  const found = all.filter((o) => o.name.toLowerCase().includes(find.toLowerCase()));
  if (order) found.sort((a, b) => (order === "size" ? sizes.get(b.name) - sizes.get(a.name) : b.changed - a.changed));
  if (!found.length) return empty(all.length ? "No object has that in its name." : "This version has no objects.");
  const share = (o) => sizes.get(o.name) / storage.file_bytes;
  const row = (o) => [
    h("a", { href: view.to(o.kind, { name: o.name }) }, own(o.name)), badge(o.kind), own(o.summary), count(o.changed),
    bytes(sizes.get(o.name)), meter(share(o), `${percent(share(o))} of the file`),
  ];
  const first = view.integer("first");
  const columns = ["Name", "Kind", "Content", numeric("Changed at"), numeric("Size"), "Share of the file"];
  return [h("div", { class: "objects" }, table(columns, found.slice(first, first + PAGE).map(row))), view.pager("first", PAGE, found.length)];
}

export default function overview(view) {
  const measure = () => view.read("inspect", { brief: true });
  let storage = measure();
  view.follow(() => (storage = measure()));
  const orders = [["", "name"], ["size", "size"], ["changed", "last change"]];
  const controls = [field("Name has", input("find", view.params.find, { type: "search" })), field("Order by", select("order", view.params.order, orders))];
  // A measure that has failed is taken again, for the button that retries.
  const measured = () => storage.catch(() => (storage = measure()));
  return [
    h("h1", {}, "Overview"),
    view.panel("Space", async () => space(await measured()), { live: true }),
    h("section", {}, h("h2", {}, "Objects"), view.form(controls, "Find", { first: "" }), view.panel(null, async () => objects(view, await measured()), { live: true })),
  ];
}
