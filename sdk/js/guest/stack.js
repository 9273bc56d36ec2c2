// What an author is shown of an error.
import { host } from "./host.js";
import { messageOf } from "./missing.js";

const MAX_CAUSES = 10;

/**
 * Of the engine's stack trace, the frames that are the author's, with their own files and lines.
 * If a package has thrown the error, it is named first.
 * @param {string} stack
 * @returns {string}
 */
export function authorsFrames(stack) {
  const frames = stack.split("\n").map((frame, depth) => {
    const [, name, line, column] = frame.match(/^(.*)@toolcell-bundle:(\d+):(\d+)$/) ?? [];
    const starts = host.lines[Number(line)];
    const [, owner] = host.packages.findLast(([start]) => start <= Number(line)) ?? [];
    if (owner && depth === 0) return `    at the package ${owner}\n`;
    if (!starts) return frame.startsWith("    at ") ? `${frame}\n` : "";
    const [, place] = starts.findLast(([start]) => start <= Number(column)) ?? starts[0];
    return `    at ${name.replace(/^async\*|\/?<$/g, "") || "<anonymous>"} (${place})\n`;
  });
  return frames.join("");
}

/**
 * The error and its chain of causes.
 * @param {unknown} error
 * @returns {string}
 */
export function explain(error) {
  const chain = [];
  for (let next = error; next !== undefined && chain.length < MAX_CAUSES; ) {
    const { stack, cause } = next instanceof Error ? next : { stack: "", cause: undefined };
    chain.push(`${messageOf(next)}\n${authorsFrames(String(stack))}`);
    next = cause;
  }
  return chain.join("Caused by: ").trimEnd();
}
