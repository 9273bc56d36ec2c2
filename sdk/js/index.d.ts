import type { Checked } from "./schema.js";

export type Effect = "read-only" | "writes" | "destructive";

export interface Tool<Input = undefined> {
  name: string;
  /** Tells the model what the tool does and when to use it. */
  description: string;
  /** JSON Schema of the arguments, or a Standard JSON Schema such as Zod's. */
  input?: Input;
  /** The same, for the JSON that is returned. */
  output?: object;
  /** By default `writes`. */
  effect?: Effect;
  /** Sample arguments. */
  examples?: readonly object[];
  /** Returns or resolves to a string for text, a `Blob`, or anything else for JSON. */
  run(args: Arguments<Input>): unknown;
}

type Arguments<Input> = [Input] extends [undefined] ? Record<string, never> : Checked<Input>;

/** Adds a tool to the plugin. */
export function tool<const Input extends object | undefined = undefined>(
  definition: Tool<Input>,
): Tool<Input>;

/** Calls a tool, as the host does once the arguments have passed its schema. Use it in tests. */
export function call(name: string, args: object): Promise<unknown>;

/** A value from the policy's `[env]`. Read it inside a tool: module code runs at build time. */
export function setting(name: string): string | undefined;

/**
 * Reaches the model as `{error_code, message, retryable}`. Anything else that is thrown becomes a
 * `tool_error` that is not retryable.
 */
export class ToolError extends Error {
  /** `code` is in lower case, such as `not_found`. */
  constructor(code: string, message: string, options?: { retryable?: boolean });
  code: string;
  retryable: boolean;
}

/** Calls to other tools, which the policy's `[calls]` must allow. */
export namespace tools {
  interface Tool {
    name: string;
    description: string;
    inputSchema: object;
    outputSchema?: object;
  }

  /** The tools that this call may call. */
  function list(): Tool[];
  /**
   * Starts a call at once. It resolves to parsed JSON, a string or a `Blob`, or rejects with a
   * `ToolError`. Of several pieces it gives the one that is JSON, or else an array of all.
   */
  // biome-ignore lint/suspicious/noExplicitAny: as with `JSON.parse`.
  function call(name: string, args?: object): Promise<any>;
}

/** A small client. The host checks each request against the policy, and adds its secrets. */
export namespace http {
  interface Options {
    query?: Record<string, string | number | boolean | undefined>;
    headers?: Record<string, string>;
    body?: RequestInit["body"];
    /** A body to send as JSON. */
    json?: unknown;
  }

  /** A whole reply. */
  class Reply {
    status: number;
    headers: Headers;
    body: Uint8Array;
    text(): string;
    /** An integer that a `number` would round is a `BigInt`. */
    // biome-ignore lint/suspicious/noExplicitAny: as with `JSON.parse`.
    json(): any;
    /** The reply if its status is 2xx; else throws a `ToolError`. */
    throwForStatus(): this;
  }

  function get(url: string, options?: Options): Promise<Reply>;
  function post(url: string, options?: Options): Promise<Reply>;
  /** Reads the whole reply, whatever its status. Redirects are not followed. */
  function request(method: string, url: string, options?: Options): Promise<Reply>;
}
