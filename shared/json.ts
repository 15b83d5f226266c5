import { isSafeNumber, parse } from "lossless-json";
import { LIMITS } from "./limits.ts";

/** JSON that is passed on exactly as it was written: a number that a double would round, or a tool's whole reply. */
export class RawJson {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type Json = null | boolean | number | string | RawJson | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof RawJson);
}

/** For outside data, in which a value of another type counts as empty. */
export const asObject = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
export const asString = (value: Json | undefined): string => (typeof value === "string" ? value : "");

/** The fields that are not undefined. */
export const withoutGaps = (fields: object): JsonObject =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));

const parseNumber = (text: string): number | RawJson => (isSafeNumber(text) ? Number(text) : new RawJson(text));

const keepLast = ({ newValue }: { newValue: unknown }): unknown => newValue;

/** The exact parser builds a string letter by letter, and the pieces take thirty times its size until it is copied. */
const inOnePiece = (_: string, value: unknown): unknown =>
  typeof value === "string" && value.length > 64 ? structuredClone(value) : value;

/** A number with so many digits, or an exponent, that a double may not hold it. */
const MAY_ROUND = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+e)/i;

/** Parses without rounding any number. Throws a SyntaxError that says what is wrong. */
export function parseJson(text: string, maxNesting: number = LIMITS.nesting): Json {
  try {
    // The exact parser is twenty times slower, and gives the same unless there is such a number.
    const value = MAY_ROUND.test(text)
      ? parse(text, inOnePiece, { parseNumber, onDuplicateKey: keepLast })
      : JSON.parse(text);
    if (nestsWithin(value, maxNesting)) return value;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw new SyntaxError(
    `It is nested more than ${maxNesting} levels deep: flatten it, or give the deep part as a string`,
  );
}

/** Like `parseJson`, but a key that is given twice with different values is an error and not a guess. */
export function parseUnambiguous(text: string): Json {
  const value = parseJson(text);
  // Every key is followed by a colon. If no colon is left over, no key was dropped and the slow look can be spared.
  if (keysIn(value) !== (text.match(/"\s*:/g)?.length ?? 0)) parse(text, null, { parseNumber });
  return value;
}

function keysIn(value: Json): number {
  const inner = Array.isArray(value) ? value : isObject(value) ? Object.values(value) : [];
  return inner.reduce<number>((sum, item) => sum + keysIn(item), isObject(value) ? inner.length : 0);
}

/** Parses what Pawl itself wrote, which may wrap a user's JSON in a few more levels. */
export function parseStored<T>(text: string): T {
  return parseJson(text, 2 * LIMITS.nesting) as T;
}

function nestsWithin(value: Json, levels: number): boolean {
  if (!Array.isArray(value) && !isObject(value)) return true;
  return levels > 0 && Object.values(value).every((inner) => nestsWithin(inner, levels - 1));
}

/** Roughly how many bytes a JSON text takes once it is parsed, which for many small values is twenty times its length. */
export function weightOf(text: string): number {
  let weight = text.length;
  for (let at = 0; at < text.length; at++) weight += WEIGHTS[text.charCodeAt(at)] ?? 0;
  return weight;
}

const WEIGHTS = Uint8Array.from(
  { length: 128 },
  (_, code) => ({ "{": 56, "[": 56, ":": 16, ",": 8 })[String.fromCharCode(code)] ?? 0,
);

/** The result of `parser`, or undefined if the text is not JSON. */
export function tryParse(text: string, parser: (text: string) => Json = parseJson): Json | undefined {
  try {
    return parser(text);
  } catch {
    return undefined;
  }
}

/** `JSON.stringify`, but with each RawJson written as it stands. */
export function toJson(value: unknown): string {
  if (value instanceof RawJson) return value.text;
  if (Array.isArray(value)) return `[${value.map(toJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  let fields = "";
  for (const key of Object.keys(value)) {
    if (value[key] !== undefined) fields += `${fields && ","}${JSON.stringify(key)}:${toJson(value[key])}`;
  }
  return `{${fields}}`;
}

/** The value with its numbers rounded to doubles, for libraries that do not know RawJson. */
export function rounded<T>(value: T): T {
  return JSON.parse(toJson(value));
}

/** A string as it is, and anything else as JSON. */
export function toText(value: Json): string {
  return typeof value === "string" ? value : toJson(value);
}

/** Whether two texts spell the same value, whatever their spacing and key order. */
export function sameJson(left: string, right: string): boolean {
  return left === right || differences(tryParse(left) ?? left, tryParse(right) ?? right).length === 0;
}

/** The path of each place in which two values differ. */
export function differences(left: Json | undefined, right: Json | undefined, path: string[] = []): string[][] {
  if (left instanceof RawJson && right instanceof RawJson) return left.text === right.text ? [] : [path];
  const areAlike = (isObject(left) && isObject(right)) || (Array.isArray(left) && Array.isArray(right));
  if (!areAlike) return left === right ? [] : [path];
  const [before, after] = [new Map(Object.entries(left)), new Map(Object.entries(right))];
  const keys = new Set([...before.keys(), ...after.keys()]);
  return [...keys].flatMap((key) => differences(before.get(key), after.get(key), [...path, key]));
}
