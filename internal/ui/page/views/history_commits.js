// What the views of history share: the commits of some versions, and pages that go back in time.

import { h, own } from "../dom.js";
import { count, time } from "../format.js";
import { address } from "../view.js";

/** Returns a Map from each of some versions to its commit. One that gc has discarded is left out. */
export async function commitsOf(view, versions) {
  versions = [...new Set(versions.filter(Boolean))];
  const { commits } = versions.length ? await view.call("log", { versions }) : { commits: [] };
  return new Map(commits.map((commit) => [commit.version, commit]));
}

export const versionLink = (version) => h("a", { href: address("overview", { at: version }), title: "See everything as it was" }, count(version));

export const when = (commit) => commit && h("time", { datetime: commit.time }, time(commit.time));

export const message = (commit) => (commit ? own(commit.message) : muted("The commit is no longer kept."));

export const muted = (...words) => h("span", { class: "muted" }, words);

/** Returns where the shown page starts. The parameter `key` repeats, with the start of each page that led to it. */
export function pageStart(view, key) {
  const start = view.query.getAll(key).at(-1);
  return /^\d+$/.test(start ?? "") ? Number(start) : Infinity;
}

/** Links to the newer pages, and to the one that starts at `older` if there is one. */
export function trailPager(view, key, older) {
  const trail = view.query.getAll(key);
  const link = (label, to, enabled) => h("a", { class: "button", href: enabled && view.changed({ [key]: to }), "data-focus": key + label }, label);
  const hasNewer = trail.length > 0;
  const hasOlder = older != null;
  const links = [link("Newest", [], hasNewer), link("Newer", trail.slice(0, -1), hasNewer), link("Older", [...trail, older], hasOlder)];
  return (hasNewer || hasOlder) && h("nav", { class: "pager", "aria-label": "Pages" }, links);
}
