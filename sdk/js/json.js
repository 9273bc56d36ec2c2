// JSON in which no number is rounded and no value is dropped.

// The engine is interpreted, so what runs for every value of a large JSON text is kept short.
const MAX_SAFE = Number.MAX_SAFE_INTEGER;

/**
 * As `JSON.parse`, but a whole number that would be rounded is given to `inexact`, as written.
 * Throws a `RangeError` for a number that would become infinity or zero.
 * @param {string} text
 * @param {(written: string, nearest: number, key: string) => unknown} inexact
 * @returns {any}
 */
export function parseJson(text, inexact) {
  if (!mayBeInexact(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: any) => unknown} */
  const revive = (key, value, context) => {
    if (typeof value !== "number") return value;
    if (value !== 0 && value <= MAX_SAFE && value >= -MAX_SAFE) return value;
    const written = context.source;
    if (written === "0" || isKept(written, value)) return value;
    if (value === 0 || (!Number.isFinite(value) && !isInteger(written))) {
      throw new RangeError(`${key}: ${written} is out of a float's range`);
    }
    return inexact(written, value, key);
  };
  return JSON.parse(text, revive);
}

/**
 * Whether a number in it may be past 2 ** 53, or too near to zero. Three scans cost less than one.
 * @param {string} text
 * @returns {boolean}
 */
function mayBeInexact(text) {
  return (
    /(?:^|[[,:\s-])\d{16}/.test(text) ||
    /[eE](?:\+?\d+|-\d{3,})\s*(?:[,\]}]|$)/.test(text) ||
    text.includes("0".repeat(200))
  );
}

/** @type {(written: string) => boolean} */
const isInteger = (written) => !/[.eE]/.test(written);

/**
 * As `JSON.parse`, but an integer that a `number` would round is a `BigInt`.
 * @param {string} text
 * @returns {any}
 */
export function parseExactly(text) {
  return parseJson(text, (written, nearest) => (isInteger(written) ? BigInt(written) : nearest));
}

/**
 * Whether the double has the digits that were written.
 * @param {string} written
 * @param {number} value
 * @returns {boolean}
 */
function isKept(written, value) {
  // JavaScript writes an integer out below 1e21, so there a nearby one could pass for it.
  if (Math.abs(value) < 1e21 && isInteger(written)) {
    return BigInt(written) === BigInt(value) && BigInt(String(value)) === BigInt(value);
  }
  const digits = significantDigits(written);
  // C's `%.17g` writes more digits than the shortest form has.
  const forms = [String(value), value.toPrecision(17)];
  return forms.some((form) => significantDigits(form) === digits);
}

/**
 * @param {string} number
 * @returns {string}
 */
function significantDigits(number) {
  return number.replace(/[eE].*|[-.]/g, "").replace(/^0+|0+$/g, "");
}

/**
 * As `JSON.stringify`, but it writes a `Map` and a `Set`, and throws a `TypeError` for NaN,
 * infinity, an invalid date, a promise or bytes in a `Blob` or an `ArrayBuffer`.
 * @param {unknown} root
 * @returns {string}
 */
export function toJson(root) {
  const text = JSON.stringify(root, writable);
  if (text === undefined) throw new TypeError(`JSON has no form for a ${typeof root}`);
  return text;
}

/**
 * @this {any} The object or array that holds the value.
 * @param {string} key
 * @param {unknown} value
 * @returns {unknown}
 */
function writable(key, value) {
  if (typeof value === "number") {
    if (value <= MAX_SAFE && value >= -MAX_SAFE) return value;
    if (!Number.isFinite(value)) throw new TypeError(`JSON has no form for ${value}`);
    // Written out, 2 ** 64 would end in 000, and pass for an exact integer.
    return String(value) === String(BigInt(value)) ? value : rawJson(value.toExponential());
  }
  if (typeof value !== "object") return value;
  if (value === null) {
    if (this[key] instanceof Date) throw new TypeError("a date is invalid");
    return value;
  }
  if (value.constructor === Object || value.constructor === Array) return value;
  if (value instanceof Set) return [...value];
  if (value instanceof Map) {
    if ([...value.keys()].some((name) => typeof name === "object")) {
      throw new TypeError("JSON has no form for a Map whose keys are objects");
    }
    return Object.fromEntries(value);
  }
  if (value instanceof Promise || value instanceof Blob || value instanceof ArrayBuffer) {
    throw new TypeError(`JSON has no form for the ${value.constructor.name} in \`${key}\``);
  }
  return value;
}

/** @type {(text: string) => unknown} */
const rawJson = Reflect.get(JSON, "rawJSON");

// A reply may hold a `BigInt`, and a tool's own `JSON.stringify` of that reply must not throw.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value() {
    return rawJson(`${this}`);
  },
  writable: true,
  configurable: true,
});
