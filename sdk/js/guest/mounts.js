// From a path to a granted folder, and from a WASI error to one that Node.js code expects.
import { close } from "./descriptors.js";
import { host, refuseWhileLoading } from "./host.js";

/** @type {Record<string, [code: string, text: string]>} */
const ERRORS = {
  access: ["EACCES", "permission denied"],
  "cross-device": ["EXDEV", "cannot move between granted folders"],
  exist: ["EEXIST", "file already exists"],
  "insufficient-space": ["ENOSPC", "no space left on device"],
  invalid: ["EINVAL", "invalid argument"],
  "is-directory": ["EISDIR", "illegal operation on a directory"],
  "name-too-long": ["ENAMETOOLONG", "name too long"],
  "no-entry": ["ENOENT", "no such file or directory"],
  "no-mount": ["ENOENT", "no granted folder holds this path"],
  "not-directory": ["ENOTDIR", "not a directory"],
  "not-empty": ["ENOTEMPTY", "directory not empty"],
  "not-permitted": ["EPERM", "operation not permitted"],
  quota: ["EDQUOT", "disk quota exceeded"],
};

/** @type {[descriptor: any, parts: string[]][] | undefined} */
let mounts;

/** @type {(path: string) => string[]} */
const partsOf = (path) => path.split("/").filter((part) => part && part !== ".");

/**
 * Gives `work` the innermost granted folder that holds the path, and the path within it. The host
 * judges any `..` in that.
 * @template T
 * @param {string} syscall
 * @param {string} path
 * @param {(folder: any, within: string) => T} work
 * @returns {T}
 */
export function at(syscall, path, work) {
  refuseWhileLoading("`node:fs`");
  if (typeof path !== "string") throw new TypeError("in a plugin, a path is a string");
  mounts ??= host.getDirectories().map(([folder, mount]) => [folder, partsOf(mount)]);
  const parts = partsOf(path);
  const [mount] = mounts
    .filter(([, start]) => path && start.every((part, index) => part === parts[index]))
    .sort(([, one], [, other]) => other.length - one.length);
  if (!mount) throw failure("no-mount", syscall, path);
  try {
    return work(mount[0], parts.slice(mount[1].length).join("/") || ".");
  } catch (error) {
    const fault = Reflect.get(Object(error), "payload");
    throw typeof fault === "string" ? failure(fault, syscall, path) : error;
  }
}

/**
 * Opens a file or folder for as long as `work` runs.
 * @template T
 * @param {string} path
 * @param {object} how
 * @param {object} access
 * @param {(opened: any) => T} work
 * @returns {T}
 */
export function opened(path, how, access, work) {
  return at("open", path, (folder, within) => {
    const descriptor = folder.openAt({ symlinkFollow: true }, within, how, access);
    try {
      return work(descriptor);
    } finally {
      close(descriptor);
    }
  });
}

/**
 * @param {string} fault
 * @param {string} syscall
 * @param {string} path
 * @returns {Error}
 */
export function failure(fault, syscall, path) {
  const [code, text] = ERRORS[fault] ?? ["EIO", fault];
  const error = new Error(`${code}: ${text}, ${syscall} '${path}'`);
  return Object.assign(error, { code, syscall, path });
}
