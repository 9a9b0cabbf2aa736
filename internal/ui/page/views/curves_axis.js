// The x axis of curves: what it counts, and the range of it that the address has.

import { field, h, input } from "../dom.js";

/** As the parameter x, it asks for a list's index. */
export const INDEX = "index";

// These name a field that counts a run's progress, the likeliest first. It may be nested, or have a prefix such as "train/".
const STEPS = [/global_?steps?/, /(total|num|env)_?(time)?_?steps?/, /_?step/, /time_?steps?/, /(train|training)_step/, /iter(ation)?/]
  .map(({ source }) => new RegExp(`(^|[./])${source}$`, "i"));

/** Returns the field that counts steps among the curves of a reply, if there is one. A constant counts nothing. */
export function stepField(curves) {
  const moving = curves.filter(({ y }) => y.length === 1 || new Set(y).size > 1).map((curve) => curve.field);
  moving.sort((a, b) => a.length - b.length);
  return STEPS.map((pattern) => moving.find((name) => pattern.test(name))).find(Boolean);
}

/** Returns the range of x in the address. Either end may be missing. */
export function zoomed({ params }) {
  const [from, to] = [params.from, params.to].map((text) => (text ? Number(text) : undefined));
  if ([from, to].some((end) => end != null && !Number.isFinite(end)) || from > to) throw new Error("From and To must be numbers, and From cannot be the greater.");
  return { from, to };
}

export const isZoomed = ({ params }) => Boolean(params.from || params.to);

/** Returns the view's address with another x. The range goes, because it was one of the old x. */
export const withX = (view, x) => view.changed({ x, from: "", to: "" });

/** Makes the form for the axis, after some other controls. `hasX` is false where no list is drawn. */
export function axisForm(view, controls, hasX) {
  const ends = ["from", "to"].map((name) => input(name, view.params[name], { size: 9, inputmode: "decimal" }));
  const oninput = () => ends.forEach((end) => (end.value = ""));
  const x = hasX && field("A list's x", input("x", view.params.x, { placeholder: `a field, or ${INDEX}`, size: 14, oninput }));
  const form = view.form([controls, x, field("From", ends[0]), field("To", ends[1])], "Draw");
  if (isZoomed(view)) form.append(h("a", { class: "button", href: view.changed({ from: "", to: "" }) }, "Zoom out"));
  return form;
}
