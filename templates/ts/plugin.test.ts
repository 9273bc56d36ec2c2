import assert from "node:assert/strict";
import { test } from "node:test";
import { call } from "toolcell-sdk";
import "./plugin.ts";

test("greets by name", async () => {
  assert.equal(await call("greet", { name: "World" }), "Hello, World!");
});
