// A tensor as a paged table with its statistics, or the tensors of a group.

import { empty, facts, field, h, input, note, numeric, own, table } from "../dom.js";
import { bytes, count, number, shape } from "../format.js";
import { collisions, statistics } from "./tensor-profile.js";

const ROWS = 20, COLUMNS = 10, MEMBERS = 50;

function group(view, about) {
  const { find = "" } = view.params;
  const found = about.tensors.filter(({ name }) => name.includes(find));
  const first = view.integer("first");
  const row = (one) => [h("a", { href: view.to(view.kind, { name: view.name, key: one.name }) }, own(one.name)), one.dtype, shape(one.shape), bytes(one.bytes)];
  const members = () => [
    (about.tensors.length > MEMBERS || Boolean(find)) && view.form(field("Name has", input("find", find)), "Find", { first: "" }),
    found.length ? table(["Name", "Type", "Shape", numeric("Size")], found.slice(first, first + MEMBERS).map(row)) : empty("There are no such tensors."),
    view.pager("first", MEMBERS, found.length),
  ];
  const metadata = Object.entries(about.metadata ?? {}).map((pair) => pair.map(own));
  return [
    facts([["Tensors", count(about.tensors.length)], ["Size", bytes(about.bytes)], ["Publication", about.number], ["Version", count(about.version)]]),
    view.panel("Tensors", members), metadata.length > 0 && view.panel("Metadata", () => table(["Key", "Value"], metadata)),
  ];
}

// The table has the first dimension down and the last across. Each dimension between them is held at one index.
function planeOf(view, sizes) {
  const between = sizes.slice(1, -1);
  const indexes = between.map((_, d) => view.integer(`index${d + 1}`));
  const width = sizes.length > 1 ? sizes.at(-1) : 1;
  const column = view.integer("column");
  const beyond = indexes.findIndex((index, d) => index >= between[d]);
  const fault = beyond >= 0 ? `Dimension ${beyond + 1} has no index ${indexes[beyond]}.` : column >= width && `There is no column ${column}.`;
  const offset = indexes.reduce((sum, index, d) => sum * between[d] + index, 0) * width + column;
  const titles = Array.from({ length: Math.min(COLUMNS, width - column) }, (_, i) => (sizes.length > 1 ? [...indexes, column + i].join(", ") : "Value"));
  return { between, indexes, width, column, fault, offset, titles };
}

function cell(value) {
  return h("span", { class: typeof value === "string" && "tensor-odd", title: String(value) }, number(value));
}

async function page(view, tensor, plane) {
  if (plane.fault) return empty(plane.fault);
  const row = view.integer("row");
  const slice = [{ start: row, end: row + ROWS }, ...plane.indexes.map((start) => ({ start, end: start + 1 }))];
  if (tensor.shape.length > 1) slice.push({ start: plane.column, end: plane.column + COLUMNS });
  const { values, keys, first_row: first = 0 } = await tensor.read("tensor/show", { slice, from_key: view.params.find });
  if (!values.length) return [empty(`There is no row ${count(row)}.`), view.pager("row", ROWS, tensor.shape[0])];
  // From the row of a key, the pages go on by number.
  view.query.delete("find");
  view.params.row = String(first);
  view.query.set("row", first || "");
  const line = (some, i) => [String(first + i), ...(keys ? [own(keys[i])] : []), ...[some].flat(Infinity).map(cell)];
  const pager = (label, key, size, total) => total > size && h("div", {}, note(label), view.pager(key, size, total));
  return [
    h("div", { class: "tensor-values" }, table([numeric("Row"), ...(keys ? ["Key"] : []), ...plane.titles.map(numeric)], values.map(line))),
    h("div", { class: "tensor-pagers" }, pager("Rows", "row", ROWS, tensor.shape[0]), pager("Columns", "column", COLUMNS, plane.width)),
  ];
}

function values(view, tensor, plane) {
  const index = (label, key, size) => field(label, input(key, view.params[key], { type: "number", min: 0, max: size - 1, placeholder: 0 }));
  const form = view.form([
    index("From row", "row", tensor.shape[0]), tensor.keyed && field("Or from key", input("find", view.params.find)),
    plane.between.map((size, d) => index(`Dimension ${d + 1}`, `index${d + 1}`, size)), plane.width > COLUMNS && index("From column", "column", plane.width),
  ], "Show");
  return [form, view.panel(null, () => page(view, tensor, plane))];
}

export default async function tensorView(view) {
  const { key } = view.params;
  const about = await view.read("tensor/show", { name: view.name, key });
  if (about.tensors) return group(view, about);
  const tensor = { ...about, read: (route, args) => view.read(route, { name: view.name, key, at: String(about.version), ...args }) };
  const heading = [
    key && h("p", {}, h("a", { href: view.to(view.kind, { name: view.name }) }, "All tensors"), " / ", h("strong", {}, own(key))),
    facts([
      ["Type", about.dtype], ["Shape", shape(about.shape)], ["Size", bytes(about.bytes)], ["Rows by", about.keyed ? "key" : about.by],
      ["IDs numbered by", about.numbering], ["Version", count(about.version)],
    ]),
  ];
  if (!about.bytes) return [heading, empty("This tensor has no values.")];
  if (!about.shape.length) return [heading, view.panel("Value", () => String(about.values))];
  const plane = planeOf(view, about.shape);
  return [
    heading, view.panel("Values", () => values(view, tensor, plane)),
    about.numbering && view.panel("Collisions", () => collisions(view, tensor)), view.panel("Statistics", () => statistics(view, tensor, plane)),
  ];
}
