// What ComponentizeJS builds: the exports, with none of the author's code until `load` has run.
// @ts-expect-error The bindings exist only in the component.
import * as calls from "toolcell:host/calls@0.1.0";
// @ts-expect-error
import * as config from "wasi:config/store@0.2.0-rc.1";
// @ts-expect-error
import { getDirectories } from "wasi:filesystem/preopens@0.2.0";
import { close, readAll } from "./descriptors.js";

/** @type {import("./host.js").Host} */
const host = {
  calls,
  config,
  getDirectories,
  isLoading: true,
  printed: "",
  lines: {},
  packages: [],
  explain: String,
  cwd: () => "/",
  env: {},
};

/** @returns {Promise<string>} */
export async function load() {
  const [[project]] = getDirectories();
  const file = project.openAt({}, ".toolcell/bundle.js", {}, { read: true });
  const bundle = new TextDecoder().decode(readAll(file));
  close(file);
  close(project);
  try {
    // biome-ignore lint/security/noGlobalEval: the script is the plugin.
    await globalThis.eval(bundle)(host);
  } catch (error) {
    throw host.printed + host.explain(error);
  }
  host.isLoading = false;
  return host.printed;
}

export const tools = {
  describe: () => host.plugin?.describe(),
  /** @type {(name: string, args: string) => unknown} */
  call(name, args) {
    Object.assign(host.env, Object.fromEntries(config.getAll()));
    return host.plugin?.call(name, args);
  },
};
