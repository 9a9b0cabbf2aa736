// Draws the fields that look like images.

import { h } from "../dom.js";
import { number } from "../format.js";

const MAX_PLANES = 64;
const product = (sizes) => sizes.reduce((n, size) => n * size, 1);

/**
 * Says how a field's values lie in a picture, or returns null if it is none. Its height and width are the two neighbouring
 * dimensions whose smaller is the largest, and the others count planes. Three planes make a colour frame if the last of those
 * dimensions is 3, unless it is the one of a stack. A `choice` of "grey", "colour" or "numbers" overrules the shape.
 */
export function layoutOf({ name, dtype, shape }, spec, choice) {
  if (shape.length < 2 || shape[0] === null || choice === "numbers") return null;
  const sides = shape.slice(1).map((size, i) => Math.min(size, shape[i]));
  const axis = sides.lastIndexOf(Math.max(...sides));
  const [outer, inner] = [shape.slice(0, axis), shape.slice(axis + 2)];
  const planes = product(outer) * product(inner);
  if (sides[axis] < (dtype === "uint8" || dtype === "bool" ? 5 : 16) || planes > MAX_PLANES) return null;
  const others = [...outer.slice(spec.episodes?.stacked?.includes(name) ? 1 : 0), ...inner].filter((size) => size > 1);
  const isColour = choice === "colour" ? planes % 3 === 0 : choice !== "grey" && others.at(-1) === 3;
  return { height: shape[axis], width: shape[axis + 1], stride: product(inner), planes, isColour, isBytes: dtype === "uint8" };
}

// Bytes go from 0 to 255, unless all are so small that the picture would be black. Other values go from the least to the largest.
function rangeOf(values, isBytes) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value < low && value > -Infinity) low = value;
    if (value > high && value < Infinity) high = value;
  }
  if (isBytes) return [0, high > 0 && high < 16 ? high : 255];
  if (low > high || (low >= 0 && high <= 1)) return [0, 1];
  return [low === high ? Math.min(low, 0) : low, low === high ? Math.max(high, 0) : high];
}

function flatten(data, into = []) {
  for (const item of data) Array.isArray(item) ? flatten(item, into) : into.push(Number(item));
  return into;
}

/** Draws each frame of a value, or only the last, about `side` pixels large. It returns {frames, caption}. */
export function pictures(data, { height, width, stride, planes, isColour, isBytes }, { side, lastOnly = false }) {
  const values = flatten(data);
  const [low, high] = rangeOf(values, isBytes);
  const total = isColour ? planes / 3 : planes;
  const longer = Math.max(height, width);
  const zoom = lastOnly ? side / longer : Math.max(1, Math.round(side / longer));
  let hasGaps = false;
  const draw = (frame) => {
    const image = new ImageData(width, height);
    const starts = [0, 1, 2].map((c) => (isColour ? 3 * frame + c : frame)).map((plane) => Math.floor(plane / stride) * height * width * stride + (plane % stride));
    for (let pixel = 0; pixel < height * width; pixel++) {
      let isFinite = true;
      for (let c = 0; c < 3; c++) {
        const value = values[starts[c] + pixel * stride];
        isFinite &&= Number.isFinite(value);
        image.data[4 * pixel + c] = (255 * (value - low)) / (high - low);
      }
      image.data[4 * pixel + 3] = 255;
      if (!isFinite) image.data.set([255, 0, 255], 4 * pixel);
      hasGaps ||= !isFinite;
    }
    const canvas = h("canvas", { width, height, class: zoom >= 1 && "enlarged", role: "img", "aria-label": `frame ${frame + 1} of ${total}`, style: { width: `${zoom * width}px` } });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  };
  const frames = h("div", { class: "frames" }, lastOnly ? draw(total - 1) : Array.from({ length: total }, (_, frame) => draw(frame)));
  const kind = `${total > 1 ? `${total} frames in ` : "In "}${isColour ? "colour" : "grey"}`;
  return { frames, caption: `${kind}, from ${number(low)} (dark) to ${number(high)} (bright).${hasGaps ? " Magenta is NaN or infinite." : ""}` };
}
