// Makes the elements that the views share. Every string becomes a text node, so nothing of the file's is ever markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const [key, v] of Object.entries(value)) element.style.setProperty(key, v);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/** Makes an element. An attribute that starts with "on" is a listener, and `style` is an object. */
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Shows a name, a key or a message. Its control characters are spelled out, and its direction stays its own. */
export const own = (text) =>
  h("bdi", {}, String(text).replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`));

export const empty = (...words) => h("p", { class: "empty" }, words);

export const note = (...words) => h("p", { class: "note" }, words);

export const badge = (...words) => h("span", { class: "badge" }, words);

/** Lays out [label, value] pairs, and leaves out those without a value. */
export const facts = (pairs) =>
  h("dl", { class: "facts" }, pairs.filter(([, v]) => v != null && v !== false).map(([k, v]) => h("div", {}, h("dt", {}, k), h("dd", {}, v))));

/** Makes a table. A column is its title, or `numeric(title)`. */
export function table(columns, rows) {
  const kind = (i) => (columns[i]?.numeric ? "numeric" : null);
  const head = h("tr", {}, columns.map((column, i) => h("th", { scope: "col", class: kind(i) }, column.numeric ? column.title : column)));
  const body = rows.map((row) => h("tr", {}, row.map((cell, i) => h("td", { class: kind(i) }, cell))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

export const numeric = (title) => ({ title, numeric: true });

/** Draws a share from 0 to 1. */
export const meter = (share, label) =>
  h("span", { class: "meter", role: "img", "aria-label": label }, h("span", { style: { width: `${100 * Math.min(share || 0, 1)}%` } }));

export const field = (label, control) => h("label", {}, h("span", {}, label), control);

export const input = (name, value, attributes) => h("input", { name, value, autocomplete: "off", spellcheck: "false", ...attributes });

/** Makes a menu. An option is its value, or [value, label]. A change submits its form. */
export function select(name, value, options) {
  const items = options.map((o) => (Array.isArray(o) ? o : [o, o])).map(([v, label]) => h("option", { value: v, selected: v === value }, label));
  return h("select", { name, onchange: (event) => event.target.form?.requestSubmit() }, items);
}

/** Shows code with a button that copies it. */
export function copyable(code) {
  const shown = h("code", {}, code);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(shown);
    await navigator.clipboard.writeText(code);
    target.textContent = "Copied";
  };
  return h("div", { class: "copyable" }, h("pre", {}, shown), h("button", { type: "button", onclick: copy }, "Copy"));
}
