// The records of a dict, of one of its keys or of a list, newest first, each with its commit.

import { empty, h, note, numeric, own, table } from "../dom.js";
import { count } from "../format.js";
import { commitsOf, message, muted, pageStart, trailPager, versionLink, when } from "./history_commits.js";

const PAGE = 25;
// A page of one key's records is looked for among this many revisions.
const SEARCHED = 50_000;
const VERBS = { New: "added", Set: "set", Del: "deleted", Insert: "inserted", Permute: "reordered" };

/** Shows a value's JSON text, and marks one that was cut short. */
export const shownValue = ({ text, cut }) => text && h("code", {}, own(text.replace(/^\{"\$float":"(.*)"\}$/, "$1")), cut && muted("…"));

function change(r) {
  if (r.op === "Rollback") return muted(`rolled back to revision ${count(r.target)}`);
  return [muted(VERBS[r.op]), " ", r.key != null && own(r.key), r.index != null && `item ${count(r.index)}`];
}

async function page(view, key) {
  const { name, kind } = view;
  const newest = await view.read(`${kind}/get`, { name, length: true });
  const revision = Math.min(pageStart(view, "upto"), newest.revision);
  const since = Math.max(revision - SEARCHED, 0);
  const reply = await view.call(`${kind}/history`, { name, at: String(newest.version), key, revision, since, limit: PAGE + 1, brief: true });
  const found = reply.records.toReversed();
  const shown = found.slice(0, PAGE);
  const commits = await commitsOf(view, shown.map((r) => r.version));
  const row = (r) => [count(r.revision), change(r), shownValue(r), versionLink(r.version), when(commits.get(r.version)), message(commits.get(r.version))];
  const isPartial = key != null && since > 0 && found.length <= PAGE;
  const columns = [numeric("Revision"), "Change", "Value", numeric("Version"), "Time (UTC)", "Message"];
  return [
    shown.length ? table(columns, shown.map(row)) : empty(revision ? "There are no such records." : "It has not changed since it was created or replaced."),
    isPartial && note(`Revisions ${count(since + 1)} to ${count(revision)} were searched.`),
    reply.discarded > 0 && note("Some earlier records have been discarded."),
    trailPager(view, "upto", isPartial ? since : found[PAGE]?.revision),
  ];
}

export const records = (view, key) => view.panel("Changes", () => page(view, key), { live: !view.params.upto });
