// A small client on `fetch`. The host checks each request against the policy, and adds its secrets.
import { ToolError } from "./error.js";
import { parseExactly, toJson } from "./json.js";

/** How much of a failed reply is put in its error. */
const MAX_REASON_CHARS = 1000;
/** Other arguments, or a wait, can mend these. */
const CORRECTABLE = [400, 409, 412, 413, 414, 416, 422, 423, 425, 428];

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {Record<string, string>} [headers]
 * @property {BodyInit} [body]
 * @property {unknown} [json] A body to send as JSON.
 */

/** A whole reply. */
export class Reply {
  #onlyRead;

  /**
   * @param {Response} response
   * @param {Uint8Array} body
   * @param {boolean} onlyRead
   */
  constructor(response, body, onlyRead) {
    this.status = response.status;
    this.headers = response.headers;
    this.body = body;
    this.#onlyRead = onlyRead;
  }

  /**
   * The body as UTF-8 if it is that, which is often labelled as something else. Any other is read
   * by its byte order mark or `Content-Type`.
   * @returns {string}
   */
  text() {
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(this.body);
    } catch {
      return this.#decoder().decode(this.body);
    }
  }

  /**
   * The body as JSON. An integer that a `number` would round is a `BigInt`.
   * @returns {any}
   */
  json() {
    try {
      return parseExactly(this.text());
    } catch (error) {
      throw new ToolError("bad_response", `the service's reply cannot be read as JSON: ${error}`);
    }
  }

  /**
   * The reply if its status is 2xx; else throws a `ToolError` with the start of the body.
   * @returns {this}
   */
  throwForStatus() {
    const { status } = this;
    if (status >= 200 && status < 300) return this;
    const reason = this.#reason();
    /** @type {(code: string, what: string, retryable?: boolean) => ToolError} */
    const fault = (code, what, retryable) =>
      new ToolError(code, `the service ${what} (HTTP ${status})${reason && `: ${reason}`}`, {
        retryable,
      });
    // This is how a form says that it is done.
    if ([302, 303].includes(status) && !this.#onlyRead) {
      throw fault("outcome_unknown", "redirected, and may have acted on the request");
    }
    if ([401, 403].includes(status)) throw fault("unauthorized", "refused access");
    if ([404, 410].includes(status)) throw fault("not_found", "has no such thing");
    if (status === 429) throw fault("rate_limited", "has had too many requests; try later", true);
    if (status < 500 && status !== 408) {
      throw fault("request_refused", "refused the request", CORRECTABLE.includes(status));
    }
    if (this.#onlyRead) throw fault("unavailable", "failed; try later", true);
    throw fault("outcome_unknown", "failed, and may have acted on the request");
  }

  /**
   * What the service says of a failure, on one line of bounded length.
   * @returns {string}
   */
  #reason() {
    const named = ["retry-after", "location"].filter((name) => this.headers.has(name));
    const said =
      named.map((name) => `[${name}: ${this.headers.get(name)}] `).join("") + this.text();
    const line = said.trim().split(/\s+/, MAX_REASON_CHARS).join(" ");
    // By code point, so that no surrogate pair is cut.
    const start = [...line.slice(0, 2 * MAX_REASON_CHARS)].slice(0, MAX_REASON_CHARS).join("");
    return start === line ? line : `${start}…`;
  }

  /** @returns {TextDecoder} */
  #decoder() {
    const [first, second, third] = this.body;
    if (first === 0xef && second === 0xbb && third === 0xbf) return new TextDecoder();
    if (first === 0xff && second === 0xfe) return new TextDecoder("utf-16le");
    if (first === 0xfe && second === 0xff) return new TextDecoder("utf-16be");
    try {
      return new TextDecoder(this.headers.get("content-type")?.match(/charset="?([\w-]+)/i)?.[1]);
    } catch {
      return new TextDecoder();
    }
  }
}

/** @type {(url: string, options?: Options) => Promise<Reply>} */
export const get = (url, options) => request("GET", url, options);

/** @type {(url: string, options?: Options) => Promise<Reply>} */
export const post = (url, options) => request("POST", url, options);

/**
 * Sends a request and reads the whole reply, whatever its status. Redirects are not followed.
 * @param {string} method
 * @param {string} url
 * @param {Options} [options]
 * @returns {Promise<Reply>}
 */
export async function request(method, url, { query = {}, headers = {}, body, json } = {}) {
  const target = new URL(url);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) target.searchParams.append(name, String(value));
  }
  const fields = new Headers({ "user-agent": "toolcell-plugin" });
  if (json !== undefined) fields.set("content-type", "application/json");
  for (const [name, value] of Object.entries(headers)) fields.set(name, value);
  const payload = json === undefined ? body : toJson(json);
  const onlyReads = ["GET", "HEAD"].includes(method.toUpperCase());
  try {
    const response = await fetch(target.href, {
      method: method.toUpperCase(),
      headers: fields,
      body: payload,
      redirect: "manual",
    });
    return new Reply(response, new Uint8Array(await response.arrayBuffer()), onlyReads);
  } catch (error) {
    // `fetch` does not tell whether any of the request was sent.
    throw onlyReads
      ? new ToolError("unreachable", `the service could not be reached (${error})`, {
          retryable: true,
        })
      : new ToolError(
          "outcome_unknown",
          `no reply came, and the request may have arrived (${error})`,
        );
  }
}
