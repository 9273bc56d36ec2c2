/// <reference lib="esnext.disposable" preserve="true" />

import { Process } from "./process.js";
import type {
  Arguments,
  CallOptions,
  Declarations,
  Format,
  Options,
  Output,
  Question,
} from "./types.js";

const FORMATS: Format[] = ["openai", "openai-responses", "anthropic", "gemini", "mcp"];

interface SentOutput {
  text: string;
  json: string | null;
  blobs: { blob: { media_type: string; bytes: string } }[];
}

const dropped = new FinalizationRegistry<Process>((process) => process.close());

/** One conversation's use of a folder of plugins. Its process ends when it is closed or dropped. */
export class Toolbox {
  readonly #process: Process;
  readonly #options: Options;

  private constructor(options: Options) {
    this.#options = options;
    this.#process = new Process(flagsFor(options), options.env ?? {});
    dropped.register(this, this.#process);
  }

  /** Starts the process, and waits until the plugins have loaded. */
  static async open(options: Options = {}): Promise<Toolbox> {
    const toolbox = new Toolbox(options);
    await toolbox.#request("wait", {});
    return toolbox;
  }

  /** The value for a request's `tools` field. */
  async tools<F extends Format = "openai">(format = "openai" as F): Promise<Declarations[F][]> {
    if (!FORMATS.includes(format)) {
      throw new TypeError(`the format \`${format}\` is not one of ${FORMATS.join(", ")}`);
    }
    return (await this.#request("tools", { format })) as Declarations[F][];
  }

  /** Runs one call, and returns all of its output. A failure rejects with a `ToolError`. */
  async call(tool: string, args: Arguments = {}, options: CallOptions = {}): Promise<Output> {
    const sent = (await this.#call(tool, args, false, options)) as SentOutput;
    return {
      text: sent.text,
      blobs: sent.blobs.map(({ blob }) => ({
        media_type: blob.media_type,
        data: Buffer.from(blob.bytes, "base64"),
      })),
      json: () => JSON.parse(sent.json ?? sent.text),
    };
  }

  /** Runs one call, and returns what to send the model: a page of output, or an error object. */
  async callForModel(
    tool: string,
    args: Arguments = {},
    options: CallOptions = {},
  ): Promise<string> {
    return (await this.#call(tool, args, true, options)) as string;
  }

  /** Cancels the calls that are running, and ends the process. */
  close(): Promise<void> {
    return this.#process.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #call(tool: string, args: Arguments, forModel: boolean, { signal }: CallOptions) {
    const text = typeof args === "string" ? args : JSON.stringify(args);
    const fields = { tool: String(tool), arguments: String(text), for_model: forModel };
    return this.#request("call", fields, signal);
  }

  #request(kind: string, fields: object, signal?: AbortSignal): Promise<unknown> {
    return this.#process.request(kind, fields, (question) => this.#ask(question), signal);
  }

  async #ask(question: Question): Promise<object> {
    const isLeak = question.kind === "leak";
    const approver = isLeak ? this.#options.approveLeak : this.#options.approve;
    if (approver === undefined) {
      return {};
    }
    const answer = await approver(question);
    if (answer === true) {
      return isLeak ? { approve_leak: true } : { approve: true };
    }
    return { approve: false, reason: typeof answer === "string" ? answer : null };
  }
}

function flagsFor(options: Options): string[] {
  if (typeof options !== "object") {
    throw new TypeError("`Toolbox.open` takes options, such as `{ plugins: folder }`");
  }
  // What is left over may be a misspelt `guard` or `only`, which must not go without a word.
  const { plugins, policies, state, log, guard, only, flags, ...rest } = options;
  const unknown = Object.keys(rest).find((key) => !["approve", "approveLeak", "env"].includes(key));
  if (unknown !== undefined) {
    throw new TypeError(`there is no option \`${unknown}\``);
  }
  if (only?.length === 0) {
    throw new TypeError("`only` is empty; leave it out to offer every tool");
  }
  const paths = Object.entries({ plugins, policies, state, log });
  return [
    ...paths.filter(([, path]) => path !== undefined).map(([name, path]) => `--${name}=${path}`),
    ...(guard ? ["--guard"] : []),
    ...(only ?? []).map((name) => `--tool=${name}`),
    ...(flags ?? []),
  ];
}
