// Open files and folders of `wasi:filesystem`.

/** The host takes only so much in one call. */
const CHUNK_BYTES = 1 << 20;

/**
 * @param {any} resource
 * @returns {void}
 */
export function close(resource) {
  resource[Reflect.get(Symbol, "dispose") ?? Symbol.for("dispose")]();
}

/**
 * @param {any} file
 * @returns {Uint8Array<ArrayBuffer>}
 */
export function readAll(file) {
  const bytes = new Uint8Array(Number(file.stat().size));
  let length = 0;
  while (length < bytes.length) {
    const [chunk, isEnd] = file.read(BigInt(bytes.length - length), BigInt(length));
    bytes.set(chunk, length);
    length += chunk.length;
    if (isEnd) break;
  }
  return bytes.subarray(0, length);
}

/**
 * @param {any} file
 * @param {Uint8Array} bytes
 * @param {bigint} start
 * @returns {void}
 */
export function writeAll(file, bytes, start) {
  for (let done = 0; done < bytes.length; ) {
    done += Number(file.write(bytes.slice(done, done + CHUNK_BYTES), start + BigInt(done)));
  }
}

/**
 * @param {any} folder
 * @returns {{name: string, type: string}[]}
 */
export function entriesOf(folder) {
  const stream = folder.readDirectory();
  const entries = [];
  for (let entry = stream.readDirectoryEntry(); entry; entry = stream.readDirectoryEntry()) {
    entries.push(entry);
  }
  close(stream);
  return entries;
}
