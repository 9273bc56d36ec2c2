export interface Options {
  /** The folder of plugins. By default the one that the `toolcell` command uses. */
  plugins?: string | URL | undefined;
  /** Answers questions about calls and changes. Without it, those are denied. */
  approve?: Approver | undefined;
  /** Answers the guard's questions about leaks. Without it, those are denied. */
  approveLeak?: Approver | undefined;
  /** Turns the guard on. */
  guard?: boolean | undefined;
  /** The names of the tools to offer, or patterns such as `crm__*`. By default all. */
  only?: readonly string[] | undefined;
  /** The folder of policies. By default `policies`, beside the plugins. */
  policies?: string | URL | undefined;
  /** The folder of plugins' state. By default `state`, beside the plugins. */
  state?: string | URL | undefined;
  /** A file, or a folder, for a log of the calls. */
  log?: string | URL | undefined;
  /** Variables for the policies, on top of this process's. */
  env?: Record<string, string | undefined> | undefined;
  /** Further flags, such as `--max-result=64KiB` or `--env-file=.env`. */
  flags?: readonly string[] | undefined;
}

export interface CallOptions {
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** An object, or JSON text as a model wrote it. In text, a number keeps every digit. */
export type Arguments = object | string;

/**
 * Only `true` is a yes. A text is a no, and the reason that the model gets.
 * The signal aborts once the call no longer waits, so that a prompt can be taken down.
 */
export type Approver = (
  question: Question,
  options: { signal: AbortSignal },
) => boolean | string | Promise<boolean | string>;

/** All that a call returned. */
export interface Output {
  /** Its pieces, one to a line. A blob is a short note. */
  text: string;
  blobs: { media_type: string; data: Uint8Array }[];
  /** Its first JSON piece, parsed; with none, its text is parsed. */
  json<T = unknown>(): T;
}

/** A call that waits for approval. A model or a plugin chose much of its text. */
export interface Question {
  kind: "call" | "change" | "leak";
  plugin: string;
  tool: string;
  /** An integer past 2⁵³ is rounded here, and whole in `message`. */
  arguments: Record<string, unknown>;
  /** What the policy allows the plugin, a line each. */
  grants: string[];
  plugin_sha256: string;
  policy_sha256: string | null;
  /** The tools that led to a nested call. */
  chain: string[];
  /** For a change or a leak. */
  action: Action | null;
  /** For a leak: the sensitive places that were read. */
  reads: Place[];
  /** All of that for a person, with control characters escaped. */
  message: string;
}

/** What a running call is about to send or write. */
export interface Action {
  what: string;
  to: Place;
  is_write: boolean;
  host: string | null;
  headers: string[];
  /** The first MiB of the body, or of the bytes to be written. */
  content: string;
  content_bytes: number;
}

/** One grant of one plugin, such as a folder or a host. */
export interface Place {
  plugin: string;
  name: string;
}

type Schema = { type: "object"; [keyword: string]: unknown };
type Named = { name: string; description: string };

/** One entry of a request's `tools` field, in each format. */
export interface Declarations {
  openai: { type: "function"; function: Named & { parameters: Schema } };
  "openai-responses": Named & { type: "function"; parameters: Schema; strict: false };
  anthropic: Named & { input_schema: Schema };
  gemini: { functionDeclarations: (Named & { parametersJsonSchema: Schema })[] };
  mcp: Named & { inputSchema: Schema; outputSchema?: Schema; annotations: Record<string, boolean> };
}

export type Format = keyof Declarations;
