// The common part of `node:fs`, on the granted folders.
import { Buffer } from "node:buffer";
import { entriesOf, readAll, writeAll } from "./descriptors.js";
import { lacking } from "./missing.js";
import { at, failure, opened } from "./mounts.js";

/** @typedef {Record<string, any> | string | null} Options A string is an encoding. */

export const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1 };

/** Fails on reading what else Node.js tells of a file. */
const OTHER_STATS = new Proxy(
  {},
  {
    get(plain, name) {
      if (typeof name === "symbol" || name in plain || ["then", "toJSON"].includes(name)) {
        return Reflect.get(plain, name);
      }
      throw lacking(`\`fs.Stats.${name}\``);
    },
  },
);

/** @type {Record<string, object>} */
const WRITE_FLAGS = {
  a: { create: true },
  ax: { create: true, exclusive: true },
  w: { create: true, truncate: true },
  wx: { create: true, exclusive: true },
};

/**
 * Refuses an option that would be ignored.
 * @param {Options | undefined} given
 * @param {string[]} known
 * @returns {Record<string, any>}
 */
function optionsOf(given, known) {
  const options = typeof given === "string" ? { encoding: given } : (given ?? {});
  const other = Object.keys(options).find((name) => options[name] && !known.includes(name));
  if (other) throw lacking(`the option \`${other}\` of \`node:fs\``);
  return options;
}

/** @type {(encoding: unknown) => boolean} */
const isUtf8 = (encoding) => /^utf-?8$/i.test(String(encoding));

/** @type {(error: unknown) => unknown} */
const codeOf = (error) => Reflect.get(Object(error), "code");

/** @type {(type: string) => Record<string, () => boolean>} */
const kindOf = (type) => ({
  isDirectory: () => type === "directory",
  isFile: () => type === "regular-file",
  isSymbolicLink: () => type === "symbolic-link",
});

/** @type {(path: string, options?: Options) => string | Buffer} */
export function readFileSync(path, options) {
  const { encoding, flag = "r" } = optionsOf(options, ["encoding", "flag"]);
  if (flag !== "r") throw lacking(`the flag \`${flag}\` of \`node:fs\``);
  const bytes = opened(path, {}, { read: true }, (file) => {
    if (file.stat().type === "directory") throw failure("is-directory", "read", path);
    return readAll(file);
  });
  if (isUtf8(encoding)) return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  const buffer = Buffer.from(bytes.buffer, 0, bytes.length);
  return encoding ? buffer.toString(encoding) : buffer;
}

/** @type {(path: string, data: string | ArrayBufferView, options?: Options) => void} */
export function writeFileSync(path, data, options) {
  const { encoding = "utf8", flag = "w" } = optionsOf(options, ["encoding", "flag"]);
  if (!WRITE_FLAGS[flag]) throw lacking(`the flag \`${flag}\` of \`node:fs\``);
  const bytes = bytesOf(data, encoding);
  opened(path, WRITE_FLAGS[flag], { write: true }, (file) =>
    writeAll(file, bytes, file.stat().size),
  );
}

/** @type {(data: unknown, encoding: BufferEncoding) => Uint8Array} */
function bytesOf(data, encoding) {
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (typeof data !== "string") throw new TypeError("a file's data is a string or bytes");
  if (isUtf8(encoding)) return new TextEncoder().encode(data);
  return new Uint8Array(Buffer.from(data, encoding));
}

/** @type {typeof writeFileSync} */
export function appendFileSync(path, data, options) {
  writeFileSync(path, data, { flag: "a", ...optionsOf(options, ["encoding", "flag"]) });
}

/** @type {(from: string, to: string, mode?: number) => void} */
export function copyFileSync(from, to, mode = 0) {
  writeFileSync(to, readFileSync(from), { flag: mode & constants.COPYFILE_EXCL ? "wx" : "w" });
}

