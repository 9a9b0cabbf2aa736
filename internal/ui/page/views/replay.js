// A replay buffer: how full it is, its fields, its priorities, its top items and its episodes. With an id it shows that row.

import { histogram } from "../charts.js";
import { badge, empty, facts, field, h, input, meter, note, numeric, own, table } from "../dom.js";
import { bytes, count, counted, number, percent } from "../format.js";
import steps, { ending } from "./replay-steps.js";
import { brief, readRows, retried, typeOf } from "./replay-values.js";

const EPISODES = 10;

function fullness(view, s) {
  const share = s.size / s.capacity;
  const row = (id) => id != null && h("a", { href: view.changed({ id }), "data-focus": `row${id}` }, String(id));
  return [
    facts([
      ["Rows", `${count(s.size)} of ${count(s.capacity)}`], ["Full", share < 1 ? percent(Math.min(share, 0.999)) : "100%"], ["Added in all", count(s.added)],
      ["Oldest id", row(s.oldest_id)], ["Newest id", row(s.newest_id)], ["A row", s.size > 0 && bytes(s.row_bytes)],
      ["Episodes", s.episodes && `${count(s.num_episodes)}, ${count(s.open_episodes)} open`],
      ["Groups", s.rollouts?.group && `${count(s.groups)} complete, ${count(s.open_groups)} open`],
      ["Waiting for a field", s.rollouts?.later && count(s.unfilled)], ["Version", count(s.version)],
    ]),
    meter(share, "share of the capacity"),
    s.size < s.min_size && note(`Nothing is drawn until it has ${counted(s.min_size, "row")}.`),
  ];
}

function fields(s) {
  const { episodes: e, rollouts: r } = s;
  const next = new Map(Object.entries(e?.next ?? {}));
  const roles = ({ name }) => [
    ...["stream", "episode", "terminated", "truncated", "reward"].filter((role) => e?.[role] === name),
    e?.stacked?.includes(name) && "stacked", next.has(name) && ["next ", own(next.get(name))],
    r?.group === name && `groups of ${r.group_size}`, r?.later?.includes(name) && "filled in later",
  ];
  return table(["Name", "Type", "Role"], s.fields.map((f) => [own(f.name), typeOf(f), roles(f).filter(Boolean).map((role) => badge(role))]));
}

function priorities(s) {
  if (!s.size) return empty("There are no rows yet.");
  const short = (x) => number(Number(x.toPrecision(3)));
  const label = (bin) => [bin.low === bin.high ? short(bin.low) : `${short(bin.low)} to ${short(bin.high)}`, h("span", { class: "draws" }, percent(bin.probability))];
  return [
    facts([["Least", s.priority.min], ["Mean", s.priority.mean], ["Largest", s.priority.max], ["Alpha", s.alpha]].map(([k, v]) => [k, number(v)])),
    histogram(s.histogram.map((bin) => [label(bin), bin.count])),
    note("Each range has its share of the draws, and its number of rows."),
  ];
}

async function top(view, s) {
  if (!s.size) return empty("There are no rows yet.");
  const shown = brief(s);
  const rows = await readRows(view, s, s.top.map((item) => item.id), shown.fields, shown.maxValues);
  const row = ({ id, priority, probability }, i) => [h("a", { href: view.changed({ id }) }, String(id)), number(priority), percent(probability), ...shown.cells(rows[i])];
  return [table([numeric("Id"), numeric("Priority"), numeric("Of the draws"), ...shown.columns], s.top.map(row)), shown.note];
}

async function episodes(view, spec) {
  const reply = await view.read("replay/episodes", { name: view.name, offset: view.integer("episode"), limit: EPISODES });
  const pager = view.pager("episode", EPISODES, reply.total);
  if (!reply.episodes.length) return [empty("There are no episodes here."), pager];
  const labels = spec.fields.filter((f) => f.name === spec.episodes.stream || f.name === spec.episodes.episode);
  const rows = labels.length ? await readRows(view, reply, reply.episodes.map((e) => e.last_id), labels, 1) : [];
  const rewarded = spec.episodes.reward ? (cell) => [cell] : () => [];
  const row = (e, i) => [
    h("a", { href: view.changed({ id: e.first_id }) }, `${e.first_id} to ${e.last_id}`), ...labels.map((f) => String(rows[i].values.get(f.name).data)),
    count(e.steps), ...rewarded(e.reward == null ? "–" : number(e.reward)), ending(e),
  ];
  const columns = ["Ids", ...labels.map((f) => numeric(own(f.name))), numeric("Steps"), ...rewarded(numeric("Total reward")), "End"];
  return [table(columns, reply.episodes.map(row)), pager];
}

function expired(view, error) {
  return view.panel("This state is no longer kept", () => [
    empty(error.message),
    note("A buffer keeps the versions that are tagged, and its most recent ones. The others expire as it is written to."),
    h("a", { href: view.changed({ at: "" }) }, "Show the newest"),
  ]);
}

export default async function replay(view) {
  let spec;
  try {
    spec = await retried(view, () => view.read("replay/describe", { name: view.name }));
  } catch (error) {
    if (view.at && error.reason === "discarded") return expired(view, error);
    throw error;
  }
  if (view.params.id) return steps(view, spec);
  // A row opens at the top of the page, wherever its link was.
  view.signal.addEventListener("abort", () => /[?&]id=/.test(location.hash) && scrollTo(0, 0));

  // The panels share one reading, so that they show one version.
  let reading;
  const read = () => retried(view, async () => {
    const stats = await view.read("replay/stats", { name: view.name });
    return { stats, items: await top(view, stats) };
  });
  view.follow(() => (reading = null));
  const shared = () => (reading ??= read().catch((error) => ((reading = null), Promise.reject(error))));
  const live = (title, draw) => view.panel(title, async () => draw(await shared()), { live: true });
  return [
    live(null, ({ stats }) => fullness(view, stats)),
    h("div", { class: "columns" }, live("Fields", ({ stats }) => fields(stats)), live("Priorities", ({ stats }) => priorities(stats))),
    spec.episodes && view.panel("Episodes, the newest first", () => retried(view, () => episodes(view, spec)), { live: true }),
    live("Top items", ({ items }) => items),
    view.form(field("Row id", input("id", "", { inputmode: "numeric", pattern: "\\d+", required: true, size: 12 })), "Show the row"),
  ];
}
