// Uses each part of the SDK, as the Rust probe does.
import { http, setting, ToolError, tool, tools } from "toolcell-sdk";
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

for (const [name, type] of [
  ["echo_integer", "integer"],
  ["echo_float", "number"],
]) {
  tool({
    name,
    description: `Returns the ${type}.`,
    effect: "read-only",
    input: { type: "object", properties: { n: { type } }, required: ["n"] },
    run: ({ n }) => [n],
  });
}

tool({
  name: "parse_float",
  description: "Returns the number that a text spells, or posts it.",
  input: z.object({ text: z.string(), url: z.string().optional() }),
  async run({ text, url }) {
    const numbers = [null, Number(text)];
    if (url) await http.post(url, { json: numbers });
    return numbers;
  },
});

tool({
  name: "get_json",
  description: "Returns the JSON at an address.",
  effect: "read-only",
  input: z.object({ url: z.string() }),
  run: async ({ url }) => (await http.get(url)).json(),
});

tool({
  name: "assortment",
  description: "Returns values that JSON has no type for.",
  effect: "read-only",
  output: z.looseObject({
    now: z.iso.datetime(),
    link: z.url(),
    wait: z.iso.duration(),
    address: z.email({ pattern: z.regexes.html5Email }),
  }),
  run: () => ({
    large: 2n ** 64n - 1n,
    tags: new Set(["a"]),
    pair: [1, "b"],
    counts: new Map([["c", 2]]),
    nothing: null,
    now: new Date(),
    link: "https://a.test/西湖?q=a|b",
    wait: "PT1.5S",
    address: "root@localhost",
  }),
});

tool({
  name: "relay",
  description: "Calls these tools at once, each with the JSON in `arguments`.",
  effect: "read-only",
  input: z.object({ names: z.array(z.string()), arguments: z.string() }),
  run: (args) =>
    Promise.all(args.names.map((name) => tools.call(name, JSON.parse(args.arguments)))),
});

tool({
  name: "callable",
  description: "Names the tools that it may call, each with its required parameters.",
  effect: "read-only",
  run: () => new Map(tools.list().map((each) => [each.name, each.inputSchema.required ?? null])),
});
