// The JavaScript SDK's JSON, without a host.
import assert from "node:assert/strict";
import { test } from "node:test";
import { exported } from "../../sdk/js/guest/exports.js";
import { tool } from "../../sdk/js/index.js";

/** @type {unknown} */
let result;
tool({ name: "echo", description: "Returns its argument.", run: ({ n }) => [n] });
tool({ name: "result", description: "Returns what the test has set.", run: () => result });
const plugin = exported("0.0.0", undefined, () => {});

/** @type {(number: string) => Promise<string>} */
const echo = async (number) => (await plugin.call("echo", `{"n": ${number}}`))[0].val;

/** @type {(value: unknown) => Promise<string>} */
const returned = async (value) => {
  result = value;
  return (await plugin.call("result", "{}"))[0].val;
};

test("a number that a double holds arrives", async () => {
  for (const [given, expected] of [
    ["-9007199254740991", "-9007199254740991"],
    ["1000000000000000000", "1000000000000000000"],
    ["5972000000000000000000000", "5.972e+24"],
    ["6.02214076E23", "6.02214076e+23"],
    ["3.14159265358979323846", "3.141592653589793"],
    ["9.9999999999999992e+22", "1e+23"],
    ["0e-400", "0"],
    ["[0, -0, 0.0, 1e-5, 1e3]", "[0,0,0,0.00001,1000]"],
    ['"89014103211118510720"', '"89014103211118510720"'],
  ]) {
    assert.equal(await echo(given), `[${expected}]`);
  }
});

test("any other is refused, with its digits and a remedy", async () => {
  for (const given of [
    "9007199254740993",
    "9007199254740993.0",
    "9.007199254740993e15",
    "1152921504606847000",
    "12345678901234567.89",
    "18446744073709551616",
    "-89014103211118510720",
    "9".repeat(400),
    "1e400",
    "1e-400",
    "9007199.254740993e9",
    `0.${"0".repeat(250)}1e-99`,
    `0.${"0".repeat(400)}1`,
  ]) {
    const expected = { errorCode: "invalid_arguments", retryable: true };
    const message = new RegExp(`${given} .*as a string`);
    await assert.rejects(echo(given), { ...expected, message });
    await assert.rejects(echo(`{"deep": [${given}]}`), { ...expected, message });
  }
});

test("a result leaves as it is", async () => {
  assert.equal(await returned([89014103211118510720n]), "[89014103211118510720]");
  assert.equal(JSON.stringify({ id: 1234567890123456789n }), '{"id":1234567890123456789}');
  assert.equal(await returned([2 ** 64]), "[1.8446744073709552e+19]");
  assert.equal(await returned(new Map([["a", new Set([1n])]])), '{"a":[1]}');
  assert.equal(await returned({ a: undefined, b: null }), '{"b":null}');
});

test("a result that JSON would change is refused", async () => {
  for (const value of [
    Number.NaN,
    { deep: [-Infinity] },
    { when: new Date("soon") },
    { forgotten: Promise.resolve(1) },
    [new Blob([])],
    new Map([[{}, 1]]),
    () => 1,
  ]) {
    await assert.rejects(returned(value), { errorCode: "invalid_output", retryable: false });
  }
});
