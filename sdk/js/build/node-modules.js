// An esbuild plugin that says what an import of one of Node.js's own modules gives.
import { createRequire, isBuiltin } from "node:module";
import { dirname } from "node:path";

const sdk = dirname(import.meta.dirname);
const require = createRequire(import.meta.url);

/** @type {Record<string, string>} The modules that a plugin has, whole or in part. */
const PROVIDED = {
  buffer: 'require("./guest/buffer.js").default',
  fs: '{ ...require("./guest/fs.js"), promises: require("node:fs/promises") }',
  "fs/promises": 'require("./guest/fs-promises.js")',
  path: 'require("./guest/path.js").default',
  "path/posix": 'require("./guest/path.js").default',
  url: "{ URL, URLSearchParams }",
};

/** @type {import("esbuild").Plugin} */
export const nodeModules = {
  name: "toolcell",
  setup(build) {
    build.onResolve({ filter: /^wasi:config\/store@/ }, () => ({ path: `${sdk}/guest/host.js` }));

    build.onResolve({ filter: /^[a-z_][\w:/]*$/ }, async ({ path, pluginData, ...from }) => {
      if (!isBuiltin(path) || pluginData) return;
      const name = path.replace(/^node:/, "");
      // An installed package of this name, or a `browser` field, comes first.
      const { importer, kind, resolveDir } = from;
      const other = await build.resolve(name, { importer, kind, resolveDir, pluginData: true });
      if (other.errors.length === 0 && name === path) return;
      if (other.namespace === "file" && !(name in PROVIDED)) return { path: other.path };
      if (name in PROVIDED) return { path: name, namespace: "node-module" };
      // It may be in a `try`, with another way after it.
      if (kind !== "import-statement") return { path: name, namespace: "node-missing" };
      // A package often imports what it never uses, so only the use fails.
      if (importer.includes("node_modules")) return { path: name, namespace: "node-module" };
      const provided = Object.keys(PROVIDED).join(", ");
      const text = `\`${path}\` is a Node.js API that a plugin does not have; it has ${provided}`;
      return { errors: [{ text }] };
    });

    build.onLoad({ filter: /^/, namespace: "node-module" }, ({ path }) => {
      const names = JSON.stringify(Object.keys(require(`node:${path}`)));
      const parts = `"node:${path}", ${names}, ${PROVIDED[path] ?? "{}"}`;
      const contents = `module.exports = require("./guest/missing.js").partOf(${parts});`;
      return { contents, resolveDir: sdk };
    });

    build.onLoad({ filter: /^/, namespace: "node-missing" }, ({ path }) => {
      const contents = `throw require("./guest/missing.js").lacking("\`node:${path}\`");`;
      return { contents, resolveDir: sdk };
    });
  },
};
