// Calls to other tools, which the policy's `[calls]` must allow.
import { ToolError } from "./error.js";
import { parseExactly, toJson } from "./json.js";
import { source } from "./settings.js";

/** The engine's timers and requests get their turn this often while a call is waited for. */
const TURN_MS = 5;

/**
 * What gets each call's outcome, by its id.
 * @type {Map<number, (outcome: any) => void>}
 */
const waiting = new Map();

/** @returns {import("./index.js").tools.Tool[]} */
export function list() {
  return (source.calls?.listTools() ?? []).map((/** @type {any} */ tool) => ({
    ...tool,
    inputSchema: JSON.parse(tool.inputSchema),
    outputSchema: tool.outputSchema && JSON.parse(tool.outputSchema),
  }));
}

/**
 * @param {string} name
 * @param {object} [args]
 * @returns {Promise<any>}
 */
export async function call(name, args = {}) {
  const all = await pieces(name, args);
  const json = all.filter((piece) => piece.tag === "json");
  const values = (json.length === 1 ? json : all).map(valueOfPiece);
  return values.length === 1 ? values[0] : values;
}

/**
 * @param {string} name
 * @param {object} args
 * @returns {Promise<any[]>}
 */
async function pieces(name, args) {
  const id = start(name, toJson(args));
  if (waiting.size === 0) setTimeout(receive);
  const outcome = await new Promise((resolve) => waiting.set(id, resolve));
  if (outcome.tag === "err") throw errorOf(outcome.val);
  return outcome.val;
}

/** @type {(name: string, args: string) => number} */
function start(name, args) {
  if (!source.calls) {
    throw new ToolError("unreachable", "other tools can be called only in a built plugin");
  }
  try {
    return source.calls.start(name, args);
  } catch (error) {
    const refusal = Reflect.get(Object(error), "payload");
    throw refusal ? errorOf(refusal) : error;
  }
}

/** @returns {void} */
function receive() {
  for (let ended = source.calls.wait(TURN_MS); ended; ended = source.calls.wait(0)) {
    waiting.get(ended.call)?.(ended.outcome);
    waiting.delete(ended.call);
  }
  if (waiting.size > 0) setTimeout(receive);
}

/** @type {(piece: any) => unknown} */
function valueOfPiece({ tag, val }) {
  if (tag === "blob") return new Blob([val.bytes], { type: val.mediaType });
  return tag === "json" ? parseExactly(val) : val;
}

/** @type {(error: any) => ToolError} */
function errorOf({ errorCode, message, retryable }) {
  return new ToolError(errorCode, message, { retryable });
}
