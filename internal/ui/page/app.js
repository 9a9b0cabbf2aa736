// Shows the view that the address names, and keeps the bar at the top up to date.

import { call } from "./api.js";
import { badge, empty, field, h, input, own } from "./dom.js";
import { count } from "./format.js";
import { View } from "./view.js";

// Each is a module in views, whose default export takes a View and returns its elements.
const MODULES = {
  overview: "overview", history: "history", diff: "diff", curves: "curves", dict: "state", list: "state",
  graph: "graph", tensor: "tensor", group: "tensor", replay: "replay", text: "text",
};
const PLACES = { overview: "Overview", history: "History", curves: "Curves" };
// It is longer than a service waits for another client, so the page does not keep one alive.
const POLL_MILLISECONDS = 2000;

const main = document.getElementById("view");
const file = h("span", { class: "file" });
const state = h("span", { class: "state" });
let view, head, focusWanted;

function drawBar() {
  const link = ([kind, title]) => h("a", { href: view.to(kind), "aria-current": view.kind === kind && "page" }, title);
  const version = view.form(field("Version", input("at", view.at, { placeholder: "newest", size: 9 })));
  const back = view.at && h("a", { href: view.changed({ at: "" }) }, "Back to the newest");
  const parts = [h("strong", {}, "Ladle"), file, h("nav", { "aria-label": "Views" }, Object.entries(PLACES).map(link)), h("div", { class: "version" }, version, back, state)];
  document.getElementById("bar").replaceChildren(...parts);
  document.body.classList.toggle("past", Boolean(view.at));
}

// A control is known across redraws by its name, its data-focus, or a button's words.
const focusKey = (element) => element.dataset?.focus || element.name || (element.tagName === "BUTTON" && element.textContent);

function restoreFocus() {
  const controls = focusWanted ? [...document.querySelectorAll("a[href], input, select, button, [data-focus]")] : [];
  const control = controls.find((one) => focusKey(one) === focusWanted);
  if (control && document.activeElement === main) control.focus();
}

function show() {
  const before = view;
  before?.close();
  const shown = (view = new View(location.hash));
  const isSame = before?.kind === view.kind && before?.name === view.name;
  focusWanted = isSame && focusKey(document.activeElement);
  // Keeping the height keeps the place on the page while its panels load again.
  main.style.minHeight = isSame ? `${scrollY + innerHeight - main.offsetTop}px` : "";
  document.title = [view.name ?? PLACES[view.kind] ?? view.kind, "Ladle"].join(" · ");
  drawBar();
  const load = async () => {
    if (!Object.hasOwn(MODULES, shown.kind)) return empty("There is no such view.");
    return (await import(`./views/${MODULES[shown.kind]}.js`)).default(shown);
  };
  main.replaceChildren(...h("div", {}, view.name != null && h("h1", {}, own(view.name), badge(view.kind)), view.panel(null, load)).childNodes);
  if (!isSame) scrollTo(0, 0);
  if (before) main.focus({ preventScroll: true });
  restoreFocus();
}

async function poll() {
  try {
    const before = head;
    if (!document.hidden || !head) head = await call("head");
    file.replaceChildren(own(head.path));
    state.replaceChildren(`newest ${count(head.version)}`);
    state.className = "state";
    if (before && before.version !== head.version) await view.advance(head.version);
  } catch (error) {
    state.replaceChildren(error.code === "locked" ? "held by a program that does not serve it" : "cannot be reached");
    state.className = "state away";
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

addEventListener("hashchange", show);
main.addEventListener("loaded", restoreFocus);
show();
poll();
