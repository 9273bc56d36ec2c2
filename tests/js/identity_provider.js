// A real identity provider on loopback: `oidc-provider`, with its own pages for signing in.
// It lets any client register, and puts `alice` in the group `support`.
import { once } from "node:events";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const { port } = server.address();
const { privateKey } = await generateKeyPair("RS256", { extractable: true });
const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [await exportJWK(privateKey)] },
  scopes: ["openid", "offline_access", "tools"],
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: () => ({ scope: "tools", accessTokenFormat: "jwt" }),
    },
  },
  extraTokenClaims: (_, token) => ({ groups: token.accountId === "alice" ? ["support"] : [] }),
});
server.on("request", provider.callback());
console.error(`listening on ${port}.`);
