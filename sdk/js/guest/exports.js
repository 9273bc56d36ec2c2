// The component's exports: `toolcell:plugin/tools`, over the registered tools.
import { ToolError } from "../error.js";
import { parseJson, toJson } from "../json.js";
import { call, schemaText, tools } from "../registry.js";
import { messageOf } from "./missing.js";

const NO_ARGUMENTS = { type: "object", properties: {}, additionalProperties: false };

/**
 * @param {string} version
 * @param {string | undefined} requestedPolicy
 * @param {(error: unknown) => void} report Shows the author what a tool has thrown.
 * @returns {{describe(): object, call(name: string, args: string): Promise<object[]>}}
 */
export function exported(version, requestedPolicy, report) {
  // At build time, so that a schema that cannot be written fails the build.
  const declared = [...tools.values()].map((tool) => ({
    name: tool.name,
    description: tool.description,
    inputSchema: schemaText(tool.input ?? NO_ARGUMENTS, "input"),
    outputSchema: tool.output && schemaText(tool.output, "output"),
    examples: (tool.examples ?? []).map((example) => toJson(example)),
    effect: tool.effect,
  }));
  return {
    describe: () => ({ version, tools: declared, requestedPolicy }),
    call: (name, args) => run(name, args, report),
  };
}

/**
 * @param {string} name
 * @param {string} args
 * @param {(error: unknown) => void} report
 * @returns {Promise<object[]>}
 */
async function run(name, args, report) {
  try {
    const value = await call(name, parseArguments(args));
    return [await content(value, Boolean(tools.get(name)?.output))];
  } catch (error) {
    if (error instanceof ToolError) {
      throw {
        errorCode: String(error.code),
        message: error.message,
        retryable: Boolean(error.retryable),
      };
    }
    if (error instanceof Error) report(error);
    throw { errorCode: "tool_error", message: messageOf(error), retryable: false };
  }
}

/**
 * A tool expects a `number`, so it cannot be given a `BigInt` in place of one.
 * @param {string} text
 * @returns {object}
 */
function parseArguments(text) {
  try {
    return parseJson(text, (written, nearest, key) => {
      const advice = Number.isFinite(nearest)
        ? `would be rounded; write ${nearest.toExponential()} if that is near enough`
        : "is out of a float's range";
      throw new RangeError(`${key}: ${written} ${advice}`);
    });
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    const message = `${error.message}; pass it as a string if one is allowed`;
    throw new ToolError("invalid_arguments", message, { retryable: true });
  }
}

/**
 * @param {unknown} value
 * @param {boolean} hasSchema
 * @returns {Promise<object>}
 */
async function content(value, hasSchema) {
  if (value instanceof Blob) {
    const bytes = new Uint8Array(await value.arrayBuffer());
    return { tag: "blob", val: { mediaType: value.type || "application/octet-stream", bytes } };
  }
  // Some providers refuse an empty result.
  if (value === undefined || (typeof value === "string" && !hasSchema)) {
    return { tag: "text", val: value ?? "done" };
  }
  try {
    return { tag: "json", val: toJson(value) };
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new ToolError("invalid_output", `the result cannot be sent: ${error.message}`);
  }
}
