// Bundles the project in the working folder, and makes it the component named on the command line.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { componentize } from "@bytecodealliance/componentize-js";
import { build } from "esbuild";

const { version = "0.0.0", main = "plugin.js" } = JSON.parse(readFileSync("package.json", "utf8"));
const policy = existsSync("policy.toml") ? readFileSync("policy.toml", "utf8") : undefined;
const bundle = join(".toolcell", "bundle.js");
const entry = `
  import { get } from "wasi:config/store@0.2.0-rc.1";
  import ${JSON.stringify(`./${main}`)};
  import { exported } from "./.toolcell/sdk/exports.js";
  export const tools = exported(${JSON.stringify(version)}, ${JSON.stringify(policy)}, get);
`;

try {
  await build({
    stdin: { contents: entry, resolveDir: process.cwd() },
    outfile: bundle,
    bundle: true,
    format: "esm",
    target: "es2023",
    external: ["wasi:*"],
    // One copy of the SDK, however npm has installed it.
    alias: { "toolcell-sdk": "./.toolcell/sdk/index.js" },
  });
  const { component } = await componentize({
    sourcePath: bundle,
    witPath: join(".toolcell", "sdk", "wit"),
    worldName: "guest",
    disableFeatures: ["fetch-event"],
  });
  writeFileSync(process.argv[2], component);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
