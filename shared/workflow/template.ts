import type { Problem } from "../errors.ts";
import { isObject, type Json, type JsonObject, toText } from "../json.ts";
import { LIMITS } from "../limits.ts";

/** A piece of a definition's text. Text is cut up once, so a value that fills one piece is never searched for more. */
export type Piece = { text: string } | { path: string } | { secret: string };

const PLACEHOLDER = /\{\{(?!\s*\}\})([^{}"]+)\}\}/;
const SECRET_KEY = /[\w.:-]*[\w-]/;
const SECRET_REFERENCE = new RegExp(`orgconfig:(${SECRET_KEY.source})`);
const WHOLE_SECRET_KEY = new RegExp(`^${SECRET_KEY.source}$`);

export const isSecretKey = (key: string): boolean => WHOLE_SECRET_KEY.test(key);

/** Whether the text is one `orgconfig:KEY` and nothing else. */
export const isSecretReference = (text: string): boolean => SECRET_REFERENCE.exec(text)?.[0] === text;

/** `String.split` with one capture group alternates between plain text and what was captured. */
function cut(text: string, pattern: RegExp, toPiece: (captured: string) => Piece): Piece[] {
  return text.split(pattern).flatMap((part, index) => (index % 2 ? toPiece(part) : part ? { text: part } : []));
}

/** Finds `{{path}}`. For text that a model reads, where secrets are never expanded. */
export function parseTemplate(text: string): Piece[] {
  return cut(text, PLACEHOLDER, (path) => ({ path: path.trim() }));
}

/** Finds `orgconfig:KEY`. */
export function parseSecrets(text: string): Piece[] {
  return cut(text, SECRET_REFERENCE, (secret) => ({ secret }));
}

/** Finds both. For an action's URL, headers and body. */
export function parseConnectionTemplate(text: string): Piece[] {
  return parseTemplate(text).flatMap((piece) => ("text" in piece ? parseSecrets(piece.text) : piece));
}

export function pathsIn(pieces: Piece[]): string[] {
  return pieces.flatMap((piece) => ("path" in piece ? piece.path : []));
}

export function rootOf(path: string): string {
  return path.split(".", 1)[0] ?? path;
}

/** Follows `a.b.0.length` through own properties only. */
export function lookUp(scope: JsonObject, path: string): Json | undefined {
  let value: Json | undefined = scope;
  for (const key of path.split(".")) {
    if (!(isObject(value) || Array.isArray(value)) || !Object.hasOwn(value, key)) return undefined;
    value = (value as JsonObject)[key];
  }
  return value;
}

/** Plain text with each placeholder's value written in; one with no value leaves nothing. */
export function fill(pieces: Piece[], scope: JsonObject): string {
  let text = "";
  for (const piece of pieces) {
    const value = "path" in piece ? lookUp(scope, piece.path) : "text" in piece ? piece.text : undefined;
    if (value !== undefined) text += toText(value);
  }
  return text;
}

/** So few cannot make much more than is in memory already, and are not worth measuring. */
const FEW_PATHS = 4;

/** A short definition can repeat a long value until it fills the memory, so this comes before they are written in. */
export function checkExpansion(paths: string[], scope: JsonObject): Problem[] {
  if (paths.length <= FEW_PATHS) return [];
  let characters = 0;
  for (const field of paths) {
    characters += toText(lookUp(scope, field) ?? "").length;
    if (characters <= LIMITS.expandedCharacters) continue;
    const message = `brings what is filled in to over ${LIMITS.expandedCharacters} characters: shorten it, or refer to it less often`;
    return [{ field, message }];
  }
  return [];
}

const isBlank = (value: Json | undefined): boolean => value === null || (typeof value === "string" && !value.trim());

/** Some providers refuse an empty prompt, and the others charge for an answer to nothing. */
export function checkPrompt(paths: string[], scope: JsonObject, filled: () => string): Problem[] {
  const isEmpty = paths.length > 0 && paths.every((path) => isBlank(lookUp(scope, path))) && isBlank(filled());
  return isEmpty
    ? paths.map((field) => ({ field, message: "must not be empty, since it is all that the model is asked" }))
    : [];
}

/** A copy of `value` with each string replaced. A field whose replacement is undefined is left out. */
export function mapStrings(value: Json, replace: (text: string) => Json | undefined): Json | undefined {
  if (typeof value === "string") return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, replace)).filter((item) => item !== undefined);
  if (!isObject(value)) return value;
  const fields = Object.entries(value).map(([key, inner]) => [key, mapStrings(inner, replace)]);
  return Object.fromEntries(fields.filter(([, inner]) => inner !== undefined));
}

export function stringsIn(value: Json | undefined): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(stringsIn) : [];
}
