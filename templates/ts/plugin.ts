import { ToolError, tool } from "toolcell-sdk";
import * as z from "zod";

tool({
  name: "greet",
  description: "Greets a person by name.",
  effect: "read-only",
  examples: [{ name: "World" }],
  input: z.object({ name: z.string().describe("Who to greet.") }),
  run({ name }) {
    if (!name.trim()) {
      throw new ToolError("empty_name", "give a name", { retryable: true });
    }
    return `Hello, ${name}!`;
  },
});
