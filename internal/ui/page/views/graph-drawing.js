// Lays out a sample with d3-force, and draws it.

import { colour } from "../charts.js";
import { h, own, svg } from "../dom.js";

const WIDTH = 800, HEIGHT = 460, MARGIN = 26;
// A drawing of up to so many nodes names them all. A larger one names its seeds, and the node in hand.
const ALL_NAMED = 30;

export const swatch = (i) => h("span", { class: "swatch", style: { background: colour(i) } });

/** Shows a name in a drawing, cut short if it is long. */
export function caption(name, attributes) {
  const letters = [...own(name).textContent];
  return svg("text", attributes, letters.length > 22 ? `${letters.slice(0, 21).join("")}…` : letters.join(""));
}

export const arrowhead = (id, size) =>
  svg("marker", { id, viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: size, markerHeight: size, markerUnits: "userSpaceOnUse", orient: "auto-start-reverse" },
    svg("path", { d: "M0 1L10 5L0 9z" }));

// Starts each seed's nodes as a tree around it, since forces cannot undo a tangle. The nodes must be in order of hop.
function plant(nodes, edges) {
  const parents = new Map(edges.filter(({ source, target }) => source.hop > target.hop).map(({ source, target }) => [source, target]));
  const children = Map.groupBy(nodes, (node) => parents.get(node));
  const leaves = new Map();
  for (const node of nodes.toReversed()) leaves.set(node, children.get(node)?.reduce((sum, child) => sum + leaves.get(child), 0) ?? 1);
  const grow = (node, x, y, from, arc) => {
    node.x = x + 40 * node.hop * Math.cos(from + arc / 2);
    node.y = y + 40 * node.hop * Math.sin(from + arc / 2);
    for (const child of children.get(node) ?? []) {
      const share = (arc * leaves.get(child)) / leaves.get(node);
      grow(child, x, y, from, share);
      from += share;
    }
  };
  const seeds = children.get(undefined), across = Math.ceil(Math.sqrt(2 * seeds.length)), gap = 40 + 70 * nodes.at(-1).hop;
  seeds.forEach((seed, i) => grow(seed, gap * ((i % across) - (across - 1) / 2), gap * (Math.floor(i / across) + (i % 2) / 4), 0, 2 * Math.PI));
  const middle = nodes.reduce((sum, { y }) => sum + y, 0) / nodes.length;
  for (const node of nodes) node.y -= middle;
}

// Gives each node its x, y and radius. The same sample always gets the same places.
function layOut(nodes, edges) {
  const size = nodes.length > 400 ? 0.6 : nodes.length > 60 ? 1 : 1.3;
  for (const node of nodes) node.radius = size * ([11, 7, 5][node.hop] ?? 4);
  plant(nodes, edges);
  const ticks = nodes.length > 400 ? 50 : 150;
  d3.forceSimulation(nodes)
    .force("edges", d3.forceLink(edges.filter(({ source, target }) => source !== target)).distance(({ source }) => (source.hop < 2 ? 44 : 20)).iterations(2))
    .force("apart", d3.forceManyBody().strength(-45))
    .force("x", d3.forceX().strength(0.035))
    .force("y", d3.forceY().strength(0.08))
    .alpha(0.5)
    .alphaDecay(1 - 0.01 ** (1 / ticks))
    .stop()
    .tick(ticks);
  for (const [axis, room] of [["x", WIDTH], ["y", HEIGHT]]) {
    const values = nodes.map((node) => node[axis]);
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const scale = Math.min((room - 2 * MARGIN) / (most - least), 3);
    for (const node of nodes) node[axis] = room / 2 + (node[axis] - (least + most) / 2) * scale;
  }
}

function pathOf({ source: a, target: b }) {
  if (a === b) return `M${a.x - 2} ${a.y - a.radius}c-14 -20 18 -20 4 0`;
  const share = 1 - (b.radius + 1) / (Math.hypot(b.x - a.x, b.y - a.y) || 1);
  return `M${a.x} ${a.y}L${a.x + (b.x - a.x) * share} ${a.y + (b.y - a.y) * share}`;
}

/**
 * Draws nodes, each {label, type, hop}, and edges, each {source, target}. `colourOf` gives a node's place among the colours.
 * It calls `onChoice` with the place of the node that is chosen, at first and then at each click or Enter.
 */
export function draw(nodes, edges, { colourOf, first, onChoice }) {
  layOut(nodes, edges);
  const lines = edges.map((edge) => svg("path", { class: "edge", d: pathOf(edge), "marker-end": "url(#edge-arrow)" }));
  const anchor = ({ x }) => (x < 80 ? "start" : x > WIDTH - 80 ? "end" : null);
  const name = (node) => caption(node.label, { x: node.x, y: node.y - node.radius - 6, class: node.hop ? null : "strong", style: { "text-anchor": anchor(node) ?? "" } });
  const isNamed = (node) => nodes.length <= ALL_NAMED || (node.hop === 0 && node.place < ALL_NAMED);
  const inHand = svg("g", { "aria-hidden": "true" });
  const point = (node) => inHand.replaceChildren(isNamed(node) ? "" : name(node));
  let current = first;
  const choose = (i) => {
    current = i;
    dots.forEach((dot, k) => {
      dot.setAttribute("aria-pressed", k === i);
      dot.setAttribute("tabindex", k === i ? 0 : -1);
    });
    lines.forEach((line, k) => line.classList.toggle("chosen", edges[k].source === nodes[i] || edges[k].target === nodes[i]));
    point(nodes[i]);
    onChoice(i);
  };
  const press = (event, i) => {
    const to = { ArrowRight: i + 1, ArrowDown: i + 1, ArrowLeft: i - 1, ArrowUp: i - 1, Home: 0, End: -1 }[event.key];
    if (event.altKey || (to === undefined && event.key !== "Enter" && event.key !== " ")) return;
    event.preventDefault();
    if (to === undefined) choose(i);
    else dots.at(to % dots.length).focus();
  };
  const dots = nodes.map((node, i) =>
    svg("circle", {
      cx: node.x, cy: node.y, r: node.radius, style: { fill: colour(colourOf(node)) }, role: "button",
      "aria-label": `${node.type.name} ${node.label}, ${node.hop ? `hop ${node.hop}` : "seed"}`,
      onclick: () => choose(i), onkeydown: (event) => press(event, i), onpointerenter: () => point(node), onpointerleave: () => point(nodes[current]),
    }));
  // A listener for focus on a circle would add it to the order of Tab.
  const follow = ({ target }) => dots.includes(target) && point(nodes[dots.indexOf(target)]);
  choose(first);
  const picture = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": "The sample. The arrow keys go through its nodes, and Enter chooses one." },
    arrowhead("edge-arrow", 5.5), lines, dots, svg("g", { "aria-hidden": "true" }, nodes.filter(isNamed).map(name)), inHand);
  return h("div", { class: "graph-drawing", onfocusin: follow }, picture);
}
