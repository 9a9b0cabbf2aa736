// The histograms of a graph's degrees and times.

import { histogram } from "../charts.js";
import { empty, facts, field, h, note, own, select } from "../dom.js";
import { count, counted, number } from "../format.js";
import { chosen, moment } from "./graph-model.js";

const menu = (view, label, key, type, types) => types.length > 1 && view.form(field(label, select(key, type.name, types.map((one) => one.name))));

export async function degrees(view, graph) {
  if (!graph.edgeTypes.length) return empty("This graph has no edge types.");
  const type = chosen(graph.edgeTypes, view.params.degrees, graph.edgeTypes[0]);
  const { in_degree: degree, nodes_read: read } = await graph.profile(type);
  const isPart = read < type.dst.nodes;
  const bins = degree.histogram.map(({ min, max, nodes }) => [min === max ? count(min) : `${count(min)} to ${count(max)}`, nodes]);
  return [
    menu(view, "Edge type", "degrees", type, graph.edgeTypes),
    facts([[isPart ? "Least seen" : "Least", count(degree.min)], ["Mean", number(degree.mean)], [isPart ? "Most seen" : "Most", count(degree.max)]]),
    histogram(bins.slice(bins.findIndex(([, nodes]) => nodes > 0))),
    note("Nodes, by how many edges point to them.", isPart && ` These are a sample of ${count(read)} of the ${count(type.dst.nodes)}.`),
  ];
}

export async function times(view, graph) {
  const timed = [...graph.edgeTypes, ...graph.nodeTypes].filter((one) => one.timed);
  const type = chosen(timed, view.params.times, timed[0]);
  const { times: found } = await graph.profile(type);
  const choice = menu(view, "Times of", "times", type, timed);
  if (!found) return [choice, empty("No times were found.")];
  const [noun, total] = type.src ? ["edge", type.edges] : ["node", type.nodes];
  const read = found.counts.reduce((sum, n) => sum + n);
  const tallest = Math.max(...found.counts);
  const column = (n, i) => {
    const label = `From ${moment(graph, BigInt(found.first) + BigInt(i) * BigInt(found.width))}: ${counted(n, noun)}`;
    return h("span", { role: "listitem", title: label, "aria-label": label, style: { height: n ? `max(2px, ${(100 * n) / tallest}%)` : "0" } });
  };
  return [
    choice,
    h("div", { class: "graph-times", role: "list" }, found.counts.map(column)),
    h("div", { class: "graph-axis" }, h("span", {}, moment(graph, found.first)), h("span", {}, moment(graph, found.last))),
    note(`The ${noun}s of `, own(type.name), `, by time. The tallest bar has ${count(tallest)}.`, read < total && ` These are a sample of ${count(read)} of the ${count(total)}.`),
  ];
}
