// Uses a server through the official client, and prints what it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, server] = [process.argv[2], JSON.parse(process.argv[3])];
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
await client.connect(
  server.url
    ? new StreamableHTTPClientTransport(new URL(server.url))
    : new StdioClientTransport(server),
);

const { tools } = await client.listTools();
const added = await client.callTool({ name: "add", arguments: { a: 2, b: 3 } });
const failed = await client.callTool({ name: "add", arguments: { a: 2 } });
const approved = await client.callTool({ name: "destroy", arguments: { target: "it" } });
const seen = {
  revision: client.getNegotiatedProtocolVersion(),
  lists_add: tools.some((tool) => tool.name === "add"),
  sum: added.structuredContent,
  error: failed.isError && JSON.parse(failed.content[0].text),
  approved: approved.content[0].text,
};
await client.close();
console.log(JSON.stringify(seen));
