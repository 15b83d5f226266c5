// What a form needs to know of a schema. Nothing here draws.
import { z } from "zod";
import { isObject, type Json, type JsonObject } from "../../../../shared/json.ts";
import { inWords } from "../ui/format.ts";

/** The part of JSON Schema that forms read. */
export interface Shape {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: Json;
  const?: Json;
  enum?: Json[];
  writeOnly?: boolean;
  not?: object;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: Shape | boolean;
  items?: Shape;
  anyOf?: Shape[];
  oneOf?: Shape[];
}

const shapes = new WeakMap<z.ZodType, Shape>();

export function shapeOf(schema: z.ZodType | Shape): Shape {
  if (!(schema instanceof z.ZodType)) return schema;
  const shape =
    shapes.get(schema) ??
    (z.toJSONSchema(schema, {
      io: "input",
      unrepresentable: "any",
      // Text that is tidied and then held to a list is, to a person, a choice from that list.
      override({ zodSchema, jsonSchema }) {
        if (zodSchema instanceof z.ZodPipe && zodSchema.out instanceof z.ZodEnum)
          jsonSchema.enum = zodSchema.out.options;
      },
    }) as Shape);
  shapes.set(schema, shape);
  return shape;
}

export const formsOf = (shape: Shape): Shape[] => (shape.oneOf ?? shape.anyOf)?.flatMap(formsOf) ?? [shape];

/** A field that is refused, or that can hold only one value, leaves nothing to ask. */
export const isAsked = (shape: Shape): boolean =>
  shape.const === undefined && !(shape.not && Object.keys(shape.not).length === 0);

/** The field whose value tells the forms of a union apart. */
export function discriminatorOf(forms: Shape[]): string | undefined {
  return Object.keys(forms[0]?.properties ?? {}).find((name) =>
    forms.every((form) => form.required?.includes(name) && form.properties?.[name]?.const !== undefined),
  );
}

export function fits(shape: Shape, value: Json | undefined): boolean {
  if (shape.const !== undefined) return shape.const === value;
  const type = Array.isArray(value) ? "array" : isObject(value) ? "object" : typeof value;
  return shape.type === type || (shape.type === "integer" && type === "number");
}

/** What a new value of this shape starts as. */
export function blankOf(shape: Shape): Json {
  const [form = shape] = formsOf(shape);
  if (form.const !== undefined) return form.const;
  if (form.type === "array") return [];
  if (form.type !== "object") return form.enum?.[0] ?? (form.type === "boolean" ? false : "");
  const settled = Object.entries(form.properties ?? {}).filter(
    ([name, field]) => form.required?.includes(name) && (field.const !== undefined || field.enum),
  );
  return Object.fromEntries(settled.map(([name, field]) => [name, blankOf(field)]));
}

/** The value in another form of its union. What that form also has is kept. */
export function inForm(form: Shape, value: JsonObject, discriminator: string): JsonObject {
  const kept = Object.entries(value).filter(([name]) => {
    const field = form.properties?.[name];
    return name !== discriminator && field && isAsked(field);
  });
  return { ...(blankOf(form) as JsonObject), ...Object.fromEntries(kept) };
}

export function labelOf(name: string): string {
  return inWords(name)
    .replace(/\b(url|api|http|usd|id|llm|mcp|json)\b/gi, (word) => word.toUpperCase())
    .replace(/ (ms|seconds)$/, " ($1)");
}
