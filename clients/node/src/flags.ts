// From a toolbox's options to its process's flags.

import { fileURLToPath } from "node:url";
import type { Options } from "./types.js";

const PATHS = ["plugins", "policies", "state", "log"] as const;

/** Plain JavaScript has no other check, and a misspelt `guard` must not go without a word. */
const TYPES: Record<keyof Options, string> = {
  plugins: "path",
  policies: "path",
  state: "path",
  log: "path",
  approve: "function",
  approveLeak: "function",
  guard: "boolean",
  only: "list",
  env: "object",
  flags: "list",
};

export function flagsFor(options: Options): string[] {
  check(options);
  const flags = [];
  for (const name of PATHS) {
    const path = options[name];
    if (path !== undefined) {
      flags.push(`--${name}=${path instanceof URL ? fileURLToPath(path) : path}`);
    }
  }
  if (options.guard) {
    flags.push("--guard");
  }
  const tools = (options.only ?? []).map((name) => `--tool=${name}`);
  return [...flags, ...tools, ...(options.flags ?? [])];
}

function check(options: Options): void {
  if (typeOf(options) !== "object") {
    throw new TypeError("`Toolbox.open` takes options, such as `{ plugins: folder }`");
  }
  for (const [name, value] of Object.entries(options)) {
    const type = TYPES[name as keyof Options];
    if (type === undefined) {
      throw new TypeError(`there is no option \`${name}\``);
    }
    if (value !== undefined && typeOf(value) !== type) {
      throw new TypeError(`the option \`${name}\` must be of the type ${type}`);
    }
  }
  if (options.only?.length === 0) {
    throw new TypeError("`only` is empty; leave it out to offer every tool");
  }
}

function typeOf(value: unknown): string {
  if (typeof value === "string" || value instanceof URL) {
    return "path";
  }
  if (Array.isArray(value)) {
    return "list";
  }
  return value === null ? "null" : typeof value;
}
