// Bundles the project in the working folder into the one function that the interpreter loads.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { build } from "esbuild";
import { authorsLines, packageLines } from "./lines.js";
import { nodeModules } from "./node-modules.js";

const { version, main, policy } = JSON.parse(readFileSync(".toolcell/about.json", "utf8"));
const entry = `
  import "./.toolcell/sdk/guest/globals.js";
  import ${JSON.stringify(`./${main}`)};
  import { exported } from "./.toolcell/sdk/guest/exports.js";
  const [version, policy] = ${JSON.stringify([version, policy])};
  __toolcell.plugin = exported(version, policy ?? undefined, console.error);
`;

// esbuild has printed what is wrong.
const { outputFiles, metafile } = await build({
  stdin: { contents: entry, resolveDir: process.cwd() },
  outfile: "bundle.js",
  write: false,
  bundle: true,
  metafile: true,
  sourcemap: "external",
  sourcesContent: false,
  format: "esm",
  target: "es2023",
  // A pattern with `\p` then fails where it is used, and not the whole script.
  supported: { "import-meta": false, "regexp-unicode-property-escapes": false },
  // One copy of the SDK, however npm has installed it.
  alias: { "toolcell-sdk": "./.toolcell/sdk/index.js" },
  // `process` itself stays undefined, or packages would take this for Node.js.
  define: {
    "process.cwd": "__toolcell.cwd",
    "process.env": "__toolcell.env",
  },
  plugins: [nodeModules],
}).catch(() => process.exit(1));

const [map, { text }] = outputFiles;
const origins = JSON.stringify({
  lines: authorsLines(text, JSON.parse(map.text)),
  packages: packageLines(text, metafile.inputs),
});
// All that comes before the code is on its first line, so that no line moves.
const start = `(async (__toolcell) => { "use strict"; Object.assign(__toolcell, ${origins});`;
const inputs = Object.keys(metafile.inputs).filter(existsSync);
writeFileSync(".toolcell/inputs.json", JSON.stringify(inputs.map((path) => resolve(path))));
// A call under `dev` may be reading the old one.
writeFileSync(".toolcell/bundle.new", `${start}${text}})\n//# sourceURL=toolcell-bundle\n`);
renameSync(".toolcell/bundle.new", ".toolcell/bundle.js");
