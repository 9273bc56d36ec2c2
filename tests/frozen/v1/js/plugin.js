// A plugin written on the first release's JavaScript SDK. It never changes.
import { call, http, setting, ToolError, tool } from "toolcell-sdk";
import * as z from "zod";

tool({
  name: "send",
  description: "Sends a request, and returns the reply's text.",
  examples: [{ method: "GET", url: "https://a.test" }],
  input: z.object({ method: z.string(), url: z.string(), text: z.string().optional() }),
  async run({ method, url, text }) {
    const options = { query: { q: "西 &" }, headers: { "X-Word": setting("WORD") ?? "" } };
    const reply = await http.request(method, url, { ...options, json: text && { text } });
    return reply.throwForStatus().text();
  },
});

tool({
  name: "gather",
  description: "Returns a page with readings of the clocks and random numbers.",
  effect: "read-only",
  input: z.object({ url: z.string() }),
  async run({ url }) {
    const page = (await http.get(url)).text();
    return `${page} ${Date.now()} ${performance.now()} ${crypto.randomUUID()} ${Math.random()}`;
  },
});

tool({
  name: "greeting",
  description: "Returns JSON that is not ASCII.",
  effect: "read-only",
  output: z.array(z.string()),
  run: () => ["你好"],
});

tool({
  name: "picture",
  description: "Returns bytes.",
  effect: "read-only",
  run: () => new Blob([new Uint8Array([1, 2, 3])], { type: "image/png" }),
});

tool({
  name: "fail",
  description: "Fails, on purpose or not.",
  effect: "destructive",
  input: z.object({ on_purpose: z.boolean() }),
  run(args) {
    throw args.on_purpose
      ? new ToolError("out_of_stock", "没有", { retryable: true })
      : new Error("a surprise");
  },
});

tool({
  name: "add",
  description: "Adds two integers.",
  effect: "read-only",
  input: {
    type: "object",
    properties: { a: { type: "integer" }, b: { type: "integer" } },
    required: ["a", "b"],
  },
  run: ({ a, b }) => String(a + b),
});

tool({
  name: "relay",
  description: "Posts a sum, and tells of the reply.",
  input: z.object({ url: z.string() }),
  async run({ url }) {
    const reply = await http.post(url, { body: await call("add", { a: 2, b: 3 }) });
    const kind = reply.headers.get("x-kind");
    return `${reply.status} ${kind} ${reply.body.length} ${reply.json().sum}`;
  },
});
