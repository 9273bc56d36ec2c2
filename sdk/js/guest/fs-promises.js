// The same part of `node:fs/promises`.
import * as fs from "./fs.js";

/** @type {(work: (...args: any[]) => unknown) => (...args: unknown[]) => Promise<unknown>} */
const promising =
  (work) =>
  async (...args) =>
    work(...args);

export const access = promising(fs.accessSync);
export const appendFile = promising(fs.appendFileSync);
export const constants = fs.constants;
export const copyFile = promising(fs.copyFileSync);
export const lstat = promising(fs.lstatSync);
export const mkdir = promising(fs.mkdirSync);
export const mkdtemp = promising(fs.mkdtempSync);
export const readdir = promising(fs.readdirSync);
export const readFile = promising(fs.readFileSync);
export const rename = promising(fs.renameSync);
export const rm = promising(fs.rmSync);
export const rmdir = promising(fs.rmdirSync);
export const stat = promising(fs.statSync);
export const unlink = promising(fs.unlinkSync);
export const writeFile = promising(fs.writeFileSync);
