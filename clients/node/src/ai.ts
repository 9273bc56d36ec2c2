// Tools for the Vercel AI SDK.

import { jsonSchema, type ToolSet, tool } from "ai";
import type { Toolbox } from "./toolbox.js";

/** The toolbox's tools, for `generateText({ tools })`, `streamText` or an agent. */
export async function tools(toolbox: Toolbox): Promise<ToolSet> {
  const adapted: ToolSet = {};
  for (const { function: declared } of await toolbox.tools("openai")) {
    adapted[declared.name] = tool({
      description: declared.description,
      inputSchema: jsonSchema<object>(declared.parameters),
      // In strict mode the model fills in every optional parameter.
      strict: false,
      execute: (input, { abortSignal }) =>
        toolbox.callForModel(declared.name, JSON.stringify(input), { signal: abortSignal }),
    });
  }
  return adapted;
}
