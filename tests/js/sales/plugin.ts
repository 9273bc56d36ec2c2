// Totals the sales in a CSV file, written as if for Node.js.
import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import Papa from "papaparse";
import { tool } from "toolcell-sdk";
import * as z from "zod";
import "./everyday.ts";

const Sale = z.object({ region: z.string(), amount: z.coerce.number() });
const Rate = z.object({ rate: z.number() });

tool({
  name: "total_sales",
  description: "Totals a CSV file's sales by region in another currency, and saves that beside it.",
  input: z.object({ file: z.string(), currency: z.enum(["EUR", "JPY"]).default("EUR") }),
  output: z.object({ rows: z.number(), saved: z.string() }),
  async run({ file, currency }) {
    const { data } = Papa.parse(await readFile(file, "utf8"), {
      header: true,
      skipEmptyLines: true,
    });
    const response = await fetch(`${process.env.RATES_URL}/rates/${currency.toLowerCase()}`);
    const { rate } = Rate.parse(await response.json());

    const totals = new Map<string, number>();
    for (const { region, amount } of z.array(Sale).parse(data)) {
      totals.set(region, (totals.get(region) ?? 0) + amount * rate);
    }
    const saved = path.join(path.dirname(file), "totals.csv");
    await writeFile(saved, Papa.unparse([...totals].sort(([a], [b]) => a.localeCompare(b))));
    return { rows: data.length, saved };
  },
});
