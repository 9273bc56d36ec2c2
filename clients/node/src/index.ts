export { ToolboxError, ToolError } from "./errors.js";
export { Toolbox } from "./toolbox.js";
export type * from "./types.js";
