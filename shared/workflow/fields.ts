import { z } from "zod";
import { invalid, type Problem } from "../errors.ts";
import { isObject, type Json, type JsonObject } from "../json.ts";
import { LIMITS } from "../limits.ts";

const NOT_BUILT = "is not supported by this version of Pawl";

export const name = z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/, "must be 1 to 64 letters, digits, _ or -");
export const someText = z.string().regex(/\S/, "must not be empty");
export const modelName = z.string().min(1).max(256);
export const temperature = z.number().min(0).max(2).optional();
export const maxTokens = z.int().min(1).optional();
export const timeoutMs = z
  .int()
  .min(1)
  .max(LIMITS.timeoutSeconds * 1000);

export const isAddress = (text: string): boolean => /^https?:\/\/[^/@]+(\/|$)/i.test(text) && URL.canParse(text);
export const ADDRESS_RULE = "must be an http:// or https:// address with no password in it";
export const baseUrl = z.string().refine((text) => text.includes("orgconfig:") || isAddress(text), ADDRESS_RULE);
export const apiKey = z.string().min(1).max(LIMITS.secretCharacters).optional().meta({ writeOnly: true });

// zod's own records copy their input, which drops a key named __proto__.
export const json = z.unknown() as z.ZodType<Json>;
export const jsonObject = z
  .unknown()
  .refine(isObject, { error: "must be a JSON object", abort: true })
  .meta({ type: "object" }) as z.ZodType<JsonObject>;

/** A field that Pawl knows of and does not act on. Accepting it would promise what will not happen. */
export function notBuilt(advice: string = "leave it out"): z.ZodOptional<z.ZodNever> {
  return z.never(`${NOT_BUILT}: ${advice}`).optional();
}

/** A switch of which only one position is built. */
export function only<const Value extends string | boolean>(value: Value): z.ZodLiteral<Value> {
  return z.literal(value, { error: (issue) => unsupported(issue.input, [value]) });
}

/** Words a union's refusal of a kind that it lacks. */
export const unknownKind: { error: z.core.$ZodErrorMap } = {
  error: ({ input, discriminator, options }) =>
    isObject(input) ? unsupported(input[discriminator as string], options as unknown[]) : undefined,
};

export function unsupported(given: unknown, choices: readonly unknown[]): string {
  const advice = `use ${choices.map((choice) => JSON.stringify(choice)).join(" or ")}`;
  return given === undefined ? `is required: ${advice}` : `${JSON.stringify(given)} ${NOT_BUILT}: ${advice}`;
}

/** By field, what a check found wrong with it, if anything. */
export function problemsFound(found: Record<string, string | false | undefined>): Problem[] {
  return Object.entries(found).flatMap(([field, message]) => (message ? { field, message } : []));
}

const missingField: z.core.$ZodErrorMap = (issue) =>
  issue.code === "invalid_type" && issue.input === undefined ? "is required" : undefined;

/** Parses `value`, or names each field at fault. `whole` is what to call the value itself. */
export function problemsWith<T>(
  schema: z.ZodType<T>,
  value: unknown,
  whole: string,
): { value: T } | { problems: Problem[] } {
  const result = schema.safeParse(value, { error: missingField });
  if (result.success) return { value: result.data };
  return { problems: result.error.issues.flatMap((issue) => problemsIn(issue, [], whole)) };
}

/** Parses `value`, or throws the Refusal that names its problems. */
export function check<T>(schema: z.ZodType<T>, value: unknown, whole: string): T {
  const read = problemsWith(schema, value, whole);
  if ("problems" in read) throw invalid(read.problems);
  return read.value;
}

function problemsIn(issue: z.core.$ZodIssue, above: PropertyKey[], whole: string): Problem[] {
  const path = [...above, ...issue.path];
  if (issue.code === "unrecognized_keys") {
    const message = "is not a known field: check its spelling, or remove it";
    return issue.keys.map((key) => ({ field: [...path, key].join("."), message }));
  }
  // Of a field's several forms, the one whose type the value has is the one that was meant.
  const meant = issue.code === "invalid_union" ? issue.errors.filter((form) => !form.some(isOtherType)) : [];
  if (meant.length === 1) return meant.flat().flatMap((inner) => problemsIn(inner, path, whole));
  return [{ field: path.join(".") || whole, message: issue.message }];
}

/** The value is not of this form at all: it has another JSON type, or its field `type` names another. */
function isOtherType(issue: z.core.$ZodIssue): boolean {
  if (issue.path.length === 0)
    return (
      issue.code === "invalid_type" ||
      issue.code === "invalid_value" ||
      (issue.code === "invalid_union" && issue.errors.length === 0)
    );
  return issue.path.length === 1 && issue.path[0] === "type" && issue.code !== "invalid_union";
}
