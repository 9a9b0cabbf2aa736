// The statistics of a tensor, and the collisions of its semantic IDs.

import { empty, facts, field, h, input, note, numeric, own, table } from "../dom.js";
import { count, counted, number, percent } from "../format.js";

const MATCHES = 50;

// Rounding keeps the order of the figures, which five digits would not do beside an integer that is given whole.
function figure(x) {
  if (x == null) return "–";
  return number(typeof x === "number" && Math.abs(x) >= 1e5 ? Math.round(x) : x);
}

// The extremes have the digits of the tensor's type and the mean has more, which can put it outside them.
const meanOf = ({ min, mean, max }) => (mean > max ? max : mean < min ? min : mean);

// Links to the element that has a place in row-major order. The values are at the top of the page.
function elementLink(view, sizes, place) {
  const indexes = sizes.map((size, d) => Math.floor(place / sizes.slice(d + 1).reduce((a, b) => a * b, 1)) % size);
  const between = Object.fromEntries(indexes.slice(1, -1).map((index, d) => [`index${d + 1}`, index]));
  const href = view.changed({ row: indexes[0], ...between, column: sizes.length > 1 ? indexes.at(-1) : "", find: "" });
  return h("a", { href, onclick: () => scrollTo(0, 0) }, `[${indexes.join(", ")}]`);
}

/** Describes all the values, and the columns that the table shows. */
export async function statistics(view, tensor, plane) {
  const wanted = plane.fault || tensor.shape.length < 2 ? 0 : plane.titles.length;
  const { all, columns } = await tensor.read("tensor/profile", { first_column: plane.offset, columns: wanted });
  const odd = (n) => h("span", { class: n > 0 && "tensor-odd" }, count(n));
  const row = (title, s) => [title, count(s.read), odd(s.nan), odd(s.infinite), count(s.zero), ...[s.min, meanOf(s), s.std, s.max].map(figure)];
  const size = tensor.shape.reduce((a, b) => a * b);
  const parts = [all.read < size && `${percent(all.read / size)} of all values`, columns[0]?.read < tensor.shape[0] && `${percent(columns[0].read / tensor.shape[0])} of each column`].filter(Boolean);
  const titles = ["Read", "NaN", "Infinite", "Zero", "Min", "Mean", "Std", "Max"].map(numeric);
  // A column's sample can have a value that the sample of the whole has missed.
  const first = (noun, key) => {
    const places = [all, ...columns].map((s) => s[key]).filter((place) => place != null);
    return places.length > 0 && h("p", {}, `The first ${noun}${all.read < size ? " in the sample" : ""} is at `, elementLink(view, tensor.shape, Math.min(...places)), ".");
  };
  return [
    first("NaN", "first_nan"), first("infinite value", "first_infinite"),
    parts.length > 0 && note(h("strong", {}, `These figures are from a sample: ${parts.join(" and ")}.`), " A NaN or an extreme elsewhere is not counted."),
    table(["Column", ...titles], [row(h("strong", {}, "All"), all), ...columns.map((s, i) => row(plane.titles[i], s))]),
  ];
}

async function matches(view, tensor) {
  const codes = view.params.codes.split(/[\s,]+/).filter(Boolean);
  if (!codes.every((code) => /^-?\d+$/.test(code))) throw new Error("Codes are whole numbers, with commas between them.");
  const { total, rows, ids, keys } = await tensor.read("tensor/lookup", { prefix: codes.map((code) => BigInt.asIntN(64, BigInt(code))), limit: MATCHES });
  if (!total) return empty("No ID starts with these codes.");
  const line = (row, i) => [h("a", { href: view.changed({ row, find: "" }) }, row), ids[i].join(", "), ...(keys ? [own(keys[i])] : [])];
  return [note(counted(total, "row"), total > MATCHES && `, of which these are the first ${MATCHES}`), table(["Row", "ID", ...(keys ? ["Key"] : [])], rows.map(line))];
}

export async function collisions(view, tensor) {
  const { collisions: found } = await tensor.read("tensor/profile", { collisions: true });
  const total = tensor.shape[0], isPart = found.rows_read < total;
  const scaled = (n) => (isPart ? `about ${count(Number(((n * total) / found.rows_read).toPrecision(2)))}` : count(n));
  const group = ({ codes, rows }) => [h("a", { href: view.changed({ codes: codes.join(", ") }), "data-focus": `codes ${codes}` }, codes.join(", ")), count(rows)];
  const largest = found.largest.length ? table(["Codes that most rows share", numeric("Rows")], found.largest.map(group)) : empty(`No two rows ${isPart ? "of the sample " : ""}share their codes.`);
  const search = [view.form(field("IDs that start with", input("codes", view.params.codes)), "Look up"), view.params.codes && view.panel(null, () => matches(view, tensor))];
  return [
    facts([
      ["Colliding rows", scaled(found.rows)], ["Share", percent(Math.min(found.rows / found.rows_read, 1))], ["Groups", scaled(found.groups)],
      [isPart ? "Largest group seen" : "Largest group", found.largest[0] && count(found.largest[0].rows)],
    ]),
    isPart && note(`These figures are estimated from a sample of ${count(found.rows_read)} rows. The size of each listed group is exact.`),
    h("div", { class: "columns tensor-collisions" }, largest, h("div", {}, search)),
  ];
}
