// A graph: a drawn sample, its types, and the histograms of its degrees and times.

import { empty, facts, h } from "../dom.js";
import { count } from "../format.js";
import { degrees, times } from "./graph-histograms.js";
import { openGraph } from "./graph-model.js";
import { sample } from "./graph-sample.js";
import { types } from "./graph-types.js";

export default async function graphView(view) {
  const graph = await openGraph(view);
  const sizes = facts([
    ["Nodes", count(graph.nodes)], ["Edges", count(graph.edges)], ["Node types", count(graph.nodeTypes.length)], ["Edge types", count(graph.edgeTypes.length)],
    ["Times", graph.time && `${graph.time.first} to ${graph.time.last}`], ["Version", count(graph.version)],
  ]);
  if (!graph.nodes) return [sizes, empty("This graph has no nodes.")];
  const histograms = h("div", {}, view.panel("In-degrees", () => degrees(view, graph)), graph.time && view.panel("Times", () => times(view, graph)));
  return [sizes, view.panel("Sample", () => sample(view, graph)), h("div", { class: "columns" }, view.panel("Types", () => types(view, graph)), histograms)];
}
