// The form that asks for a sample, and the sample that it gives.

import { copyable, empty, field, h, input, own, select } from "../dom.js";
import { counted } from "../format.js";
import { draw, swatch } from "./graph-drawing.js";
import { chosen } from "./graph-model.js";
import { nodePanels } from "./graph-node.js";
import { asSeed, fanoutOf, python, requestOf } from "./graph-request.js";

const MAX_EDGES = 1000;
// Without a fan-out, the sample takes the first of these that gives a clear picture.
const FANOUTS = [[10, 5, 3], [6, 3, 2], [5, 3], [3, 2], [2]], CLEAR_EDGES = 300;

async function drawSample(graph, request, fanouts) {
  const fanout = fanouts[0], isLast = fanouts.length === 1;
  try {
    const reply = await graph.read("graph/sample", { ...request, fanout, max_edges: isLast ? MAX_EDGES : CLEAR_EDGES, node_times: true, no_edge_times: true });
    return { reply, fanout };
  } catch (error) {
    if (!/more than \d+ edges/.test(error.message)) throw error;
    if (isLast) throw new Error(`This sample is too large to draw, with more than ${counted(MAX_EDGES, "edge")}. Give fewer seeds or a smaller fan-out.`);
    return drawSample(graph, request, fanouts.slice(1));
  }
}

// Lists the nodes hop by hop, and joins the edges to them.
function unpack(graph, reply) {
  const of = (key, { name }) => (graph.isFlat ? reply[key] : Object.hasOwn(reply[key] ?? {}, name) ? reply[key][name] : undefined);
  const byType = graph.nodeTypes.map((type) => {
    const hops = of("num_sampled_nodes", type).flatMap((n, hop) => Array(n).fill(hop));
    return of("node", type).map((number, place) => {
      const key = of("key", type)?.[place];
      return { type, number, key, place, label: key ?? String(number), hop: hops[place], time: of("node_time", type)?.[place] };
    });
  });
  const edgesOf = (type) => of("row", type).map((row, i) => ({ source: byType[type.src.place][row], target: byType[type.dst.place][of("col", type)[i]] }));
  return { nodes: byType.flat().sort((a, b) => a.hop - b.hop), edges: graph.edgeTypes.flatMap(edgesOf) };
}

function controls(view, graph, type, colouring) {
  const { params } = view;
  const seeds = input("seeds", params.seeds, { size: 14 });
  const types = select("type", type.name, graph.nodeTypes.map(({ name }) => name));
  // The seeds of one type mean nothing in another.
  types.addEventListener("input", () => (seeds.value = ""));
  const untils = [["", "up to the time"], (type.timed || params.until === "own") && ["own", "up to the seed's"], ["any", "of any time"]].filter(Boolean);
  return view.form([
    graph.nodeTypes.length > 1 && field("Node type", types),
    field("Seeds", seeds),
    type.keyed && field("Given by", select("by", params.by ?? "", [["", "key"], "number"])),
    field("Fan-out", input("fanout", params.fanout, { size: 7 })),
    graph.time && field("Edges", select("until", params.until ?? "", untils)),
    graph.time && field("Time", input("time", params.time, { size: 14, placeholder: graph.time.last, disabled: Boolean(params.until) })),
    field("Random seed", input("seed", params.seed, { size: 6, placeholder: 0 })),
    field("Colour by", select("colour", colouring, ["type", "hop"])),
  ], "Draw", { node: "" });
}

export function sample(view, graph) {
  const { params } = view;
  const type = chosen(graph.nodeTypes, params.type, graph.nodeTypes.find((one) => graph.edgeTypes.some(({ dst, edges }) => dst === one && edges)) ?? graph.nodeTypes[0]);
  const colouring = params.colour ?? (graph.nodeTypes.length > 1 ? "type" : "hop");
  const form = controls(view, graph, type, colouring);
  const load = async () => {
    if (!type.nodes) return empty("This type has no nodes.");
    const request = await requestOf(params, graph, type);
    const [{ reply, fanout }, { path }] = await Promise.all([drawSample(graph, request, params.fanout?.trim() ? [fanoutOf(params.fanout)] : FANOUTS), view.call("head")]);
    const { nodes, edges } = unpack(graph, reply);
    form.elements.seeds.placeholder = nodes.filter(({ hop }) => hop === 0).map((node) => (params.by === "number" ? node.number : asSeed(node.label))).join(", ");
    form.elements.fanout.placeholder = fanout.join(", ");

    const colourOf = (node) => (colouring === "hop" ? node.hop : node.type.place);
    const meaning = (node) => (colouring === "hop" ? (node.hop ? `hop ${node.hop}` : "seed") : own(node.type.name));
    const legend = [...Map.groupBy(nodes, colourOf)].map(([i, some]) => h("li", {}, swatch(i), meaning(some[0])));
    const aside = h("aside", { "aria-label": "The chosen node", "aria-live": "polite" });
    const panelOf = nodePanels(view, graph, colourOf);
    const onChoice = (i) => {
      aside.replaceChildren(panelOf(nodes[i]));
      // The choice goes into the address without drawing the view again.
      if (i === view.integer("node") || view.signal.aborted) return;
      view.query.set("node", (params.node = String(i)));
      history.replaceState(null, "", view.changed({}));
    };
    const drawing = draw(nodes, edges, { colourOf, first: Math.min(view.integer("node"), nodes.length - 1), onChoice });
    const hasCopies = new Set(nodes.map((node) => `${node.type.place} ${node.number}`)).size < nodes.length;
    const size = `${counted(nodes.length, "node")} and ${counted(edges.length, "edge")}${hasCopies ? "; each seed has its own copy of a node" : ""}`;
    const footer = h("div", { class: "graph-key" }, h("ul", { class: "legend" }, legend), h("span", { class: "note" }, size));
    return [h("div", { class: "graph-sample" }, h("div", {}, drawing, footer), aside), copyable(python(path, graph, { ...request, fanout }))];
  };
  return [form, view.panel(null, load)];
}
