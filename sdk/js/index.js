// Write a toolcell plugin in JavaScript.
export { ToolError } from "./error.js";
export * as http from "./http.js";
export { call, tool } from "./registry.js";
export { setting } from "./settings.js";
export * as tools from "./tools.js";
