// What the parts of the graph view know of a graph.

/** Describes the graph. Its `read` keeps to that one version, so that the parts agree while a run writes. */
export async function openGraph(view) {
  const about = await view.read("graph/describe", { name: view.name });
  const nodeTypes = Object.entries(about.node_types).map(([name, type], place) => ({ ...type, name, place }));
  const named = new Map(nodeTypes.map((type) => [type.name, type]));
  const edgeTypes = Object.entries(about.edge_types).map(([name, type]) => {
    const [src, label, dst] = name.split(":");
    return { ...type, name, label, src: named.get(src), dst: named.get(dst) };
  });
  const read = (route, args) => view.read(route, { name: view.name, at: String(about.version), ...args });
  const profiles = new Map();
  const profile = (type) => {
    const forget = (error) => {
      profiles.delete(type);
      throw error;
    };
    if (!profiles.has(type)) profiles.set(type, read("graph/profile", type.src ? { type: type.name } : { node_type: type.name }).catch(forget));
    return profiles.get(type);
  };
  const isFlat = nodeTypes.length === 1 && edgeTypes.length <= 1;
  return { ...about, nodeTypes, edgeTypes, isFlat, read, profile };
}

/** Finds the type that a parameter names, or else gives `otherwise`. */
export function chosen(types, name, otherwise) {
  const type = name ? types.find((one) => one.name === name) : otherwise;
  if (!type) throw new Error(`This version of the graph has no such type as ${JSON.stringify(name)}.`);
  return type;
}

/** Words a stored time, which is nanoseconds since 1970 if the graph's times have a unit. */
export function moment(graph, time) {
  if (!graph.time?.unit) return String(time);
  const text = new Date(Number(BigInt(time) / 1000000n)).toISOString();
  return text.replace("T", " ").replace(/( 00:00:00)?\.000Z$|Z$/, "");
}
