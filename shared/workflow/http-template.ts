import type { Problem } from "../errors.ts";
import { isObject, type Json, tryParse } from "../json.ts";
import { memoize } from "../memoize.ts";
import type { HttpAction } from "./action.ts";
import { problemsFound } from "./fields.ts";
import { type Piece, parseConnectionTemplate, pathsIn, rootOf, stringsIn } from "./template.ts";

/** An HTTP action cut into the places where a value can land, each of which has its own encoding. */
export interface HttpTemplate {
  /** Scheme, host and port, or a secret that holds the whole start of the URL. */
  origin: Piece[];
  segments: Piece[][];
  query: Piece[][];
  headers: [name: string, value: Piece[]][];
  contentType: string;
  format: "json" | "form" | "xml" | "text";
  /** The arguments that some placeholder uses. The rest go to the query or the body. */
  placed: Set<string>;
}

const URL_PARTS = /^((?:[a-z]+:\/\/)?[^/?#]*)([^?#]*)(?:\?([^#]*))?/i;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const TRANSPORT_HEADERS =
  /^(host|connection|content-length|transfer-encoding|upgrade|keep-alive|expect|accept-encoding)$/;
const NO_MULTIPART = "multipart bodies are not supported: send JSON or a form";

export const hasControlCharacter = (text: string): boolean => /[^\P{Cc}\t]/u.test(text);

export function httpPlaceholders({ url, headers, body }: HttpAction): string[] {
  return stringsIn([url, headers ?? null, body ?? null]).flatMap((text) => pathsIn(parseConnectionTemplate(text)));
}

export const templateOf = memoize((action: HttpAction): HttpTemplate => {
  const [, origin = "", path = "", query] = URL_PARTS.exec(action.url.trim()) ?? [];
  const headers = new Map(Object.entries(action.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]));
  const contentType = action.content_type ?? headers.get("content-type") ?? "application/json";
  headers.delete("content-type");
  return {
    origin: parseConnectionTemplate(origin),
    segments: path.split("/").slice(1).map(parseConnectionTemplate),
    query: query ? query.split("&").map(parseConnectionTemplate) : [],
    headers: [...headers].map(([name, value]) => [name, parseConnectionTemplate(value)]),
    contentType,
    format: formatOf(contentType),
    placed: new Set(httpPlaceholders(action).map(rootOf)),
  };
});

function formatOf(contentType: string): HttpTemplate["format"] {
  if (/[/+]json\b/i.test(contentType)) return "json";
  if (/x-www-form-urlencoded/i.test(contentType)) return "form";
  return /[/+](xml|html)\b/i.test(contentType) ? "xml" : "text";
}

/** Writes JSON from text with placeholders, telling `write` whether each stands inside a string. */
export function fillJsonText(text: string, write: (piece: Piece, inString: boolean) => string): string {
  let inString = false;
  const parts = parseConnectionTemplate(text).map((piece) => {
    if (!("text" in piece)) return write(piece, inString);
    for (const [token] of piece.text.matchAll(/\\.|"/gs)) if (token === '"') inString = !inString;
    return piece.text;
  });
  return parts.join("");
}

export function checkHttpAction(action: HttpAction): Problem[] {
  const template = templateOf(action);
  const headers = Object.entries(action.headers ?? {});
  return problemsFound({
    url: spellingProblem(action.url) ?? originProblem(template.origin),
    content_type: /^multipart\//i.test(template.contentType) && NO_MULTIPART,
    body: action.body !== undefined && bodyProblem(action, action.body, template),
    ...Object.fromEntries(
      headers.map(([name, value]) => [`headers.${name}`, headerProblem(name.toLowerCase(), value)]),
    ),
  });
}

/** A URL parser reads a backslash as a slash and skips tabs and line breaks, so it would find other segments than these. */
function spellingProblem(url: string): string | undefined {
  return /[\\\p{Cc}]/u.test(url.trim())
    ? "must not hold a backslash or control character: percent-encode it"
    : undefined;
}

function originProblem(origin: Piece[]): string | undefined {
  if (pathsIn(origin).length > 0) return "an argument must not choose the host: put placeholders after the first /";
  const [first] = origin;
  if (first && "secret" in first) return undefined;
  const sample = origin.map((piece) => ("text" in piece ? piece.text : "1")).join("");
  if (sample.includes("@")) return "must not hold a user name or password: send an Authorization header";
  const hasSecret = origin.length > 1;
  const valid = /^https?:\/\/./i.test(sample) && (hasSecret || URL.canParse(sample));
  return valid ? undefined : "must be an http:// or https:// address, or start with orgconfig:KEY";
}

function headerProblem(name: string, value: string): string | undefined {
  if (!HEADER_NAME.test(name)) return "is not a valid header name";
  if (TRANSPORT_HEADERS.test(name)) return "is set by Pawl: remove it";
  if (name === "content-type" && parseConnectionTemplate(value).some((piece) => !("text" in piece))) {
    return "must be fixed text, since it decides how values are encoded";
  }
  return hasControlCharacter(value) ? "must not hold a line break or control character" : undefined;
}

function bodyProblem(
  { http_method }: HttpAction,
  body: Json,
  { format, contentType }: HttpTemplate,
): string | undefined {
  if (http_method === "GET" || http_method === "HEAD") return `${http_method} sends no body: use the URL's query`;
  if (typeof body !== "string") {
    return format === "json" || (format === "form" && isObject(body)) ? undefined : `must be text for ${contentType}`;
  }
  const isBrokenJson = format === "json" && tryParse(fillJsonText(body, () => "0")) === undefined;
  return isBrokenJson ? "is not JSON: mend it, or set content_type to what it is" : undefined;
}
