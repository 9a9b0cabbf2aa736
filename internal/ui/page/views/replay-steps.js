// One row of a buffer, with the steps of its episode around it. Without episodes, the steps are all the rows.

import { badge, empty, facts, field, h, note, numeric, select, table } from "../dom.js";
import { count, number } from "../format.js";
import { layoutOf } from "./replay-frames.js";
import { brief, full, readRows, retried } from "./replay-values.js";

const AROUND = 7;
const PICTURES = [["", "by their shape"], ["grey", "each channel in grey"], ["colour", "three channels as a colour"], ["numbers", "as numbers"]];
const ENDS = { terminated: "terminated", truncated: "truncated", open: "still open", cut: "cut off by the next" };

export const ending = (episode) => [badge(ENDS[episode.end]), episode.partial && badge("its start is dropped")];

export default function steps(view, spec) {
  if (!/^\d{1,18}$/.test(view.params.id)) throw new Error("A row's id is a whole number.");
  const noun = spec.episodes ? "Step" : "Row";
  const [near, one] = [brief(spec), full(spec, view.params.pictures)];
  const [summary, values, around] = [h("div", { "aria-live": "polite" }), h("div"), h("div")];
  const slider = h("input", { type: "range", min: 0, "aria-label": noun, "data-focus": "step", oninput: () => go(slider.valueAsNumber) });
  let id = BigInt(view.params.id);
  let current, wanted; // the slider's value for that row, and for the step that is to be loaded next
  let isMoving = false;

  // Shows the step that lies so many after the row `id`. Places shift as a live buffer drops rows, but ids do not.
  async function show(skip) {
    const [place, rows, [row]] = await retried(view, async () => {
      const place = await view.read("replay/steps", { name: view.name, id, skip, limit: AROUND });
      const read = (ids, { fields, maxValues }) => readRows(view, place, ids, fields, maxValues);
      return [place, ...(await Promise.all([read(place.ids, near), read([place.ids[place.step - place.first]], one)]))];
    });
    id = row.id;
    slider.max = place.total - 1;
    current += skip;
    if (wanted == null) current = slider.value = place.step;
    const e = place.episode;
    summary.replaceChildren(facts([
      [noun, `${count(place.step + 1)} of ${count(place.total)}`], ["Id", String(id)], ["Priority", number(row.priority)],
      ["Total reward", e?.reward != null && number(e.reward)], ["Episode", e && ending(e)], ["Version", count(place.version)],
    ]));
    values.replaceChildren(one.show(row));
    const link = (other) => h("a", { href: view.changed({ id: other.id }), "aria-current": other.id === id && "step", "data-focus": `row${other.id}` }, String(other.id));
    const cells = (other, i) => [count(place.first + i + 1), link(other), number(other.priority), ...near.cells(other)];
    around.replaceChildren(table([numeric(noun), numeric("Id"), numeric("Priority"), ...near.columns], rows.map(cells)), near.note || "");

    // The address follows without loading the view again, so that the pictures do not flicker.
    view.query.set("id", id);
    if (!view.signal.aborted) history.replaceState(null, "", view.changed({}));
  }

  function explain(error) {
    if (error.code !== "not_found") return h("div", { class: "failed", role: "alert" }, error.message);
    return [empty(error.message), note("A full buffer drops its oldest rows. Choose a tagged version to look at rows that stay.")];
  }

  // One step loads at a time. Of those that are asked for meanwhile, only the last is loaded.
  async function go(step) {
    wanted = slider.value = step;
    if (isMoving) return;
    isMoving = true;
    values.setAttribute("aria-busy", "true");
    try {
      while (wanted != null) {
        const skip = wanted - current;
        wanted = null;
        await show(skip);
      }
    } catch (error) {
      wanted = null;
      values.replaceChildren(h("div", {}, explain(error)));
    }
    values.removeAttribute("aria-busy");
    isMoving = false;
  }

  async function load() {
    try {
      await show(0);
    } catch (error) {
      if (error.code === "not_found") return explain(error);
      throw error;
    }
    const button = (label, by) => h("button", { type: "button", onclick: () => go(slider.valueAsNumber + by) }, label);
    const chooser = spec.fields.some((f) => layoutOf(f, spec)) && view.form(field("Pictures", select("pictures", view.params.pictures ?? "", PICTURES)));
    return [
      summary, h("div", { class: "stepper" }, button("Previous", -1), slider, button("Next", 1)), values,
      chooser, h("h3", {}, `${noun}s around it`), around,
    ];
  }

  return [h("p", { class: "back" }, h("a", { href: view.changed({ id: "" }) }, "← The whole buffer")), view.panel(null, load)];
}
