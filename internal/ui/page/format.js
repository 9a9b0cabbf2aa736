// Words numbers, sizes and times.

export const count = (n) => n.toLocaleString("en-US");

export const counted = (n, noun, plural = `${noun}s`) => `${count(n)} ${Number(n) === 1 ? noun : plural}`;

/** Gives an integer whole, and any other number to five digits. NaN and the infinities arrive as text. */
export const number = (x) => (typeof x !== "number" || Number.isInteger(x) ? String(x) : String(Number(x.toPrecision(5))));

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return power ? `${(n / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${n} B`;
}

export const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;

export const shape = (sizes) => (sizes?.length ? sizes.map(count).join(" × ") : "scalar");

/** Gives a time in RFC 3339 as the command does, in UTC and to the second. */
export const time = (text) => new Date(text).toISOString().slice(0, 19).replace("T", " ");
