import fc from "fast-check";
import { z } from "zod";
import type { Wire } from "../support/valid-history.ts";
import { mostly, objectOf, oddJson, oddName, oddText } from "./values.ts";

/** By a field's name, values that make sense there though its schema cannot say so. */
export type Hints = Record<string, fc.Arbitrary<unknown>>;

const word = fc.constantFrom("one", "two", "three", "four", "five", "six");
const MAX_REFERENCES = 3;

/** Values that fit a JSON Schema, but for its patterns and formats. Each `$ref` counts from `root`. */
export function fitting(whole: Wire, hints: Hints, root: Wire = whole): fc.Arbitrary<Wire> {
  function valuesOf(schema: Wire, depth: number): fc.Arbitrary<Wire> {
    const inner = (part: Wire) => valuesOf(part, depth);
    const forms = schema.anyOf ?? schema.oneOf;
    if (schema.$ref) {
      const [, ...way] = schema.$ref.split("/");
      const target = way.reduce((part: Wire, key: string) => part[key], root);
      return depth < MAX_REFERENCES ? valuesOf(target, depth + 1) : oddJson;
    }
    if (forms) return fc.oneof(...forms.map(inner));
    if ("const" in schema || schema.enum) return fc.constantFrom(...(schema.enum ?? [schema.const]));

    switch (schema.type) {
      case "boolean":
        return fc.boolean();
      case "integer":
      case "number":
        return numbersIn(schema);
      case "string":
        return mostly(word, schema.pattern ? oddName : oddText, 3);
      case "array":
        return fc.array(inner(schema.items ?? {}), { minLength: schema.minItems ?? 0, maxLength: 3 });
      case "object":
        return schema.properties
          ? objectsWith(schema, inner)
          : objectOf(fc.oneof(word, oddName), inner(schema.additionalProperties ?? {}));
      default:
        return oddJson;
    }
  }

  function objectsWith({ properties, required = [] }: Wire, inner: (part: Wire) => fc.Arbitrary<Wire>) {
    const fields = Object.entries<Wire>(properties)
      .filter(([, schema]) => !isNever(schema))
      .map(([name, schema]) => {
        const isFixed = "const" in schema || schema.enum;
        const values = !isFixed && Object.hasOwn(hints, name) ? hints[name] : inner(schema);
        return [name, required.includes(name) ? values : mostly(fc.constant(undefined), values, 3)];
      });
    return fc.record(Object.fromEntries(fields)).map(withoutUndefined);
  }

  return valuesOf(whole, 0);
}

export const fittingZod = (schema: z.ZodType, hints: Hints) =>
  fitting(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), hints);

export const withoutUndefined = (fields: Wire) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));

const isNever = (schema: Wire) => schema.not && Object.keys(schema.not).length === 0;

function numbersIn({ type, minimum, exclusiveMinimum, maximum = 1e308 }: Wire) {
  const least = minimum ?? (exclusiveMinimum === undefined ? -1 : exclusiveMinimum + (type === "number" ? 1e-9 : 1));
  const usual = [1, 2, 1_000].filter((number) => number >= least && number <= maximum);
  return fc.constantFrom(...usual, least, maximum);
}
