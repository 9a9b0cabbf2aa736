// What the file has for one node: its row of a table, and its rows of the graph's tensors.

import { stringify } from "../api.js";
import { badge, h, note, own } from "../dom.js";
import { count, number } from "../format.js";
import { swatch } from "./graph-drawing.js";
import { moment } from "./graph-model.js";
import { asSeed } from "./graph-request.js";

const MAX_TENSORS = 32, MAX_VALUES = 16, MAX_LETTERS = 400;

const pairs = (all) => h("dl", {}, all.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

const listed = (values, total) => `${values.slice(0, MAX_VALUES).join(", ")}${total > Math.min(values.length, MAX_VALUES) ? `, … (${count(total)} values)` : ""}`;

const around = (view, node, also) => view.changed({ type: node.type.name, seeds: asSeed(node.label), by: "", node: "", ...also });

function cell(value) {
  if (value == null) return h("span", { class: "note" }, "null");
  if (Array.isArray(value)) return own(`[${listed(value.map((one) => (typeof one === "string" ? stringify(one) : number(one))), value.length)}]`);
  const text = String(value);
  return own(text.length > MAX_LETTERS ? `${text.slice(0, MAX_LETTERS)}…` : text);
}

// A type's tensors are called GRAPH/TYPE/KEY, or GRAPH/KEY if it is the only type. A table's own are read as its row.
function tensorsOf(graph, objects, type, hasTables) {
  const others = [...objects.filter(({ kind }) => kind === "graph").map(({ name }) => name), ...graph.edgeTypes.map(({ name }) => `${graph.name}/${name}`)];
  const prefixes = [`${graph.name}/${type.name}/`, ...(graph.nodeTypes.length === 1 ? [`${graph.name}/`] : [])];
  others.push(...graph.nodeTypes.filter(({ name }) => name.startsWith(`${type.name}/`)).map(({ name }) => `${graph.name}/${name}`));
  const names = new Set(objects.map(({ name }) => name));
  return objects.flatMap(({ name, kind, summary }) => {
    const prefix = prefixes.find((one) => name.startsWith(one));
    if (kind !== "tensor" || summary === "expired" || !prefix || others.some((other) => name.startsWith(`${other}/`))) return [];
    const label = name.slice(prefix.length);
    const isSparse = label.endsWith("/rows") && ["indices", "values"].every((part) => names.has(name.replace(/rows$/, part)));
    return hasTables && label.startsWith("tf/") ? [] : [{ name, label, isSparse }];
  });
}

const mayBeOfNodes = (tensor, label) => !tensor.by && tensor.shape.length > 0 && !/^edge_|_(idx|index)$|\//.test(label);

// A tensor that does not say what its rows are is taken for the nodes' only where a sample would take it so, and
// where they could not as well be the edges'.
function isOfNodes(graph, type, tensor, label) {
  if (!mayBeOfNodes(tensor, label)) return tensor.by === "node";
  const mayBeEdges = graph.isFlat && graph.edgeTypes[0]?.edge_ids === type.nodes && !["x", "y"].includes(label);
  return tensor.keyed || (!type.keyed && tensor.shape[0] === type.nodes && !mayBeEdges);
}

// Explains a tensor that has a row for each node, but is not known to be theirs.
function whyNotShown(type) {
  const reason = type.keyed ? "This tensor has no keys, but the nodes do." : "This tensor's rows could be the nodes' or the edges'.";
  return note(`Not shown. ${reason} If its rows are in the order of the nodes' numbers, store it with `, h("code", {}, 'by="node"'), ".");
}

// A sparse attribute KEY has each node's start and end in KEY/rows, which are places in KEY/indices and KEY/values.
async function sparse(graph, name, [start, end]) {
  const slice = [{ start, end: Math.min(end, start + MAX_VALUES) }];
  const [indices, values] = await Promise.all(["indices", "values"].map((part) => graph.read("tensor/show", { name: name.replace(/rows$/, part), slice })));
  return listed(indices.values.map((index, i) => `${index}: ${number(values.values[i])}`), end - start) || "all zero";
}

async function feature(view, graph, node, { name, label, isSparse }) {
  const tensor = await graph.read("tensor/show", { name });
  if (!isOfNodes(graph, node.type, tensor, label)) {
    if (!mayBeOfNodes(tensor, label) || tensor.shape[0] !== node.type.nodes) return [];
    return [[h("a", { href: view.to("tensor", { name }) }, own(label)), whyNotShown(node.type)]];
  }
  // The slice is the start of the row, in row-major order.
  const sizes = tensor.shape.slice(1);
  const product = (some) => some.reduce((a, b) => a * b, 1);
  const slice = [{ start: node.number, end: node.number + 1 }, ...sizes.map((_, d) => ({ end: Math.ceil(MAX_VALUES / (product(sizes.slice(d + 1)) || 1)) }))];
  const row = await graph.read("tensor/show", { name, slice, from_key: tensor.keyed ? node.label : null }).catch((error) => {
    if (error.code !== "not_found") throw error;
  });
  if (!row?.values.length) return [[own(label), note("no row")]];
  if (isSparse) return [[own(label.replace(/\/rows$/, "")), await sparse(graph, name, row.values[0])]];
  const link = h("a", { href: view.to("tensor", { name, row: row.first_row }) }, own(label));
  return [[link, listed(row.values.flat(Infinity).map(number), product(sizes))]];
}

async function tableRow(view, graph, node) {
  const { nodes: [rows] } = await graph.read("graph/rows", { node: { [node.type.name]: [node.number] } });
  if (!rows) return null;
  const version = (words, [at]) => at > 0 && [` ${words} `, h("a", { href: around(view, node, { at }) }, `version ${count(at)}`), "."];
  return [h("h3", {}, "Row"), pairs(rows.columns.map(({ name, values }) => [own(name), cell(values[0])])), note(version("Added in", rows.added), version("Changed in", rows.updated))];
}

/** Returns a function that makes the panel of a node. */
export function nodePanels(view, graph, colourOf) {
  let listing;
  const load = async (node) => {
    listing ??= await view.read("ls", { at: String(graph.version), prefix: `${graph.name}/` });
    const hasTables = listing.objects.some(({ name, kind }) => kind === "dict" && name === `${graph.name}/tables`);
    const tensors = tensorsOf(graph, listing.objects, node.type, hasTables);
    const [row, ...found] = await Promise.all([hasTables && tableRow(view, graph, node), ...tensors.slice(0, MAX_TENSORS).map((one) => feature(view, graph, node, one))]);
    const features = found.flat();
    return [
      row, features.length > 0 && [h("h3", {}, "Features"), pairs(features)],
      tensors.length > MAX_TENSORS && note(`Only the first ${MAX_TENSORS} of ${count(tensors.length)} tensors were read.`),
      !row && !features.length && note("No features were found for this node."),
    ];
  };
  return (node) => {
    return h("div", {},
      h("h2", {}, swatch(colourOf(node)), own(node.label), " ", badge(own(node.type.name))),
      pairs([["Number", String(node.number)], ["Hop", node.hop || "seed"], ...(node.time == null ? [] : [["Time", moment(graph, node.time)]])]),
      view.panel(null, () => load(node)), h("a", { href: around(view, node) }, "Sample around this node"));
  };
}
