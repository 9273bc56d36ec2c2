// What the interpreter gives to the bundle.

/**
 * @typedef {object} Host
 * @property {{get(name: string): string | undefined, getAll(): [string, string][]}} config
 * @property {object} calls
 * @property {() => [descriptor: any, mount: string][]} getDirectories
 * @property {boolean} isLoading Module code is running. A handle that it got would not outlast it.
 * @property {string} printed What module code has printed.
 * @property {import("../build/lines.js").Lines} lines
 * @property {[line: number, name: string][]} packages
 * @property {(error: unknown) => string} explain
 * @property {() => string} cwd
 * @property {Record<string, string>} env
 * @property {ReturnType<typeof import("./exports.js").exported>} [plugin]
 */

/** @type {Host} */
// @ts-expect-error The bundle is a function, and this is its parameter.
export const host = __toolcell;

// An import of `wasi:config/store` comes here.
export const { get, getAll } = host.config;

/**
 * @param {string} what
 * @returns {void}
 */
export function refuseWhileLoading(what) {
  if (host.isLoading) {
    throw new Error(`${what} works only inside a tool, since module code runs at build time`);
  }
}
