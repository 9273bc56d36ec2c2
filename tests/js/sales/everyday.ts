// Things that Node.js code takes for granted.
import fs from "node:fs";
import path from "node:path";
import { parse } from "csv-parse/sync";
import { tool } from "toolcell-sdk";

console.log("loading", Object.create(null));
const env = process.env;
process.env.KEPT ??= "kept";
const atLoad = Math.random();

function codeOf(work: () => unknown): unknown {
  try {
    return work();
  } catch (error) {
    return (error as NodeJS.ErrnoException).code;
  }
}

tool({
  name: "files",
  description: "Uses an empty folder in many ways, and returns what it saw.",
  input: { type: "object", properties: { root: { type: "string" } }, required: ["root"] },
  run({ root }) {
    const made = fs.mkdirSync(`${root}/a/b`, { recursive: true });
    fs.writeFileSync(`${root}/a/one.csv`, "\uFEFFx,é\n");
    fs.appendFileSync(`${root}/a/one.csv`, Buffer.from("MSwyCg==", "base64"));
    fs.writeFileSync(`${root}/large`, new Uint8Array(5_000_000).fill(7));
    fs.copyFileSync(`${root}/a/one.csv`, `${root}/two`);
    fs.renameSync(`${root}/two`, `${root}/a/b/two`);
    const seen = [
      made?.slice(root.length),
      parse(fs.readFileSync(`${root}/a/b/two`), { bom: true }),
      fs.readFileSync(`${root}/a/one.csv`).toString(),
      fs.readFileSync(`${root}/a/one.csv`, "hex"),
      fs.readFileSync(`${root}/large`).at(-1),
      fs.statSync(`${root}/large`).size,
      fs.readdirSync(root, { recursive: true }).sort(),
      fs.readdirSync(`${root}/a`, { withFileTypes: true }).map((entry) => entry.isFile()),
      codeOf(() => fs.readFileSync(`${root}/none`)),
      codeOf(() => fs.readFileSync(`${root}/a`)),
      codeOf(() => fs.writeFileSync(`${root}/large`, "", { flag: "wx" })),
      codeOf(() => fs.accessSync(`${root}/a`, fs.constants.R_OK | fs.constants.W_OK)),
      codeOf(() => fs.copyFileSync(`${root}/a/b/two`, `${root}/large`, fs.constants.COPYFILE_EXCL)),
      path.format({ name: "a", ext: "csv" }),
      Buffer.from([0xe2, 0x82]).toString(),
      Buffer.from("fbff1z22", "hex").toString("base64url"),
      Buffer.from("-_8", "base64url").toString("hex"),
      env.KEPT,
      codeOf(() => fs.rmdirSync(`${root}/a`)),
    ];
    fs.rmSync(`${root}/a`, { recursive: true });
    return [...seen, fs.existsSync(`${root}/a`)];
  },
});

tool({
  name: "sort",
  description: "Sorts texts as a person would.",
  input: {
    type: "object",
    properties: { texts: { type: "array", items: { type: "string" } } },
    required: ["texts"],
  },
  run: ({ texts }) => texts.sort((one, other) => one.localeCompare(other)),
});

tool({
  name: "dice",
  description: "Returns random numbers.",
  run: () => [atLoad, Math.random(), Math.random()],
});

async function settings(text: string): Promise<unknown> {
  await null;
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error("no settings", { cause });
  }
}

tool({ name: "stumble", description: "Fails, with a cause.", run: () => settings("{") });

tool({ name: "misread", description: "Fails inside a package.", run: () => parse('"') });

const LACKING = {
  intl: () => new Intl.NumberFormat("de").format(1234.5),
  number: () => (1234.5).toLocaleString("de-DE"),
  date: () => new Date(0).toLocaleDateString("en-US", { timeZone: "Asia/Tokyo" }),
  compare: () => "ä".localeCompare("z"),
  upper: () => "i".toLocaleUpperCase("tr"),
  normalize: () => "é".normalize("NFD").length,
  letters: () => /\p{L}/u.test("é"),
  process: () => process.platform,
  stream: () => fs.createReadStream("/tmp/x"),
  module: () => import("node:crypto"),
  option: () => fs.writeFileSync("/tmp/x", "", { mode: 0o600 }),
  field: () => fs.statSync("/tmp").ino,
};

tool({
  name: "lacking",
  description: "Uses something that a plugin does not have.",
  input: { type: "object", properties: { what: { type: "string" } }, required: ["what"] },
  run: async ({ what }) => [await LACKING[what as keyof typeof LACKING]()],
});
