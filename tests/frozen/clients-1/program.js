// A program on the first Node client.

import assert from "node:assert/strict";
import { Toolbox, ToolError } from "toolcell";

const approve = (question) => question.tool === "destroy";
const toolbox = await Toolbox.open({ plugins: "plugins", approve, guard: true });
assert.ok((await toolbox.tools("anthropic")).some((tool) => tool.name === "add"));
assert.deepEqual((await toolbox.call("add", { a: 2, b: 3 })).json(), { sum: 5 });
assert.equal(await toolbox.callForModel("destroy", '{"target": "it"}'), "destroyed it");
const error = await toolbox.call("add").catch((error) => error);
console.log(error instanceof ToolError, error.error_code, error.retryable);
await toolbox.close();
