// Stands in for what a plugin lacks, so that using it fails with the reason.

/** These stay undefined, since packages look for them to learn where they run. */
const GLOBALS =
  /^ReferenceError: (process|module|global|__dirname|__filename|(set|clear)Immediate) is not defined$/;
const OF_INTL = /Intl is not defined$|\.normalize is not a function$|property name in regular/;

/**
 * @param {string} what
 * @returns {Error}
 */
export function lacking(what) {
  return new Error(`${what} is a Node.js API that a plugin does not have`);
}

/**
 * A module with these names. Each that it does not have can be imported, but not used.
 * @param {string} module
 * @param {string[]} names
 * @param {Record<string, unknown>} has
 * @returns {object}
 */
export function partOf(module, names, has) {
  const whole = Object.keys(has).length > 0 ? {} : refusing(module);
  for (const name of names) {
    const fail = refusing(`${module}.${name}`);
    const value = has[name] ?? new Proxy(fail, { get: fail, set: fail });
    Object.defineProperty(whole, name, { value, enumerable: true });
  }
  return whole;
}

/**
 * @param {string} name
 * @returns {() => never}
 */
function refusing(name) {
  // biome-ignore lint/complexity/useArrowFunction: it may stand in for a class.
  return function () {
    throw lacking(`\`${name}\``);
  };
}

/**
 * An error as text, which says so if its cause is something that a plugin lacks.
 * @param {unknown} error
 * @returns {string}
 */
export function messageOf(error) {
  const text = String(error);
  if (OF_INTL.test(text)) return `${text} (a plugin does not have \`Intl\`, or its Unicode data)`;
  const name = text.match(GLOBALS)?.[1];
  return name ? `ReferenceError: ${lacking(`\`${name}\``).message}` : text;
}
