// The benchmark's tool with no sandbox, on the official TypeScript SDK. A port selects HTTP.
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const declaration = {
  description: "Adds two integers.",
  inputSchema: z.object({ a: z.int(), b: z.int() }),
  outputSchema: z.object({ sum: z.int() }),
};

function server() {
  const server = new McpServer({ name: "bench", version: "1" });
  server.registerTool("add", declaration, ({ a, b }) => {
    const result = { sum: a + b };
    return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
  });
  return server;
}

if (process.argv[2]) {
  const [{ createServer }, { toNodeHandler }] = [
    await import("node:http"),
    await import("@modelcontextprotocol/node"),
  ];
  createServer(toNodeHandler(createMcpHandler(server))).listen(
    Number(process.argv[2]),
    "127.0.0.1",
  );
} else {
  await server().connect(new StdioServerTransport());
}
