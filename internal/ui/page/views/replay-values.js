// Reads a buffer's rows, and shows their values in brief or in full.

import { badge, h, note, numeric, own } from "../dom.js";
import { bytes, count, counted, number } from "../format.js";
import { layoutOf, pictures } from "./replay-frames.js";
import { prose } from "./text-spans.js";

// A table has at most so many fields, of so many values each, and one picture.
const COLUMNS = 10, CELL_VALUES = 512, THUMBNAIL_VALUES = 1 << 16;
// One row is shown with at most so many values in all, and so many of each field of any length.
const ROW_VALUES = 1 << 21, RAGGED_VALUES = 1 << 15, PRINTED_VALUES = 1024;

const isRagged = (f) => f.dtype === "str" || f.shape[0] === null;
const sizeOf = (f) => f.shape.reduce((n, size) => n * (size ?? 1), 1);

export const typeOf = (f) => (f.shape.length ? `${f.dtype} [${f.shape.map((size) => size ?? "any").join(", ")}]` : f.dtype);

/** Runs some reads again if the newest state has expired meanwhile, as that of a small and busy buffer can. */
export async function retried(view, reads) {
  for (let tries = 1; ; tries++) {
    try {
      return await reads();
    } catch (error) {
      if (view.at || error.reason !== "discarded" || tries === 4) throw error;
    }
  }
}

/**
 * Reads some rows at the version of an earlier reply. Each is {id, priority, values}, where `values` maps a field's name to
 * {data, length, isFilled}. `length` is the whole length of a field of any length, of which `data` may have only the start.
 */
export async function readRows(view, { version }, ids, fields, maxValues) {
  const reply = await view.read("replay/get", { name: view.name, at: String(version), ids, fields: fields.map((f) => f.name), max_values: maxValues });
  const [arrays, texts, offsets, lengths, filled] = ["fields", "texts", "offsets", "lengths", "filled"].map((key) => new Map(Object.entries(reply[key] ?? {})));
  const value = ({ name }, i) => {
    const data = offsets.has(name) ? arrays.get(name).slice(offsets.get(name)[i], offsets.get(name)[i + 1]) : (texts.get(name) ?? arrays.get(name))[i];
    return { data, length: lengths.get(name)?.[i], isFilled: filled.get(name)?.[i] ?? true };
  };
  return ids.map((id, i) => ({ id, priority: reply.priority[i], values: new Map(fields.map((f) => [f.name, value(f, i)])) }));
}

const isCut = (f, { data, length }) => length > (f.dtype === "str" ? new TextEncoder().encode(data).length : data.length);

function cell(f, value, layout) {
  if (!value.isFilled) return badge("not filled in");
  if (f.dtype === "str") return h("span", { class: "brief" }, own(value.data.replace(/\s+/g, " ")), isCut(f, value) && "…");
  if (layout) return pictures(value.data, layout, { side: 48, lastOnly: true }).frames;
  const all = [value.data].flat(Infinity);
  if (!f.shape.length) return number(value.data);
  const total = sizeOf(f) * (value.length ?? 1);
  const shown = all.slice(0, 4).map((x) => number(typeof x === "number" && !Number.isInteger(x) ? Number(x.toPrecision(3)) : x));
  return h("code", { class: "numbers" }, shown.join(" "), total > shown.length && ` … (${count(total)})`);
}

/** Chooses the fields that fit a table. It returns those, their `columns`, a row's `cells`, and a `note` of what is left out. */
export function brief(spec) {
  const picture = spec.fields.find((f) => layoutOf(f, spec) && sizeOf(f) <= THUMBNAIL_VALUES);
  const fields = spec.fields.filter((f) => f === picture || (!layoutOf(f, spec) && sizeOf(f) <= CELL_VALUES)).slice(0, COLUMNS);
  return {
    fields, maxValues: 80,
    columns: fields.map((f) => (f.shape.length || f.dtype === "str" ? own(f.name) : numeric(own(f.name)))),
    cells: (row) => fields.map((f) => cell(f, row.values.get(f.name), layoutOf(f, spec))),
    note: fields.length < spec.fields.length && note(`The table leaves out ${counted(spec.fields.length - fields.length, "field")}. Choose a row to see more.`),
  };
}

// Prints a line for each index of all dimensions but the last.
function printed(data, sizes) {
  const all = [data].flat(Infinity);
  const width = sizes.length > 1 ? sizes.at(-1) : Infinity;
  const words = all.slice(0, PRINTED_VALUES).map((x, i) => number(x) + ((i + 1) % width ? "  " : "\n"));
  return { element: h("pre", { class: "values", tabindex: words.length > 100 && 0 }, words.join("").trimEnd()), shown: words.length };
}

function whole(f, value, layout) {
  if (!value) return note("It is too large to show.");
  if (!value.isFilled) return badge("not filled in");
  if (f.dtype === "str") return [h("p", { class: "prose", dir: "auto" }, prose(value.data)), isCut(f, value) && note(`This is the start of ${bytes(value.length)}.`)];
  if (layout) {
    const { frames, caption } = pictures(value.data, layout, { side: 168 });
    return [frames, note(caption)];
  }
  if (!f.shape.length) return h("strong", {}, number(value.data));
  const { element, shown } = printed(value.data, f.shape);
  const total = sizeOf(f) * (value.length ?? 1);
  return [element, shown < total && note(`These are the first ${count(shown)} of ${count(total)} values.`)];
}

/** Chooses the fields to read of one row. It returns those, and a function that shows the row. */
export function full(spec, choice) {
  let room = ROW_VALUES;
  const fits = (f) => {
    const size = isRagged(f) ? RAGGED_VALUES : sizeOf(f);
    return size <= room && ((room -= size), true);
  };
  const one = (f, value) => {
    const layout = layoutOf(f, spec, choice);
    const type = typeOf({ ...f, shape: f.shape.map((size) => size ?? value?.length) });
    return h("div", { class: isRagged(f) && "wide" }, h("dt", {}, own(f.name), " ", h("small", {}, type)), h("dd", {}, whole(f, value, layout)));
  };
  const show = (row) => h("dl", { class: "row-values" }, spec.fields.map((f) => one(f, row.values.get(f.name))));
  return { fields: spec.fields.filter(fits), maxValues: RAGGED_VALUES, show };
}
