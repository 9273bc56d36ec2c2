// The `toolcell` process, and the lines of JSON that go to it and come from it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { ToolboxError, ToolError } from "./errors.js";
import type { Question } from "./types.js";

const BINARY = fileURLToPath(new URL("../bin/toolcell", import.meta.url));
const MILLISECONDS_TO_END = 5000;
const CHARACTERS_KEPT = 2000;

type Message = { id: number } & (
  | { result: unknown }
  | { error: { error_code: string; message: string; retryable: boolean } }
  | { number: number; question: Question }
);

/** Gives the answer to a question, in the form that `--approver` does. */
export type Ask = (question: Question, signal: AbortSignal) => Promise<object>;

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  ask: Ask;
  /** For the question that is open. */
  asking?: AbortController;
}

/** It holds a toolbox only while a request waits, so one that is dropped can be collected. */
export class Process {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #pending = new Map<number, Pending>();
  readonly #ended: Promise<void>;
  #keepsProgramAlive = true;
  #lastId = 0;
  #unread = "";
  #lastWarnings = "";
  #whyItEnded: string | undefined;

  constructor(flags: string[], env: Record<string, string | undefined>) {
    const child = spawn(BINARY, ["__bridge", "--caller=node", ...flags], {
      env: { ...process.env, ...env, NO_COLOR: "1" },
      // Ctrl-C is for the program, which may well go on.
      detached: true,
    });
    this.#child = child;
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      try {
        this.#read(text);
      } catch (error) {
        this.#end(`toolcell's reply cannot be read: ${error}`);
        child.kill();
      }
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#lastWarnings = (this.#lastWarnings + text).slice(-CHARACTERS_KEPT);
      // Unlike `process.stderr`, it does not throw once nobody reads.
      console.error("%s", text.replace(/\n$/, ""));
    });
    // If the process has gone, its `close` tells each request.
    child.stdin.on("error", () => {});
    child.on("error", (error) => this.#end(`cannot start \`${BINARY}\`: ${error.message}`));
    this.#ended = new Promise((resolve) => {
      child.on("close", (status, signal) => {
        this.#end(`toolcell ended with status ${status ?? signal}\n${this.#lastWarnings}`.trim());
        resolve();
      });
    });
  }

  async request(kind: string, fields: object, ask: Ask, signal?: AbortSignal): Promise<unknown> {
    signal?.throwIfAborted();
    if (this.#whyItEnded !== undefined) {
      throw new ToolboxError(this.#whyItEnded);
    }
    const id = ++this.#lastId;
    const abort = () => this.#cancel(id, signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, ask });
        this.#keepProgramAlive(true);
        this.#send(kind, { id, ...fields });
      });
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#pending.get(id)?.asking?.abort();
      this.#pending.delete(id);
      this.#keepProgramAlive(this.#pending.size > 0 || this.#whyItEnded !== undefined);
    }
  }

  async close(): Promise<void> {
    this.#end("the toolbox is closed");
    this.#keepProgramAlive(true);
    this.#child.kill("SIGTERM");
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), MILLISECONDS_TO_END);
    await this.#ended;
    clearTimeout(timer);
  }

  #read(text: string): void {
    // `readline` would also split at U+2028, which a result may hold.
    const lines = text.split("\n");
    const rest = lines.pop();
    for (const line of lines) {
      const message = JSON.parse(this.#unread + line);
      this.#unread = "";
      this.#handle(message);
    }
    this.#unread += rest;
  }

  #handle(message: Message): void {
    const pending = this.#pending.get(message.id);
    if (pending === undefined) {
      return;
    }
    if ("question" in message) {
      pending.asking?.abort();
      pending.asking = new AbortController();
      const { signal } = pending.asking;
      pending.ask(message.question, signal).then(
        (answer) => this.#send("answer", { question: message.number, answer }),
        (error) => signal.aborted || this.#cancel(message.id, error),
      );
    } else if ("error" in message) {
      const { error } = message;
      pending.reject(new ToolError(error.error_code, error.message, error.retryable));
    } else {
      pending.resolve(message.result);
    }
  }

  #cancel(id: number, reason: unknown): void {
    this.#send("cancel", { id });
    this.#pending.get(id)?.reject(reason);
  }

  #send(kind: string, fields: object): void {
    this.#child.stdin.write(`${JSON.stringify({ [kind]: fields })}\n`);
  }

  #end(why: string): void {
    this.#whyItEnded ??= why;
    for (const pending of this.#pending.values()) {
      pending.reject(new ToolboxError(this.#whyItEnded));
    }
  }

  /** An idle toolbox lets its program exit. The process then ends, since its input has closed. */
  #keepProgramAlive(isNeeded: boolean): void {
    if (isNeeded === this.#keepsProgramAlive) {
      return;
    }
    this.#keepsProgramAlive = isNeeded;
    const child = this.#child;
    const pipes = [child.stdin, child.stdout, child.stderr] as unknown as Socket[];
    for (const handle of [child, ...pipes]) {
      if (isNeeded) {
        handle.ref();
      } else {
        handle.unref();
      }
    }
  }
}
