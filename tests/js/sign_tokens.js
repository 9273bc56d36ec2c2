// Signs tokens with `jose`. It reads `{keys, tokens}`, where a key is a private JWK or `{kid, alg}`
// for a new one, and a token is `{kid, claims}`, with perhaps more for its `header`.
// It prints the keys, their public parts and the tokens.
import { json } from "node:stream/consumers";
import { exportJWK, generateKeyPair, importJWK, SignJWT } from "jose";

const asked = await json(process.stdin);
const [keys, signers, tokens] = [[], new Map(), []];
for (const key of asked.keys) {
  if (!key.kty) {
    const { privateKey } = await generateKeyPair(key.alg, { extractable: true });
    Object.assign(key, await exportJWK(privateKey));
  }
  keys.push(key);
  signers.set(key.kid, { alg: key.alg, secret: await importJWK(key) });
}
for (const { kid, claims, header } of asked.tokens) {
  const { alg, secret } = signers.get(kid);
  const named = header?.kid === undefined ? kid : (header.kid ?? undefined);
  tokens.push(
    await new SignJWT(claims).setProtectedHeader({ ...header, alg, kid: named }).sign(secret),
  );
}
const published = keys.map(({ d, p, q, dp, dq, qi, ...open }) => open);
console.log(JSON.stringify({ keys, published, tokens }));
