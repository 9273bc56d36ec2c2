// Calls one tool through the official client, which checks the result's schema and its formats.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [name, server] = [process.argv[2], JSON.parse(process.argv[3])];
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport(server));
try {
  await client.listTools();
  console.log(JSON.stringify(await client.callTool({ name, arguments: {} })));
} finally {
  await client.close();
}
