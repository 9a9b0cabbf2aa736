// The objects of a version, and what takes the space.

import { badge, empty, facts, h, meter, numeric, own, table } from "../dom.js";
import { bytes, count } from "../format.js";

export default function overview(view) {
  const objects = async () => {
    const [{ objects }, storage] = await Promise.all([view.read("ls"), view.read("inspect")]);
    if (!objects.length) return empty("This version has no objects.");
    const sizes = new Map(storage.objects.map((o) => [o.name, o.bytes]));
    const row = (o) => [
      h("a", { href: view.to(o.kind, { name: o.name }) }, own(o.name)), badge(o.kind), own(o.summary), count(o.changed),
      bytes(sizes.get(o.name)), meter(sizes.get(o.name) / storage.file_bytes, "share of the file"),
    ];
    return [
      facts([["Version", count(storage.version)], ["Objects", count(objects.length)], ["File", bytes(storage.file_bytes)]]),
      table(["Name", "Kind", "Content", numeric("Changed"), numeric("Size"), "Share"], objects.map(row)),
    ];
  };
  return [h("h1", {}, "Overview"), view.panel(null, objects)];
}
