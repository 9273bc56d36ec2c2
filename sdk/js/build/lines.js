// Where a bundle's lines have come from, in a form that an interpreter can use at once.
import { SourceMap } from "node:module";

/**
 * By a line of the bundle, the columns at which each line of the author's source starts.
 * @typedef {Record<number, [column: number, place: string][]>} Lines
 */

const NOT_THE_AUTHORS = /(^|\/)(node_modules|\.toolcell)\/|^(<stdin>|node-\w+:|\(disabled\):)/;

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

/**
 * The line at which each file starts, with its package if it is a dependency's. esbuild puts each
 * file's path in a comment there.
 * @param {string} bundle
 * @param {Record<string, unknown>} files By their paths.
 * @returns {[line: number, name: string][]}
 */
export function packageLines(bundle, files) {
  /** @type {[number, string][]} */
  const starts = [];
  bundle.split("\n").forEach((text, row) => {
    if (!text.startsWith("// ") || !(text.slice(3) in files)) return;
    const name = text.match(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? "";
    if (name !== starts.at(-1)?.[1]) starts.push([row + 1, name]);
  });
  return starts;
}
