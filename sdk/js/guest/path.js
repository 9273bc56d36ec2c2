// The npm package `path-browserify`, corrected where it would give another value than Node.js.
// @ts-expect-error It has no types.
import path from "path-browserify";

const { format } = path;

/** @type {(parts: {ext?: string}) => string} */
path.format = (parts) => format({ ...parts, ext: parts.ext?.replace(/^[^.]/, ".$&") });

export default path;
