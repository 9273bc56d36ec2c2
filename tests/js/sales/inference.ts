// Never bundled: `tsc` must accept each line, except where it is told to expect an error.
import { tool } from "toolcell-sdk";
import * as z from "zod";

const about = { name: "t", description: "d" };

tool({
  ...about,
  input: z.object({ count: z.number().default(1), note: z.string().optional() }),
  run: (args) => {
    args satisfies { count: number; note?: string };
    // @ts-expect-error
    args.count.length;
    // @ts-expect-error
    args.note.length;
  },
});

tool({
  ...about,
  input: {
    type: "object",
    properties: {
      unit: { enum: ["m", "ft"] },
      sizes: { type: "array", items: { type: ["integer", "null"] } },
      place: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    },
    required: ["unit", "sizes"],
  },
  run: (args) => {
    args satisfies { unit: "m" | "ft"; sizes: (number | null)[]; place?: { city: string } };
    // @ts-expect-error
    args.place.city;
    // @ts-expect-error
    args.other;
  },
});
