// A diagram of a graph's types, and their sizes.

import { colour } from "../charts.js";
import { badge, h, note, numeric, own, svg, table } from "../dom.js";
import { count } from "../format.js";
import { arrowhead, caption, swatch } from "./graph-drawing.js";

const MAX_NODE_TYPES = 16, MAX_ARROWS = 40, PAGE = 20;
const WIDTH = 520, RADIUS = 15;

// An arrow bends by its rank among those that join the same two types.
function arrow(type, from, to, rank, among) {
  const toward = (end, x, y) => {
    const share = (RADIUS + 3) / Math.hypot(x - end.x, y - end.y);
    return `${end.x + (x - end.x) * share} ${end.y + (y - end.y) * share}`;
  };
  let path, x, y;
  if (from === to) {
    const reach = 70 + 34 * rank, side = from.isLow ? 1 : -1;
    const [left, right, far] = [from.x - reach * 0.7, from.x + reach * 0.7, from.y + side * reach];
    path = `M${toward(from, left, far)}C${left} ${far} ${right} ${far} ${toward(from, right, far)}`;
    [x, y] = [from.x, from.y + side * (0.75 * reach + 4)];
  } else {
    const bend = ((rank - (among - 1) / 2) * 64 * Math.sign(type.dst.place - type.src.place)) / Math.hypot(to.x - from.x, to.y - from.y);
    const [dx, dy] = [(from.y - to.y) * bend, (to.x - from.x) * bend];
    [x, y] = [(from.x + to.x + dx) / 2, (from.y + to.y + dy) / 2];
    path = `M${toward(from, x + dx / 2, y + dy / 2)}Q${x + dx / 2} ${y + dy / 2} ${toward(to, x + dx / 2, y + dy / 2)}`;
  }
  const head = "url(#type-arrow)";
  const line = svg("path", { class: "relation", d: path, "marker-end": head, "marker-start": (type.undirected || type.opposite) && head });
  return { line, label: caption(type.label, { x, y: y + 4, class: "muted" }), y };
}

function diagram(graph) {
  // A relation and its opposite share an arrow with two heads.
  const met = new Set();
  const relations = graph.edgeTypes.filter((type) => !met.has(type.opposite) && met.add(type.name));
  const n = graph.nodeTypes.length;
  if (n > MAX_NODE_TYPES || relations.length > MAX_ARROWS) return note("There are too many types to draw.");

  const places = graph.nodeTypes.map((_, i) => {
    const angle = Math.PI * (n === 2 ? 1 + i : (2 * i) / n - 0.5);
    const y = Math.sin(angle) * (40 + 14 * n);
    return { x: WIDTH / 2 + (n > 1 ? 175 * Math.cos(angle) : 0), y, isLow: y > 1 };
  });
  const bundles = Map.groupBy(relations, ({ src, dst }) => String([src.place, dst.place].sort()));
  const arrows = [...bundles.values()].flatMap((all) => all.map((type, rank) => arrow(type, places[type.src.place], places[type.dst.place], rank, all.length)));
  const node = (type) => {
    const { x, y, isLow } = places[type.place];
    const hasLoop = bundles.has(String([type.place, type.place]));
    const isBelow = hasLoop ? !isLow : y > -1;
    return [svg("circle", { cx: x, cy: y, r: RADIUS, style: { fill: colour(type.place) } }), caption(type.name, { x, y: y + (isBelow ? 32 : -23), class: "strong" })];
  };
  const heights = [...places, ...arrows].map(({ y }) => y);
  const top = Math.min(...heights) - 42;
  const viewBox = `0 ${top} ${WIDTH} ${Math.max(...heights) + 42 - top}`;
  return svg("svg", { class: "graph-types", viewBox, role: "img", "aria-label": "A diagram of the types in the table below" },
    arrowhead("type-arrow", 9), arrows.map((one) => one.line), arrows.map((one) => one.label), graph.nodeTypes.map(node));
}

export function types(view, graph) {
  const traits = (type) => ["keyed", "timed", "weighted", "undirected", "reverse"].filter((trait) => type[trait]).map((trait) => badge(trait));
  const row = (type) => [[!type.src && swatch(type.place), own(type.name)], traits(type), type.src ? "" : count(type.nodes), type.src ? count(type.edges) : ""];
  const all = [...graph.nodeTypes, ...graph.edgeTypes];
  const first = view.integer("types");
  const rows = table(["Type", "Traits", numeric("Nodes"), numeric("Edges")], all.slice(first, first + PAGE).map(row));
  return h("div", {}, diagram(graph), rows, view.pager("types", PAGE, all.length));
}
