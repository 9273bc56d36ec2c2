// A server on the official SDK that speaks only the stateless revision.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

function server() {
  const server = new McpServer({ name: "stateless", version: "1" });
  const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
  server.registerTool("greet", { description: "Greets a region.", inputSchema }, ({ region }) => ({
    content: [{ type: "text", text: `Hello, ${region}` }],
  }));
  return server;
}

if (process.argv[2] === "http") {
  createServer(toNodeHandler(createMcpHandler(server, { legacy: "reject" }))).listen();
} else {
  serveStdio(server, { legacy: "reject" });
}
