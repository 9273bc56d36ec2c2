// The npm package `buffer`, corrected where it would give another value than Node.js.
import buffer from "buffer/";

/** @type {any} */
const Buffer = buffer.Buffer;
const { from } = Buffer;
const { toString: toText } = Buffer.prototype;

/** @type {(value: unknown, encoding?: unknown, length?: number) => unknown} */
Buffer.from = (value, encoding, length) => {
  if (typeof value !== "string") return from(value, encoding, length);
  const name = String(encoding).toLowerCase();
  if (name === "hex") return from(value.replace(/[^0-9a-f].*/is, ""), name);
  // Its base64 takes both alphabets.
  return from(value, name === "base64url" ? "base64" : encoding);
};

/**
 * @this {Uint8Array}
 * @param {number} end
 * @returns {string}
 */
Buffer.prototype.toString = function (encoding = "utf8", start = 0, end = this.length) {
  if (/^utf-?8$/i.test(encoding)) {
    const bytes = this.subarray(Math.max(start, 0), Math.max(end, 0));
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  }
  if (encoding !== "base64url") return toText.call(this, encoding, start, end);
  const text = toText.call(this, "base64", start, end);
  return text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
};

export default buffer;
