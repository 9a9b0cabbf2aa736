// Turns the address into a request for a sample, and that request into Python.

const MAX_SEEDS = 100;

/** Splits seeds at commas. One in double quotes is read as JSON, so it may have any character. */
function split(text) {
  const parts = [...text.matchAll(/\s*("(?:[^"\\]|\\.)*")\s*(?:,|$)|([^,]+),?/g)];
  return parts.flatMap(([, quoted, plain]) => (quoted ? [JSON.parse(quoted)] : plain.trim() || []));
}

/** Writes a key as the field of seeds takes it. */
export const asSeed = (key) => (/^$|^[\s"]|\s$|[,\p{Cc}]/u.test(key) ? JSON.stringify(key) : key);

function whole(text, pattern, rule) {
  if (!pattern.test(text)) throw new Error(`${rule}, not ${JSON.stringify(text)}.`);
  return BigInt(text);
}

export const fanoutOf = (text) => split(text).map((one) => whole(one, /^(-1|\d+)$/, "A fan-out is a whole number for each hop, or -1 for all"));

// The seeds that nobody has chosen are the nodes that the most edges point to, in the type's largest relation.
async function busiest(graph, type) {
  const [largest] = graph.edgeTypes.filter(({ dst }) => dst === type).sort((a, b) => b.edges - a.edges);
  const nodes = largest ? (await graph.profile(largest)).busiest.slice(0, 3) : [];
  return nodes.length ? nodes : [0];
}

/** Returns the arguments of graph/sample, but for the fan-out. */
export async function requestOf(params, graph, type) {
  const given = split(params.seeds ?? "");
  if (given.length > MAX_SEEDS) throw new Error(`A drawing has at most ${MAX_SEEDS} seeds.`);
  const seeds = { type: graph.nodeTypes.length > 1 ? type.name : "" };
  if (!given.length) seeds.indexes = await busiest(graph, type);
  else if (type.keyed && params.by !== "number") seeds.ids = given;
  else seeds.indexes = given.map((one) => whole(one, /^\d+$/, "A node's number is a whole number"));
  const request = { nodes: [seeds], seed: whole(params.seed?.trim() || "0", /^\d+$/, "The random seed is a whole number") };
  const isTimed = [...graph.nodeTypes, ...graph.edgeTypes].some((one) => one.timed);
  if (isTimed && (params.until === "any" || !graph.time)) request.ignore_time = true;
  else if (isTimed && params.until !== "own") request.times = [params.time?.trim() || graph.time.last];
  return request;
}

// A JSON string is a Python string too. Characters that cannot be seen are escaped, so that the line is what it seems.
const quote = (text) => JSON.stringify(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\U${c.codePointAt(0).toString(16).padStart(8, "0")}`);

export function python(path, graph, { nodes: [seeds], fanout, seed, times, ignore_time }) {
  const list = `[${(seeds.ids?.map(quote) ?? seeds.indexes).join(", ")}]`;
  const args = [
    seeds.type ? `{${quote(seeds.type)}: ${list}}` : list, `[${fanout.join(", ")}]`, seeds.indexes && "indexes=True",
    times && `time=${quote(times[0])}`, ignore_time && "ignore_time=True", `seed=${seed}`,
  ];
  return `ladle.open(${quote(path)}, read_only=True).at(${graph.version}).graph(${quote(graph.name)}).sample(${args.filter(Boolean).join(", ")})`;
}
