// Serves a server that has only stdio over Streamable HTTP, with the official SDK's transports.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const sessions = new Map();

async function openSession() {
  const server = new StdioClientTransport({
    command: process.execPath,
    args: process.argv.slice(2),
  });
  const client = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
    onsessioninitialized: (id) => sessions.set(id, client),
  });
  server.onmessage = (message) => client.send(message);
  client.onmessage = (message) => server.send(message);
  await server.start();
  return client;
}

createServer(async (request, response) => {
  const session = sessions.get(request.headers["mcp-session-id"]) ?? (await openSession());
  await session.handleRequest(request, response);
}).listen();
