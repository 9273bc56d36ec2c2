// A small client on `fetch`. The host checks each request against the policy, and adds its secrets.
import { ToolError } from "./error.js";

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

  /** @returns {string} */
  text() {
    return new TextDecoder().decode(this.body);
  }

  /** @returns {any} */
  json() {
    try {
      return JSON.parse(this.text());
    } catch (error) {
      throw new ToolError("bad_response", `the service's reply is not JSON: ${error}`);
    }
  }

  /**
   * The reply if its status is 2xx; else throws a `ToolError` whose code fits the status.
   * @returns {this}
   */
  throwForStatus() {
    const { status } = this;
    /** @type {(code: string, what: string, retryable?: boolean) => ToolError} */
    const fault = (code, what, retryable) =>
      new ToolError(code, `the service ${what} (HTTP ${status})`, { retryable });
    if (status >= 200 && status < 300) return this;
    if (status === 401 || status === 403) throw fault("unauthorized", "refused access");
    if (status === 404 || status === 410) throw fault("not_found", "has no such thing");
    if (status === 429) throw fault("rate_limited", "has had too many requests; try later", true);
    if (status < 500 && status !== 408) throw fault("request_refused", "refused the request");
    if (this.#onlyRead) throw fault("unavailable", "failed; try later", true);
    throw fault("outcome_unknown", "failed, and may have acted on the request");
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
  const onlyReads = ["GET", "HEAD"].includes(method.toUpperCase());
  try {
    const response = await fetch(target.href, {
      method: method.toUpperCase(),
      headers: fields,
      body: json === undefined ? body : JSON.stringify(json),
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
