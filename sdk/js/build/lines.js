// Which of a bundle's lines are the author's, in a form that an interpreter can use at once.
import { SourceMap } from "node:module";

/**
 * By a line of the bundle, the columns at which each line of the author's source starts.
 * @typedef {Record<number, [column: number, place: string][]>} Lines
 */

const NOT_THE_AUTHORS = /(^|\/)(node_modules|\.toolcell)\/|^(<stdin>|node-module:|\(disabled\):)/;

/**
 * @param {string} bundle
 * @param {import("node:module").SourceMapPayload} payload
 * @returns {Lines}
 */
export function authorsLines(bundle, payload) {
  const map = new SourceMap(payload);
  /** @type {(row: number, column: number) => string | undefined} */
  const placeOf = (row, column) => {
    const entry = map.findEntry(row, column);
    const isAuthors =
      "originalSource" in entry &&
      entry.generatedLine === row &&
      !NOT_THE_AUTHORS.test(entry.originalSource);
    return isAuthors ? `${entry.originalSource}:${entry.originalLine + 1}` : undefined;
  };

  /** @type {Lines} */
  const lines = {};
  bundle.split("\n").forEach((text, row) => {
    if (!placeOf(row, text.length)) return;
    /** @type {Lines[number]} */
    const starts = [];
    for (let column = 0; column < text.length; column++) {
      const place = placeOf(row, column);
      if (place && place !== starts.at(-1)?.[1]) starts.push([column + 1, place]);
    }
    lines[row + 1] = starts;
  });
  return lines;
}
