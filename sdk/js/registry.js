// The tools that `tool` has registered, calls to them, and the JSON that goes in and out.
import { ToolError } from "./error.js";

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description Tells the model what the tool does and when to use it.
 * @property {object} [input] JSON Schema of the arguments, or a Standard JSON Schema such as Zod's.
 * @property {object} [output] The same, for the JSON that is returned.
 * @property {"read-only" | "writes" | "destructive"} [effect] By default `writes`.
 * @property {object[]} [examples] Sample arguments.
 * @property {(args: any) => unknown} run Returns or resolves to a string for text, a `Blob`, or
 *   anything else for JSON.
 */

const EFFECTS = ["read-only", "writes", "destructive"];

/** @type {Map<string, Tool>} */
export const tools = new Map();

/**
 * Adds a tool to the plugin.
 * @param {Tool} definition
 * @returns {Tool}
 */
export function tool(definition) {
  const { name, description, effect = "writes", run } = definition;
  if (!name || !description || typeof run !== "function") {
    throw new TypeError(`the tool \`${name}\` needs a name, a description and a run function`);
  }
  if (!EFFECTS.includes(effect)) {
    throw new TypeError(`the effect of \`${name}\` must be one of ${EFFECTS.join(", ")}`);
  }
  if (tools.has(name)) {
    throw new TypeError(`there are two tools called \`${name}\``);
  }
  tools.set(name, { ...definition, effect });
  return definition;
}

/**
 * Calls a tool, as the host does once the arguments have passed its schema. Use it in tests.
 * @param {string} name
 * @param {object} args
 * @returns {Promise<unknown>}
 */
export async function call(name, args) {
  const found = tools.get(name);
  if (!found) {
    throw new ToolError("unknown_tool", `there is no tool \`${name}\``);
  }
  // A schema library has defaults and checks of its own.
  const checked = (await standard(found.input)?.validate(args)) ?? { value: args };
  if (checked.issues) {
    const faults = checked.issues.map((/** @type {{message: string}} */ issue) => issue.message);
    throw new ToolError("invalid_arguments", faults.join("; "), { retryable: true });
  }
  return found.run(checked.value);
}

/**
 * @param {object} schema
 * @param {"input" | "output"} side
 * @returns {string}
 */
export function schemaText(schema, side) {
  const derived = standard(schema)?.jsonSchema[side]({ target: "draft-2020-12" });
  if (!derived) return toJson(schema);
  return JSON.stringify(derived, side === "output" ? withoutUnmetFormat : undefined);
}

/**
 * Clients check formats, and these are stricter than a library's types of the same name: a `uri`
 * and an `email` are ASCII, and a `duration` has no fraction.
 * @this {any} The schema that holds the keyword.
 * @param {string} key
 * @param {any} value
 * @returns {unknown}
 */
function withoutUnmetFormat(key, value) {
  const isFormat = key === "format" && this.type === "string";
  return isFormat && ["uri", "email", "duration"].includes(value) ? undefined : value;
}

/**
 * @param {object | undefined} schema
 * @returns {any}
 */
function standard(schema) {
  return schema && Reflect.get(schema, "~standard");
}

// The engine is interpreted, so what runs for every value of a large JSON text is kept short.
const MAX_SAFE = Number.MAX_SAFE_INTEGER;

/**
 * As `JSON.parse`, but a whole number that would be rounded is given to `inexact`, as written.
 * Throws a `RangeError` for a number that would become infinity or zero.
 * @param {string} text
 * @param {(written: string, nearest: number, key: string) => unknown} inexact
 * @returns {any}
 */
export function parseJson(text, inexact) {
  if (!mayBeInexact(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: any) => unknown} */
  const revive = (key, value, context) => {
    if (typeof value !== "number") return value;
    if (value !== 0 && value <= MAX_SAFE && value >= -MAX_SAFE) return value;
    const written = context.source;
    if (written === "0" || isKept(written, value)) return value;
    if (value === 0 || (!Number.isFinite(value) && !isInteger(written))) {
      throw new RangeError(`${key}: ${written} is out of a float's range`);
    }
    return inexact(written, value, key);
  };
  return JSON.parse(text, revive);
}

/**
 * Whether a number in it may be past 2 ** 53, or too near to zero. Three scans cost less than one.
 * @param {string} text
 * @returns {boolean}
 */
function mayBeInexact(text) {
  return (
    /(?:^|[[,:\s-])\d{16}/.test(text) ||
    /[eE](?:\+?\d+|-\d{3,})\s*(?:[,\]}]|$)/.test(text) ||
    text.includes("0".repeat(200))
  );
}

/** @type {(written: string) => boolean} */
export const isInteger = (written) => !/[.eE]/.test(written);

/**
 * Whether the double has the digits that were written.
 * @param {string} written
 * @param {number} value
 * @returns {boolean}
 */
function isKept(written, value) {
  // JavaScript writes an integer out below 1e21, so there a nearby one could pass for it.
  if (Math.abs(value) < 1e21 && isInteger(written)) {
    return BigInt(written) === BigInt(value) && BigInt(String(value)) === BigInt(value);
  }
  return significantDigits(written) === significantDigits(String(value));
}

/**
 * @param {string} number
 * @returns {string}
 */
function significantDigits(number) {
  return number.replace(/[eE].*|[-.]/g, "").replace(/^0+|0+$/g, "");
}

/**
 * As `JSON.stringify`, but it writes a `BigInt`, a `Map` and a `Set`, and throws a `TypeError` for
 * what would become `null` or `{}`.
 * @param {unknown} root
 * @returns {string}
 */
export function toJson(root) {
  const text = JSON.stringify(root, writable);
  if (text === undefined) throw new TypeError(`JSON has no form for a ${typeof root}`);
  return text;
}

/**
 * @this {any} The object or array that holds the value.
 * @param {string} key
 * @param {unknown} value
 * @returns {unknown}
 */
function writable(key, value) {
  if (typeof value === "number") {
    if (value <= MAX_SAFE && value >= -MAX_SAFE) return value;
    if (!Number.isFinite(value)) throw new TypeError(`JSON has no form for ${value}`);
    // Written out, 2 ** 64 would end in 000, and pass for an exact integer.
    return String(value) === String(BigInt(value)) ? value : rawJson(value.toExponential());
  }
  if (typeof value !== "object") return typeof value === "bigint" ? rawJson(`${value}`) : value;
  if (value === null) {
    if (this[key] instanceof Date) throw new TypeError("a date is invalid");
    return value;
  }
  if (value.constructor === Object || value.constructor === Array) return value;
  if (value instanceof Set) return [...value];
  if (value instanceof Map) {
    if ([...value.keys()].some((name) => typeof name === "object")) {
      throw new TypeError("JSON has no form for a Map whose keys are objects");
    }
    return Object.fromEntries(value);
  }
  if (value instanceof Promise || value instanceof Blob || value instanceof ArrayBuffer) {
    throw new TypeError(`JSON has no form for the ${value.constructor.name} in \`${key}\``);
  }
  return value;
}

/** @type {(text: string) => unknown} */
const rawJson = Reflect.get(JSON, "rawJSON");
