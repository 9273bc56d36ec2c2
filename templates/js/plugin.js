import { ToolError, tool } from "toolcell-sdk";

tool({
  name: "greet",
  description: "Greets a person by name.",
  effect: "read-only",
  examples: [{ name: "World" }],
  input: {
    type: "object",
    properties: { name: { type: "string", description: "Who to greet." } },
    required: ["name"],
    additionalProperties: false,
  },
  /** @param {{name: string}} args */
  run({ name }) {
    if (!name.trim()) {
      throw new ToolError("empty_name", "give a name", { retryable: true });
    }
    return `Hello, ${name}!`;
  },
});