/** @type {(path: string, symlinkFollow: boolean, options?: Options) => any} */
function status(path, symlinkFollow, options) {
  const { throwIfNoEntry = true } = optionsOf(options, ["throwIfNoEntry"]);
  try {
    const found = at("stat", path, (folder, within) => folder.statAt({ symlinkFollow }, within));
    const { seconds, nanoseconds } = found.dataModificationTimestamp;
    const mtimeMs = Number(seconds) * 1e3 + nanoseconds / 1e6;
    const has = { ...kindOf(found.type), size: Number(found.size), mtimeMs };
    return Object.assign(Object.create(OTHER_STATS), has, {
      mtime: new Date(mtimeMs),
    });
  } catch (error) {
    if (throwIfNoEntry || codeOf(error) !== "ENOENT") throw error;
  }
}

/** @type {(path: string, options?: Options) => any} */
export const statSync = (path, options) => status(path, true, options);

/** @type {typeof statSync} */
export const lstatSync = (path, options) => status(path, false, options);

/** @type {(path: string, mode?: number) => void} */
export function accessSync(path, mode = 0) {
  if (mode & constants.X_OK) throw lacking("`X_OK`");
  statSync(path);
  if (mode & constants.W_OK && !at("access", path, (folder) => folder.getFlags().mutateDirectory)) {
    throw failure("access", "access", path);
  }
}

/** @type {(path: string) => boolean} */
export function existsSync(path) {
  try {
    return Boolean(statSync(path));
  } catch (error) {
    if (!codeOf(error)) throw error;
    return false;
  }
}

/** @type {(path: string, options?: Options) => any[]} */
export function readdirSync(path, options) {
  const known = ["encoding", "recursive", "withFileTypes"];
  const { encoding = "utf8", recursive, withFileTypes } = optionsOf(options, known);
  if (!isUtf8(encoding)) throw lacking("an encoding for `readdir`");
  const [found, folders] = [/** @type {any[]} */ ([]), [""]];
  for (const below of folders) {
    const parentPath = below ? `${path.replace(/\/$/, "")}/${below.slice(0, -1)}` : path;
    const entries = opened(parentPath, { directory: true }, { read: true }, entriesOf);
    for (const { name, type } of entries.sort((one, other) => (one.name < other.name ? -1 : 1))) {
      found.push(
        withFileTypes ? { name, parentPath, path: parentPath, ...kindOf(type) } : below + name,
      );
      if (recursive && type === "directory") folders.push(`${below}${name}/`);
    }
  }
  return found;
}

/** @type {(path: string, options?: Options) => string | undefined} */
export function mkdirSync(path, options) {
  const { recursive } = optionsOf(options, ["recursive"]);
  if (recursive && statSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  const parent = path.replace(/\/*[^/]*\/*$/, "");
  const first = recursive && parent ? mkdirSync(parent, options) : undefined;
  at("mkdir", path, (folder, within) => folder.createDirectoryAt(within));
  return recursive ? (first ?? path) : undefined;
}

/** @type {(prefix: string) => string} */
export function mkdtempSync(prefix) {
  const path = prefix + crypto.randomUUID().slice(0, 6);
  mkdirSync(path);
  return path;
}

/** @type {(from: string, to: string) => void} */
export function renameSync(from, to) {
  const target = at("rename", to, (folder, within) => [folder, within]);
  at("rename", from, (folder, within) => folder.renameAt(within, ...target));
}

/** @type {(path: string) => void} */
export function unlinkSync(path) {
  at("unlink", path, (folder, within) => folder.unlinkFileAt(within));
}

/** @type {(path: string, options?: Options) => void} */
export function rmdirSync(path, options) {
  optionsOf(options, []);
  at("rmdir", path, (folder, within) => folder.removeDirectoryAt(within));
}

/** @type {(path: string, options?: Options) => void} */
export function rmSync(path, options) {
  const { force, recursive } = optionsOf(options, ["force", "recursive"]);
  const found = lstatSync(path, { throwIfNoEntry: !force });
  if (found?.isDirectory()) {
    if (!recursive) throw failure("is-directory", "rm", path);
    for (const name of readdirSync(path)) rmSync(`${path}/${name}`, options);
    rmdirSync(path);
  } else if (found) {
    unlinkSync(path);
  }
}
