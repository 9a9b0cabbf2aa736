// Keeps the curves of one dict or list up to date, by fetching only the positions that it has not seen.

// A curve with more points than this is thinned again, to two for each of STRETCHES.
const MOST_POINTS = 6000;
const STRETCHES = 1500;

/** Keeps the lowest and the highest point and one gap of each stretch of x, and the last point. */
function thin(points) {
  const start = points[0][0];
  const width = (points.at(-1)[0] - start) / STRETCHES || 1;
  const kept = new Set([points.at(-1)]);
  for (const stretch of Map.groupBy(points, ([x]) => Math.floor((x - start) / width)).values()) {
    const numbers = stretch.filter(([, y]) => y != null).sort((a, b) => a[1] - b[1]);
    kept.add(numbers[0]).add(numbers.at(-1)).add(stretch.find(([, y]) => y == null));
  }
  return points.filter((point) => kept.has(point));
}

export class Feed {
  /** It maps each field to {points, count, nonFinite, firstGap, last}. A point is [x, y], and a gap has a null y. */
  curves = new Map();
  #view;
  #request;
  #cursor;

  /** `last` is how many of the newest positions to start with, or 0 for all. */
  constructor(view, { kind, name, fields, x, last }) {
    Object.assign(this, { kind, name });
    this.#view = view;
    this.#request = { name, fields, x: kind === "list" ? x : undefined, first: last ? -last : 0 };
    this.#reset();
  }

  #reset() {
    this.curves.clear();
    this.#cursor = null;
    Object.assign(this, { first: null, isThinned: false, hasMore: false, rollbacks: 0, isBehind: true });
  }

  /** Fetches the next points. The server reads for a bounded time, so it may still be behind afterwards. */
  async fetch() {
    const reply = await this.#view.read(`${this.kind}/curves`, { ...this.#request, ...this.#cursor });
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
  }

  #extend({ field, x, y, gaps, count, non_finite: nonFinite }) {
    const curve = this.curves.get(field) ?? { points: [], count: 0, nonFinite: 0 };
    this.curves.set(field, curve);
    curve.count += count;
    curve.nonFinite += nonFinite;
    curve.firstGap ??= gaps[0];
    curve.points = curve.points.concat(x.map((at, i) => [at, y[i]]), gaps.map((at) => [at, null])).sort((a, b) => a[0] - b[0]);
    if (curve.points.length > MOST_POINTS) {
      curve.points = thin(curve.points);
      this.isThinned = true;
    }
  }
}
