// The tools that `tool` has registered, and calls to them.
import { ToolError } from "./error.js";
import { toJson } from "./json.js";

/** @typedef {import("./index.js").Tool<any>} Tool */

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
