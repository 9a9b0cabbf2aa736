// Calls the file's routes, which "ladle routes" lists.

// The token leaves the address, so that a bookmark or a shared screen does not have it.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname + location.hash);
}

// An integer that a Number cannot hold becomes a BigInt, and is sent back whole.
function exact(_, value, context) {
  const isLarge = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
  return isLarge ? BigInt(context.source) : value;
}

function parse(text) {
  return /(?<![.\d])\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/** Writes JSON that may have BigInts. */
export function stringify(value, indent) {
  return JSON.stringify(value, (_, v) => (typeof v === "bigint" ? JSON.rawJSON(String(v)) : v), indent);
}

/** Returns a route's reply, or throws an Error with the service's `code` and `reason`. */
export async function call(route, args = {}, signal = undefined) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  let response, text;
  try {
    response = await fetch(`v1/${route}`, { method: "POST", headers, body: stringify(args), signal });
    text = await response.text();
  } catch (error) {
    throw signal?.aborted ? error : new Error("ladle ui does not answer. It may have been stopped, or the tunnel may have closed.");
  }
  if (response.ok) return parse(text);
  const { message, code, reason } = text.startsWith("{") ? JSON.parse(text).error : { message: text };
  throw Object.assign(new Error(message.replace(/‹([^‹›]*)›/g, "$1")), { code, reason });
}
