// The component's exports: `toolcell:plugin/tools`, over the registered tools.
import { ToolError } from "./error.js";
import { call, schemaText, tools } from "./registry.js";
import { source } from "./settings.js";

const NO_ARGUMENTS = { type: "object", properties: {}, additionalProperties: false };

/**
 * @param {string} version
 * @param {string | undefined} requestedPolicy
 * @param {(name: string) => string | undefined} getSetting
 * @returns {object}
 */
export function exported(version, requestedPolicy, getSetting) {
  // At build time, so that a schema that cannot be written fails the build.
  const declared = [...tools.values()].map((tool) => ({
    name: tool.name,
    description: tool.description,
    inputSchema: schemaText(tool.input ?? NO_ARGUMENTS, "input"),
    outputSchema: tool.output && schemaText(tool.output, "output"),
    examples: (tool.examples ?? []).map((example) => JSON.stringify(example)),
    effect: tool.effect,
  }));
  source.get = getSetting;
  return { describe: () => ({ version, tools: declared, requestedPolicy }), call: run };
}

/**
 * @param {string} name
 * @param {string} args
 * @returns {Promise<object[]>}
 */
async function run(name, args) {
  try {
    return [await content(await call(name, JSON.parse(args)), Boolean(tools.get(name)?.output))];
  } catch (error) {
    if (error instanceof ToolError) {
      throw {
        errorCode: String(error.code),
        message: error.message,
        retryable: Boolean(error.retryable),
      };
    }
    if (error instanceof Error) console.error(error.stack);
    throw { errorCode: "tool_error", message: String(error), retryable: false };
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
  return { tag: "json", val: JSON.stringify(value) };
}
