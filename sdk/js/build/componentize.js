// Makes the interpreter, as the component that is named on the command line.
import { writeFileSync } from "node:fs";
import { componentize } from "@bytecodealliance/componentize-js";
import { build } from "esbuild";

const sourcePath = ".toolcell/interpreter.js";
try {
  await build({
    entryPoints: [".toolcell/sdk/guest/interpreter.js"],
    outfile: sourcePath,
    bundle: true,
    format: "esm",
    external: ["toolcell:*", "wasi:*"],
  });
  const { component } = await componentize({
    sourcePath,
    witPath: ".toolcell/sdk/wit",
    worldName: "guest",
    disableFeatures: ["fetch-event"],
  });
  writeFileSync(process.argv[2], component);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
