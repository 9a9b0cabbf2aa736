// How the objects differ between two versions.

import { badge, empty, field, h, input, note, own, table } from "../dom.js";
import { count, counted } from "../format.js";
import { address } from "../view.js";
import { commitsOf, muted, versionLink, when } from "./history_commits.js";

// A larger object is compared only on request, since that reads both sides of it.
const MAX_BYTES = 8 << 20;
const PAGE = 50;
const SHOWN_LINES = 30;
const SIGNS = new Map([["+", "added"], ["-", "removed"]]);

function savedValues({ values, more_values: more }) {
  const side = (text, kind) => (text ? h("code", { class: kind }, own(text)) : muted("none"));
  const row = ({ path, before, after }) => [
    h("code", {}, own(path)), ...(before === after ? [muted(own(before)), muted("changed")] : [side(before, "removed"), side(after, "added")]),
  ];
  return [values.length > 0 && table(["Value", "Before", "After"], values.map(row)), more > 0 && note(`${counted(more, "more value")} changed.`)];
}

function lines(all) {
  const list = (some) => h("ul", { class: "lines" }, some.map((line) => h("li", { class: SIGNS.get(line[0]) }, own(line))));
  const rest = all.slice(SHOWN_LINES);
  return [list(all.slice(0, SHOWN_LINES)), rest.length > 0 && h("details", {}, h("summary", {}, counted(rest.length, "more line")), list(rest))];
}

function content(d) {
  if (d.unread === "expired") return note("One of its states has expired, so it cannot be read.");
  return [h("p", {}, own(d.summary)), d.detail?.values ? savedValues(d.detail) : d.lines && lines(d.lines)];
}

function largeContent(view, d, { from, to }) {
  const chosen = view.query.getAll("read");
  if (!chosen.includes(d.name)) {
    const link = h("a", { href: view.changed({ read: [...chosen, d.name] }) }, "Compare its content");
    return [content(d), note("It was written in between, and is too large to compare at once. ", link)];
  }
  return view.panel(null, async () => {
    const { changed } = await view.call("diff", { from: String(from), to: String(to), names: [d.name] });
    return changed.length ? content(changed[0]) : empty("Its content is the same.");
  });
}

function difference(view, d, action, reply) {
  const first = d.kind === "list" && d.detail?.index ? d.detail.index : "";
  const side = (label, at) => h("a", { href: address(d.kind, { name: d.name, at: String(at), first }) }, label);
  const sides = h("span", { class: "actions" }, action !== "added" && side("Before", reply.from), action !== "removed" && side("After", reply.to));
  const title = h("h2", {}, h("span", { class: action }, d.replaced ? "replaced" : action), own(d.name), badge(d.kind), sides);
  return h("section", {}, title, d.unread === "large" ? largeContent(view, d, reply) : content(d));
}

export default function diff(view) {
  const { from, to = view.at } = view.params;
  const load = async () => {
    const reply = await view.call("diff", { from, to, max_bytes: MAX_BYTES });
    const commits = await commitsOf(view, [reply.from, reply.to]);
    const end = (label, version) => h("div", {}, muted(label), " ", versionLink(version), " ", muted(when(commits.get(version))), " ", own(commits.get(version)?.message ?? ""));
    const all = ["changed", "added", "removed"].flatMap((action) => reply[action].map((d) => [d, action]));
    const page = all.slice(view.integer("first"), view.integer("first") + PAGE);
    return [
      h("div", { class: "ends" }, end("From version", reply.from), end("To version", reply.to)),
      all.length ? page.map(([d, action]) => difference(view, d, action, reply)) : empty(`Versions ${count(reply.from)} and ${count(reply.to)} have the same content.`),
      view.pager("first", PAGE, all.length),
    ];
  };
  const fields = [field("From", input("from", from, { placeholder: "the one before", size: 14 })), field("To", input("to", to, { placeholder: "newest", size: 14 }))];
  return h("div", { class: "diff" }, h("h1", {}, "Differences"), view.form(fields, "Compare", { first: "", read: "" }), view.panel(null, load));
}
