// Signs in with the official client, knowing only the server's URL, and prints what it saw.
import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

const [mode, url, login] = process.argv.slice(2);
const redirectUrl = "http://127.0.0.1/callback";
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => Object.assign(kept, { client }),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => Object.assign(kept, { tokens }),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => Object.assign(kept, { verifier }),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => Object.assign(kept, { discovery }),
  redirectToAuthorization: (page) => Object.assign(kept, { page }),
};

// Does what a person's browser would: follows redirects, and sends each form.
async function browse(page) {
  const cookies = new Map();
  let body;
  while (!page.href.startsWith(redirectUrl)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const reply = await fetch(page, {
      method: body ? "POST" : "GET",
      body,
      headers,
      redirect: "manual",
    });
    for (const cookie of reply.headers.getSetCookie()) {
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    const [location, text] = [reply.headers.get("location"), await reply.text()];
    const prompt = text.match(/name="prompt" value="(\w+)"/)?.[1];
    if (!location && !prompt) throw new Error(text);
    body = location ? undefined : new URLSearchParams({ prompt, login, password: "any" });
    page = new URL(location ?? page, page);
  }
  return page.searchParams;
}

const newClient = () =>
  new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });

const first = newTransport();
const refusal = await newClient()
  .connect(first)
  .catch((error) => error);
if (!(refusal instanceof UnauthorizedError)) throw refusal;
await first.finishAuth(await browse(kept.page));

const client = newClient();
await client.connect(newTransport());
const { tools } = await client.listTools();
const added = await client
  .callTool({ name: "add", arguments: { a: 2, b: 3 } })
  .catch((error) => error);
await client.close();
console.log(
  JSON.stringify({
    tools: tools.map((tool) => tool.name),
    added: added.structuredContent ?? added.data.error_code,
  }),
);
