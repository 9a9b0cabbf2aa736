// What a view is given: its address, the version that it shows, and the means to load and to link.

import { call } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";

/** Returns the address of a view, which is #KIND?KEY=VALUE&…. An empty value is left out, and a list repeats its key. */
export function address(kind, params) {
  const pairs = Object.entries(params).flatMap(([key, values]) => [values].flat().map((value) => [key, value]));
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return `#${kind}${query && `?${query}`}`;
}

function failure(error, retry) {
  return h("div", { class: "failed", role: "alert" }, h("p", {}, error.message), h("button", { type: "button", onclick: retry }, "Try again"));
}

export class View {
  #stop = new AbortController();
  #followers = [];

  constructor(hash) {
    const [, kind, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
    this.kind = kind || "overview";
    this.query = new URLSearchParams(query);
    this.params = Object.fromEntries(this.query);
    this.name = this.params.name;
    /** The version or tag that was chosen. Without one, the view shows the newest. */
    this.at = this.params.at;
    /** It is aborted when another view takes this one's place. */
    this.signal = this.#stop.signal;
  }

  close() {
    this.#stop.abort();
  }

  /** Calls a route at the view's version, unless the arguments name another. */
  read(route, args = {}) {
    return call(route, { at: this.at, ...args }, this.signal);
  }

  /** Calls a route that takes no version. */
  call(route, args = {}) {
    return call(route, args, this.signal);
  }

  /** Returns a parameter that is a whole number. */
  integer(key, otherwise = 0) {
    return /^\d+$/.test(this.params[key] ?? "") ? Number(this.params[key]) : otherwise;
  }

  /** Returns this view's address with some parameters changed. */
  changed(params) {
    return address(this.kind, { ...Object.fromEntries([...this.query.keys()].map((key) => [key, this.query.getAll(key)])), ...params });
  }

  /** Returns the address of another view at the same version. */
  to(kind, params = {}) {
    return address(kind, { at: this.at, ...params });
  }

  /** Makes a form whose fields become parameters. `also` has others to set then, such as the first page. */
  form(controls, button, also = {}) {
    const submit = (event) => {
      event.preventDefault();
      const named = [...event.target.elements].filter((control) => control.name);
      const values = named.map((c) => [c.name, c.type === "checkbox" && !c.checked ? "" : c.value]);
      location.hash = this.changed({ ...also, ...Object.fromEntries(values) });
    };
    return h("form", { onsubmit: submit }, controls, button && h("button", {}, button));
  }

  /** Links to the other pages of a list. The parameter `key` has the index of the first item that is shown. */
  pager(key, size, total) {
    const first = this.integer(key);
    const link = (label, to, enabled) => h("a", { class: "button", href: enabled && this.changed({ [key]: to || "" }), "data-focus": key + label }, label);
    const shown = `${count(Math.min(first + 1, total))} to ${count(Math.min(first + size, total))} of ${count(total)}`;
    const last = Math.floor((total - 1) / size) * size;
    const links = [link("First", 0, first > 0), link("Previous", Math.max(first - size, 0), first > 0), h("span", {}, shown)];
    links.push(link("Next", first + size, first + size < total), link("Last", last, first + size < total));
    return (total > size || first > 0) && h("nav", { class: "pager", "aria-label": "Pages" }, links);
  }

  /** Has a function called with each new version while the view shows the newest. One call ends before the next begins. */
  follow(follower) {
    if (!this.at) this.#followers.push(follower);
  }

  async advance(version) {
    await Promise.allSettled(this.#followers.map((follower) => follower(version)));
  }

  /**
   * Makes a section that says that it is loading, and then has what `load` returns, or why that failed.
   * A `live` one is loaded again at each new version, or if the keyboard is in it, once that has left.
   */
  panel(title, load, { live = false } = {}) {
    const body = h("div", { "aria-busy": "true" }, h("p", { class: "loading", role: "status" }, "Loading…"));
    const fill = async () => {
      try {
        body.replaceChildren(...h("div", {}, await load()).childNodes);
      } catch (error) {
        if (this.signal.aborted) return;
        body.replaceChildren(failure(error, fill));
      }
      body.removeAttribute("aria-busy");
      body.dispatchEvent(new Event("loaded", { bubbles: true }));
    };
    const first = fill();
    let isStale = false;
    const catchUp = () => {
      if (!isStale || body.contains(document.activeElement)) return;
      isStale = false;
      return fill();
    };
    if (live) {
      this.follow(() => first.then(() => ((isStale = true), catchUp())));
      body.addEventListener("focusout", () => setTimeout(catchUp)); // by when the focus has arrived elsewhere
    }
    return h("section", {}, title && h("h2", {}, title), body);
  }
}
