// The commits, tags and checkpoints of the file, newest first.

import { badge, empty, field, h, input, note, numeric, own, select, table } from "../dom.js";
import { count } from "../format.js";
import { address } from "../view.js";
import { commitsOf, muted, pageStart, trailPager, versionLink, when } from "./history_commits.js";

const PAGE = 50;
const SHOWN_CHANGES = 4;
const TABS = { commits: "Commits", tags: "Tags", checkpoints: "Checkpoints" };

// The first version that is picked waits in the address for the second.
function compareLink(view, version) {
  const picked = view.integer("pick", null);
  const link = (href, label) => h("a", { href, "data-focus": `pick${version}` }, label);
  if (picked == null) return link(view.changed({ pick: version }), "Pick");
  if (picked === version) return link(view.changed({ pick: "" }), h("strong", {}, "Unpick"));
  return link(address("diff", { from: Math.min(picked, version), to: Math.max(picked, version) }), `With ${count(picked)}`);
}

const actions = (view, version) =>
  h("span", { class: "actions" }, h("a", { href: address("diff", { to: version }), title: "Compare with the kept version before" }, "Diff"), compareLink(view, version));

function changes(commit, checkpoints) {
  const isSave = (c) => checkpoints.includes(c.name) && ["created", "replaced"].includes(c.action);
  const saves = commit.changes.filter(isSave);
  const others = commit.changes.filter((c) => !isSave(c) && !saves.some((save) => c.name.startsWith(`${save.name}/`)));
  const line = (c) => {
    const name = c.action === "removed" ? own(c.name) : h("a", { href: address(c.kind, { name: c.name, at: commit.version }) }, own(c.name));
    return h("div", {}, muted(isSave(c) ? "saved" : c.action), " ", name);
  };
  const all = [...saves, ...others];
  return [
    commit.rolled_back_to != null && h("div", {}, muted("rolled back to "), versionLink(commit.rolled_back_to)),
    all.slice(0, SHOWN_CHANGES).map(line),
    all.length > SHOWN_CHANGES && muted(`and ${count(all.length - SHOWN_CHANGES)} more`),
  ];
}

async function commitPage(view, name, { version, checkpoints = [] }) {
  const at = Math.min(pageStart(view, "upto"), version);
  const { commits } = await view.call("log", { at: String(at), name, limit: PAGE + 1 });
  const row = (c) => [
    versionLink(c.version), when(c), [own(c.message), c.tags.length > 0 && h("div", {}, c.tags.map((tag) => badge(own(tag))))],
    changes(c, checkpoints), actions(view, c.version),
  ];
  return [
    commits.length ? table([numeric("Version"), "Time (UTC)", "Message and tags", "Changes", "Compare"], commits.slice(0, PAGE).map(row)) : empty("There are no commits."),
    trailPager(view, "upto", commits[PAGE]?.version),
  ];
}

// The form is apart from the list, so that a name can be mended when the list has failed.
function filter(view) {
  const names = h("datalist", { id: "object-names" });
  const suggest = async () => {
    const { objects } = await view.read("ls").catch(() => ({ objects: [] }));
    names.replaceChildren(...objects.map((o) => h("option", { value: o.name })));
  };
  const object = input("object", view.params.object, { list: names.id, placeholder: "all", onfocus: suggest });
  const upto = input("upto", view.query.getAll("upto").at(-1), { size: 9, pattern: "\\d*", placeholder: "newest" });
  return view.form([field("Object", object), names, field("Up to version", upto)], "Filter");
}

const LISTS = {
  commits: (view, newest) => commitPage(view, view.params.object, newest),

  async tags(view, newest) {
    const tags = (await view.call("tag/list")).tags.filter((tag) => !view.at || tag.version <= newest.version).sort((a, b) => b.version - a.version);
    if (!tags.length) return empty("There are no tags.");
    const page = tags.slice(view.integer("first"), view.integer("first") + PAGE);
    const commits = await commitsOf(view, page.map((tag) => tag.version));
    const row = ({ tag, version, message }) => [
      h("a", { href: address("overview", { at: tag }) }, own(tag)), versionLink(version), when(commits.get(version)),
      own(message || (commits.get(version)?.message ?? "")), actions(view, version),
    ];
    return [table(["Tag", numeric("Version"), "Committed (UTC)", "Message", "Compare"], page.map(row)), view.pager("first", PAGE, tags.length)];
  },

  async checkpoints(view, newest) {
    const names = newest.checkpoints ?? [];
    if (!names.length) return empty("This version has no checkpoint.");
    const name = names.includes(view.params.object) ? view.params.object : names[0];
    return [view.form(field("Checkpoint", select("object", name, names)), null, { upto: "" }), await commitPage(view, name, newest)];
  },
};

export default function history(view) {
  const shown = Object.hasOwn(TABS, view.params.show) ? view.params.show : "commits";
  const tab = ([show, title]) => h("a", { href: view.to("history", { show, pick: view.params.pick }), "aria-current": show === shown && "page", "data-focus": show }, title);
  const load = async () => LISTS[shown](view, await view.read("log", { limit: 1, checkpoints: true }));
  const picked = view.integer("pick", null);
  const advice = picked == null ? "Follow a version to see everything as it was, or pick two to compare them." : `Version ${count(picked)} is picked. Choose another to compare it with.`;
  return h("div", { class: "history" },
    h("h1", {}, "History"), h("nav", { class: "history-tabs", "aria-label": "Lists" }, Object.entries(TABS).map(tab)), note(advice),
    shown === "commits" && filter(view), view.panel(null, load, { live: !view.params.upto }));
}
