// Runs before the author's code, which may keep whatever it finds on the global object.
import { Buffer } from "node:buffer";
import { toJson } from "../json.js";
import { source } from "../settings.js";
import { host, refuseWhileLoading } from "./host.js";
import "./locale.js";
import { authorsFrames, explain } from "./stack.js";

source.get = host.config.get;
source.calls = host.calls;
host.explain = explain;
globalThis.Buffer = Buffer;

const engines = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
Object.defineProperty(Error.prototype, "stack", {
  ...engines,
  get() {
    return authorsFrames(engines?.get?.call(this));
  },
});

for (const name of ["fetch", "setTimeout", "setInterval"]) {
  const real = Reflect.get(globalThis, name);
  Reflect.set(globalThis, name, (/** @type {unknown[]} */ ...args) => {
    refuseWhileLoading(`\`${name}\``);
    return real(...args);
  });
}

for (const name of /** @type {const} */ (["debug", "error", "info", "log", "trace", "warn"])) {
  const real = console[name]?.bind(console);
  console[name] = (...args) => {
    const shown = args.map((value) => (value instanceof Error ? explain(value) : value));
    if (!host.isLoading) return real(...shown);
    host.printed += `${shown.map(asText).join(" ")}\n`;
  };
}

/** @type {(value: unknown) => string} */
function asText(value) {
  try {
    return typeof value === "object" ? toJson(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

// The engine's own generator is seeded once, before the snapshot, and so would repeat in each call.
const words = new Uint32Array(256);
let used = words.length;
Math.random = () => {
  if (used === words.length) {
    crypto.getRandomValues(words);
    used = 0;
  }
  const number = (words[used++] * 2 ** 21 + (words[used++] >>> 11)) / 2 ** 53;
  if (host.isLoading) used = words.length;
  return number;
};
