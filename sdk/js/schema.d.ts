// The type of the values that a schema allows.

/** A schema from a library such as Zod, by the Standard Schema specification. */
type Standard<Input, Output> = {
  readonly "~standard": { readonly types?: { input: Input; output: Output } | undefined };
};

/** What `run` gets. A library has applied its defaults and transforms by then. */
export type Checked<Schema> =
  Schema extends Standard<unknown, infer Output> ? Output : FromJsonSchema<Schema>;

/** `unknown` for what is not told by `const`, `enum`, `anyOf`, `oneOf` or `type`. */
type FromJsonSchema<Schema> = Schema extends { const: infer Value }
  ? Value
  : Schema extends { enum: readonly (infer Value)[] }
    ? Value
    : Schema extends { type: infer Name }
      ? OfType<Name extends readonly (infer Each)[] ? Each : Name, Schema>
      : Schema extends { anyOf: readonly (infer Form)[] } | { oneOf: readonly (infer Form)[] }
        ? FromJsonSchema<Form>
        : unknown;

type Plain = { string: string; number: number; integer: number; boolean: boolean; null: null };

type OfType<Name, Schema> = Name extends keyof Plain
  ? Plain[Name]
  : Name extends "array"
    ? (Schema extends { items: infer Item } ? FromJsonSchema<Item> : unknown)[]
    : Name extends "object"
      ? ObjectOf<Schema>
      : unknown;

type ObjectOf<Schema> = Schema extends { properties: infer Properties }
  ? Fields<Properties, Schema extends { required: readonly (infer Name)[] } ? Name : never>
  : Record<
      string,
      Schema extends { additionalProperties: infer Rest } ? FromJsonSchema<Rest> : unknown
    >;

type Fields<Properties, Needed> = {
  -readonly [Name in keyof Properties & Needed]: FromJsonSchema<Properties[Name]>;
} & {
  -readonly [Name in Exclude<keyof Properties, Needed>]?: FromJsonSchema<Properties[Name]>;
};
