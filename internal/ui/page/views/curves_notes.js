// Says what was read for some curves, and what their drawing leaves out.

import { h, note, own } from "../dom.js";
import { count, counted, number } from "../format.js";
import { INDEX, withX } from "./curves_axis.js";

const nounOf = (feed) => (feed.kind === "list" ? "item" : "revision");
const place = (x) => (typeof x === "number" && !Number.isInteger(x) ? number(x) : count(x));

/** Words the positions that a feed has read. */
const positions = (feed) => `${nounOf(feed)}s ${count(feed.first)} to ${count(Math.max(feed.next - 1, feed.first))}`;

/** Words the positions that a feed has read, and the range of x that it kept. */
function extent(feed) {
  const { from, to } = feed;
  const range = from == null ? to != null && `at most ${place(to)}` : to == null ? `at least ${place(from)}` : `from ${place(from)} to ${place(to)}`;
  return [positions(feed), range && [" where ", own(feed.unit), ` is ${range}`]];
}

function axisWords(view, { x, refusal }) {
  if (x) return ["It is drawn against ", own(x), ". ", h("a", { href: withX(view, INDEX) }, "Use the index"), ". "];
  if (!refusal) return null;
  const why = refusal.fallsAt == null
    ? ["some items with ", own(refusal.lacking), " have no ", own(refusal.x), ". ", h("a", { href: withX(view, refusal.x) }, "Leave those out")]
    : [own(refusal.x), ` goes back at item ${count(refusal.fallsAt)}, as when a run starts again`];
  return ["It is drawn against the index, because ", why, ". "];
}

export function feedNotes(view, feed, isNamed) {
  const all = view.kind === "curves" && [h("a", { href: view.changed({ last: 0 }) }, "Read all"), ". "];
  const words = [
    [...feed.curves.values()].some((curve) => curve.count > 0) && axisWords(view, feed),
    feed.isBehind && `Reading: ${count(feed.next)} of ${count(feed.end)}. `,
    feed.first > 0 && [`It starts at ${nounOf(feed)} ${count(feed.first)}. `, all],
    feed.rollbacks > 0 && `It includes what ${counted(feed.rollbacks, "rollback")} undid. `,
    feed.hasMore && "Only its first 64 fields are read.",
  ].filter(Boolean);
  return words.length > 0 && note(isNamed && [own(feed.name), ": "], words);
}

export function lineNotes({ label, curve, feed }, logY) {
  const gaps = () => [` has ${counted(curve.nonFinite, "value")} of NaN or infinity in `, extent(feed), ", the first at ", own(feed.unit), ` ${place(curve.firstGap)}.`];
  return [
    curve.nonFinite > 0 && h("p", { class: "note gaps" }, own(label), gaps()),
    curve.withoutX > 0 && note(own(label), ` leaves out ${counted(curve.withoutX, "item")} without `, own(feed.unit), "."),
    logY && curve.points.some(([, y]) => y != null && y <= 0) && note(own(label), " has values that are not positive, which this scale leaves out."),
  ];
}

/** Says why a feed has no points, of some of its curves. */
export function whyEmpty(feed, curves) {
  if (curves.length && curves.every((curve) => curve.withoutX > 0 && curve.lastX == null)) {
    return [" cannot be drawn against ", own(feed.x), `: it has no number of that name in ${positions(feed)}.`];
  }
  return feed.next > 0 ? [" has no numbers to draw in ", extent(feed), "."] : " has no numbers to draw.";
}
