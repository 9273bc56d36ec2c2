/// <reference lib="esnext.disposable" preserve="true" />

import { flagsFor } from "./flags.js";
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
    return this.#process.request(kind, fields, this.#ask.bind(this), signal);
  }

  async #ask(question: Question, signal: AbortSignal): Promise<object> {
    const isLeak = question.kind === "leak";
    const approver = isLeak ? this.#options.approveLeak : this.#options.approve;
    if (!approver) {
      return {};
    }
    const answer = await approver(question, { signal });
    if (answer === true) {
      return isLeak ? { approve_leak: true } : { approve: true };
    }
    return { approve: false, reason: typeof answer === "string" ? answer : null };
  }
}
