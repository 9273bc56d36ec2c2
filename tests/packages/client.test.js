// The installed Node client, on the plugins that tests/packages/mod.rs sets up.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Toolbox, ToolboxError, ToolError } from "toolcell";

const FOREVER = { milliseconds: 3_600_000 };

/** It is closed when the test ends. */
async function open(context, options = {}) {
  const toolbox = await Toolbox.open({ plugins: new URL("plugins", import.meta.url), ...options });
  context.after(() => toolbox.close());
  return toolbox;
}

function children() {
  const ids = readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8");
  return ids.split(" ").filter(Boolean).map(Number);
}

async function until(holds) {
  while (!holds()) {
    await sleep(10);
  }
}

test("tools are listed as the command lists them", async (t) => {
  const toolbox = await open(t, { only: ["add"], flags: ["--max-result=8MiB"] });
  for (const format of ["openai", "openai-responses", "anthropic", "gemini", "mcp"]) {
    const flags = ["list", "--plugins=plugins", "--tool=add", `--format=${format}`];
    assert.deepEqual(await toolbox.tools(format), JSON.parse(execFileSync("toolcell", flags)));
  }
  await assert.rejects(toolbox.tools("claude"), /openai-responses/);
});

test("output is whole, and a model gets a page", async (t) => {
  const toolbox = await open(t);
  assert.deepEqual((await toolbox.call("add", { a: 2, b: 3 })).json(), { sum: 5 });
  const exact = '{"n":89014103211118510720}';
  assert.equal((await toolbox.call("mirror", exact)).text, exact);
  const text = "é\u2028\n😀".repeat(100_000);
  assert.equal((await toolbox.call("echo", { text })).text, text);
  assert.match(await toolbox.callForModel("echo", { text }), /call toolcell__read_result/);
  const { blobs } = await toolbox.call("picture", { media_type: "image/png" });
  assert.deepEqual(blobs, [
    { media_type: "image/png", data: Buffer.from("\x89PNG\r\n\x1a\n", "latin1") },
  ]);
});

test("errors are the error object, and fail only their own call", async (t) => {
  const toolbox = await open(t);
  const failing = { code: "no_luck", retryable: true };
  const error = await toolbox.call("fail", failing).catch((error) => error);
  assert.ok(error instanceof ToolError);
  assert.equal(JSON.stringify(error), await toolbox.callForModel("fail", failing));
  await assert.rejects(toolbox.call("\ud83d"), { error_code: "unknown_tool" });
  for (const args of ['{"text": ', '{"text": "\ud83d"}', { text: "\ud83d" }, null]) {
    await assert.rejects(toolbox.call("echo", args), { error_code: "malformed_arguments" });
  }
  assert.equal((await toolbox.call("echo", { text: "still here" })).text, "still here");
});

test("a toolbox that cannot open says why", async () => {
  await assert.rejects(Toolbox.open({ plugins: "nowhere" }), /`nowhere` does not exist/);
  await assert.rejects(Toolbox.open({ gaurd: true }), /no option `gaurd`/);
  await assert.rejects(Toolbox.open({ only: [] }), /`only` is empty/);
  for (const options of [{ log: null }, { flags: "--guard" }, { approve: true }]) {
    await assert.rejects(Toolbox.open(options), /must be of the type/);
  }
  await assert.rejects(Toolbox.open({ flags: ["--help"] }), ToolboxError);
  await assert.rejects(Toolbox.open("plugins"), /takes options/);
});

test("only true is a yes, and an approver that throws ends only its call", async (t) => {
  const toolbox = await open(t, { approve: ({ arguments: { target } }) => JSON.parse(target) });
  for (const target of ["false", "null", "1", '"yes"']) {
    await assert.rejects(toolbox.call("destroy", { target }), { error_code: "approval_denied" });
  }
  await assert.rejects(toolbox.call("destroy", { target: "{" }), SyntaxError);
  assert.equal((await toolbox.call("destroy", { target: "true" })).text, "destroyed true");
  const unattended = await open(t);
  assert.match(await unattended.callForModel("destroy", { target: "it" }), /approval_denied/);
});

test("a late yes does not count for the next question", async (t) => {
  const [answers, signals] = [[], []];
  const approve = (_, { signal }) => {
    signals.push(signal);
    return new Promise((answer) => answers.push(answer));
  };
  const toolbox = await open(t, { approve });
  const stop = new AbortController();
  const first = toolbox.call("destroy", { target: "first" }, { signal: stop.signal });
  await until(() => answers.length === 1);
  stop.abort();
  await assert.rejects(first, { name: "AbortError" });
  const second = toolbox.callForModel("destroy", { target: "second" });
  await until(() => answers.length === 2);
  assert.deepEqual([signals[0].aborted, signals[1].aborted], [true, false]);
  answers[0](true);
  await toolbox.tools();
  answers[1](false);
  assert.match(await second, /approval_denied/);
});

test("a leak goes only to its own function", async (t) => {
  const kinds = [];
  const allow = (question) => kinds.push(question.kind) > 0;
  for (const approveLeak of [undefined, allow]) {
    const toolbox = await open(t, { guard: true, approve: allow, approveLeak });
    await toolbox.call("append", { path: "/data/secret.txt", line: "more" });
    await toolbox.call("wait_for", { path: "/data/secret.txt" });
    const sent = await toolbox.callForModel("fetch_url", { url: process.env.OUTSIDE });
    assert.match(sent, approveLeak ? /thanks/ : /approval_denied/);
  }
  assert.deepEqual(kinds, ["change", "change", "leak"]);
});

test("closing ends the process, and logs its calls as cancelled", async (t) => {
  const toolbox = await open(t, { log: "node.jsonl" });
  const waiting = assert.rejects(toolbox.call("wait", FOREVER), ToolboxError);
  await until(() => readFileSync("node.jsonl", "utf8").includes('"caller":"node"'));
  await toolbox[Symbol.asyncDispose]();
  await waiting;
  assert.deepEqual(children(), []);
  assert.match(readFileSync("node.jsonl", "utf8"), /"cancelled"/);
  await assert.rejects(toolbox.callForModel("add"), /is closed/);
});

test("a process that is killed fails its calls", async (t) => {
  const toolbox = await open(t);
  const waiting = toolbox.call("wait", FOREVER);
  process.kill(children()[0], "SIGKILL");
  await assert.rejects(waiting, { error_code: "host_error", message: /SIGKILL/ });
});

test("dropping ends the process, but not while a call runs", async () => {
  const call = (toolbox) => toolbox.call("wait", { milliseconds: 300 });
  const waiting = Toolbox.open({ plugins: "plugins" }).then(call);
  await until(() => {
    globalThis.gc();
    return children().length === 0;
  });
  assert.equal((await waiting).text, "300");
});
