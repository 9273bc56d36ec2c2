/** Under Node.js, as in tests, settings come from the environment. A built plugin replaces this. */
export const source = {
  /** @type {(name: string) => string | undefined} */
  get: (name) => Reflect.get(globalThis, "process")?.env[name],
  /** @type {any} `toolcell:host/calls`, which only a built plugin has. */
  calls: undefined,
};

/**
 * A value from the policy's `[env]`. Read it inside a tool: module code runs at build time.
 * @param {string} name
 * @returns {string | undefined}
 */
export function setting(name) {
  return source.get(name);
}
