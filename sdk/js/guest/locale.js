// The engine has no locale data, and would answer as if none had been asked for. These refuse.

/** How Unicode's default collation orders ASCII, less the capitals. */
const ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

/** @type {(name: string, when?: string) => Error} */
const needsIntl = (name, when = "") =>
  new Error(`\`${name}\`${when} needs \`Intl\`, which a plugin does not have`);

/** @type {(locale: unknown) => boolean} */
const isEnglish = (locale = "en") => /^en(-[A-Z]{2})?$/i.test(String(locale));

/** @type {(owner: object, name: string, value: (this: any, ...args: any[]) => unknown) => void} */
function replace(owner, name, value) {
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

for (const [type, names] of /** @type {const} */ ([
  [Number, ["toLocaleString"]],
  [BigInt, ["toLocaleString"]],
  [Date, ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]],
])) {
  for (const name of names) {
    replace(type.prototype, name, () => {
      throw needsIntl(name);
    });
  }
}

for (const name of /** @type {const} */ (["LowerCase", "UpperCase"])) {
  replace(String.prototype, `toLocale${name}`, function (locale) {
    if (!isEnglish(locale)) throw needsIntl(`toLocale${name}`);
    return String(this)[`to${name}`]();
  });
}

// Plain sorting is too common to refuse, and ASCII needs no data.
replace(String.prototype, "localeCompare", function (other, locale, options) {
  const texts = [String(this), String(other)];
  if (!isEnglish(locale) || options !== undefined || /[^\t-\r -~]/.test(texts.join(""))) {
    throw needsIntl("localeCompare", " with options, or beyond English in ASCII,");
  }
  const [one, another] = texts.map((text) => text.toLowerCase());
  for (let index = 0; index < Math.min(one.length, another.length); index++) {
    if (one[index] !== another[index]) {
      return Math.sign(ORDER.indexOf(one[index]) - ORDER.indexOf(another[index]));
    }
  }
  if (one.length !== another.length) return Math.sign(one.length - another.length);
  // Small letters come first, and their codes are the higher.
  return Number(texts[0] < texts[1]) - Number(texts[0] > texts[1]);
});
