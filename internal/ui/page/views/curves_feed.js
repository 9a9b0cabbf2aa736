// Keeps the curves of one dict or list up to date, by fetching only the positions that it has not seen.

import { INDEX, stepField, zoomed } from "./curves_axis.js";

// A field that counts steps is looked for in this many of a list's newest items.
const PROBED = 200;
// A curve with more points than this is thinned again, to two for each of STRETCHES.
const MOST_POINTS = 6000;
const STRETCHES = 1500;

/** Keeps the lowest and the highest point and one gap of each stretch of x, and the first and the last point. */
function thin(points) {
  const start = points[0][0];
  const width = (points.at(-1)[0] - start) / STRETCHES || 1;
  const kept = new Set([points[0], points.at(-1)]);
  for (const stretch of Map.groupBy(points, ([x]) => Math.floor((x - start) / width)).values()) {
    const numbers = stretch.filter(([, y]) => y != null).sort((a, b) => a[1] - b[1]);
    kept.add(numbers[0]).add(numbers.at(-1)).add(stretch.find(([, y]) => y == null));
  }
  return points.filter((point) => kept.has(point));
}

export class Feed {
  /** It maps each field to {points, count, nonFinite, firstGap, withoutX, lastX, fallsAt}. A point is [x, y], and a gap has a null y. */
  curves = new Map();
  /** The field that serves as x. Without one, x is the position. */
  x;
  /** It is {x, fallsAt} or {x, lacking} if the field x could not serve, so that the index does. */
  refusal;
  #view;
  #request;
  #chosenX;
  #cursor;

  /** `last` is how many of the newest positions to start with, or 0 for all. The address gives x and its range. */
  constructor(view, { kind, name, fields, last }) {
    Object.assign(this, { kind, name, ...zoomed(view) });
    this.#view = view;
    this.#chosenX = kind === "list" ? view.params.x : INDEX;
    this.#request = { name, fields, from: this.from, to: this.to, first: last ? -last : 0 };
    this.#reset();
  }

  /** It says what x counts. */
  get unit() {
    return this.x ?? (this.kind === "list" ? INDEX : "revision");
  }

  #reset(refusal) {
    this.curves.clear();
    this.#cursor = null;
    this.x = refusal || this.#chosenX === INDEX ? undefined : this.#chosenX || undefined;
    Object.assign(this, { refusal, first: null, isThinned: false, hasMore: false, rollbacks: 0, isBehind: true });
  }

  /** Fetches the next points. The server reads for a bounded time, so it may still be behind afterwards. */
  async fetch() {
    if (!this.#chosenX && !this.refusal && !this.next) this.#cursor = null; // the list was empty, so its x is still to be found
    if (!this.#chosenX && !this.refusal && !this.#cursor) {
      this.x = stepField((await this.#view.read("list/curves", { name: this.name, first: -PROBED })).curves);
      if (String(this.#request.fields) === this.x) this.x = undefined; // a step against itself says nothing
    }
    const reply = await this.#view.read(`${this.kind}/curves`, { ...this.#request, x: this.x, ...this.#cursor });
    if (reply.outdated) {
      this.#reset();
      return this.fetch();
    }
    this.#cursor = { first: reply.next, object: reply.object, since: reply.revision };
    this.first ??= reply.first;
    this.next = reply.next;
    this.end = reply.end;
    this.isBehind = reply.next < reply.end;
    this.isThinned ||= reply.thinned;
    this.hasMore ||= reply.more_curves;
    this.rollbacks += reply.rollbacks;
    for (const part of reply.curves) this.#extend(part);
    const refusal = this.x && this.#refuseX();
    if (refusal) {
      this.#reset(refusal);
      return this.fetch();
    }
  }

  // An x that falls would mix two passes into one line. One that the user did not choose must not hide a curve's values either.
  #refuseX() {
    for (const [field, { fallsAt, withoutX, lastX }] of this.curves) {
      if (fallsAt != null) return { x: this.x, fallsAt };
      const isLoneValue = withoutX === 1 && lastX == null && !this.#request.fields; // such as a final score, which gets no chart
      if (!this.#chosenX && withoutX > 0 && !isLoneValue) return { x: this.x, lacking: field };
    }
  }

  #extend({ field, x, y, gaps, count, non_finite: nonFinite, without_x: withoutX, course }) {
    const curve = this.curves.get(field) ?? { points: [], count: 0, nonFinite: 0, withoutX: 0 };
    this.curves.set(field, curve);
    curve.count += count;
    curve.nonFinite += nonFinite;
    curve.withoutX += withoutX;
    curve.firstGap ??= gaps[0];
    if (course) {
      curve.fallsAt ??= course.first_x < curve.lastX ? course.first : course.falls_at;
      curve.lastX = course.last_x;
    }
    const points = x.map((at, i) => [Number(at), Number(y[i])]);
    curve.points = curve.points.concat(points, gaps.map((at) => [Number(at), null])).sort((a, b) => a[0] - b[0]);
    if (curve.points.length > MOST_POINTS) {
      curve.points = thin(curve.points);
      this.isThinned = true;
    }
  }
}
