import { Misconfigured } from "../errors.ts";
import { isObject, type Json, type JsonObject, parseUnambiguous, toJson, toText, tryParse } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { quote } from "../text.ts";
import type { HttpAction } from "./action.ts";
import { fillJsonText, type HttpTemplate, hasControlCharacter, templateOf } from "./http-template.ts";
import { lookUp, mapStrings, type Piece, parseConnectionTemplate } from "./template.ts";

export interface HttpRequest {
  url: string;
  method: string;
  headers: Record<string, string>;
  body?: string;
}

/** An argument that cannot go where the action puts it. The message is for the model. */
export class UnplaceableArgument extends Error {}

type Encode = (text: string) => string;
type ValueOf = (piece: Piece) => Json | undefined;

const asIs: Encode = (text) => text;
const forUrl: Encode = (text) => encodeURIComponent(text.toWellFormed());
const forXml: Encode = (text) => text.replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
const forJsonString: Encode = (text) => JSON.stringify(text).slice(1, -1);
const FOR_TEXT_BODY = { form: forUrl, xml: forXml, text: asIs };

/** The request that an action makes of these arguments, with each value encoded for the place where it lands. */
export function buildHttpRequest(action: HttpAction, args: JsonObject, secret: (key: string) => string): HttpRequest {
  const read = reader(args, secret);
  const origin = write(templateOf(action).origin, read, asIs).trim();
  // Checked alone, or a secret that stops short of the host would leave it to an argument.
  if (/^https?:/i.test(origin) && URL.canParse(origin)) return compose(action, args, read);
  throw new Misconfigured(
    "invalid_url",
    `The url of ${action.action_name} is no address once its secrets are filled in: mend them.`,
  );
}

function reader(args: JsonObject, secret: (key: string) => string): ValueOf {
  return (piece) =>
    "path" in piece ? lookUp(args, piece.path) : "secret" in piece ? secret(piece.secret) : piece.text;
}

function compose(action: HttpAction, args: JsonObject, read: ValueOf): HttpRequest {
  const template = templateOf(action);
  const unplaced = Object.fromEntries(Object.entries(args).filter(([name]) => !template.placed.has(name)));

  const { body, leftOver } = buildBody(action, template, read, unplaced);
  const headers = Object.fromEntries(
    template.headers.flatMap(([name, value]) => (isBlank(value, read) ? [] : [[name, headerValue(name, value, read)]])),
  );
  if (body !== undefined) headers["content-type"] = template.contentType;
  return { url: buildUrl(template, read, leftOver), method: action.http_method, headers, body };
}

/** The request with its secrets masked. Headers that no argument fills are left out, since one may be a credential. */
export function previewHttpRequest(action: HttpAction, args: JsonObject): string {
  const { method, url, headers, body } = compose(
    action,
    args,
    reader(args, () => "***"),
  );
  const filled = templateOf(action).headers.filter(([name, value]) => nameOf(value) && name in headers);
  const head = [
    `${method} ${url}`,
    ...filled.map(([name]) => `${name}: ${Buffer.from(headers[name] ?? "", "latin1")}`),
  ];
  return body === undefined ? head.join("\n") : `${head.join("\n")}\n\n${body}`;
}

function write(pieces: Piece[], read: ValueOf, encode: Encode): string {
  let text = "";
  for (const piece of pieces) text += "text" in piece ? piece.text : encode(toText(required(piece, read)));
  return text;
}

function required(piece: Piece, read: ValueOf): Json {
  const value = read(piece);
  if (value === undefined) throw new UnplaceableArgument(`${nameOf([piece])}: is required`);
  return value;
}

function nameOf(pieces: Piece[]): string {
  return pieces.flatMap((piece) => ("path" in piece ? piece.path : [])).join(", ");
}

/** A header or query parameter is left out when the optional argument that it carries is. */
function isBlank(pieces: Piece[], read: ValueOf): boolean {
  return pieces.some((piece) => "path" in piece && read(piece) === undefined);
}

function buildUrl(template: HttpTemplate, read: ValueOf, extra: JsonObject): string {
  const origin = write(template.origin, read, asIs).trim();
  const path = template.segments.map((segment) => `/${pathSegment(segment, read)}`).join("");
  const query = template.query.flatMap((pair) => (isBlank(pair, read) ? [] : write(pair, read, forUrl)));
  const url = path ? origin.replace(/\/$/, "") + path : origin;
  const search = [...query, ...formPairs(extra)].join("&");
  return search ? `${url}${url.includes("?") ? "&" : "?"}${search}` : url;
}

function pathSegment(pieces: Piece[], read: ValueOf): string {
  const segment = write(pieces, read, forUrl);
  // No encoding protects these: a URL parser resolves %2e%2e just as it does two dots.
  if (/^(\.|%2e){0,2}$/i.test(segment.trimEnd()) && nameOf(pieces)) {
    throw new UnplaceableArgument(
      `${nameOf(pieces)}: must not be empty, "." or "..", since it is part of a URL's path`,
    );
  }
  return segment;
}

function headerValue(name: string, pieces: Piece[], read: ValueOf): string {
  const value = write(pieces, (piece) => ("secret" in piece ? String(read(piece)).trim() : read(piece)), asIs);
  // A server drops the spaces around a header's value, and would then read another than the one that a gate saw.
  if (hasControlCharacter(value) || (nameOf(pieces) && value !== value.trim())) {
    throw new UnplaceableArgument(
      `${nameOf(pieces) || name}: must not hold a line break or end in spaces, since it goes in a header`,
    );
  }
  // Headers travel as one byte per character; this spells other scripts in UTF-8.
  return Buffer.from(value.trim()).toString("latin1");
}

/** A list repeats its name, and an object's fields go in brackets: `tag=a&tag=b&meta[key]=c`. */
function formPairs(fields: JsonObject): string[] {
  const pairs: string[] = [];
  let characters = 0;
  const add = (name: string, value: Json): void => {
    if (isObject(value)) for (const [key, inner] of Object.entries(value)) add(`${name}[${key}]`, inner);
    else if (Array.isArray(value))
      for (const [index, item] of value.entries()) add(isObject(item) ? `${name}[${index}]` : name, item);
    else {
      characters += name.length;
      if (characters > LIMITS.expandedCharacters)
        throw new UnplaceableArgument(`${quote(name, 100)}: has too long a name for a form to repeat it so often`);
      pairs.push(`${forUrl(name)}=${forUrl(toText(value ?? ""))}`);
    }
  };
  for (const [name, value] of Object.entries(fields)) add(name, value);
  return pairs;
}

/** `leftOver` is what the body has no room for, and so goes to the query. */
function buildBody(
  action: HttpAction,
  { format }: HttpTemplate,
  read: ValueOf,
  unplaced: JsonObject,
): { body?: string; leftOver: JsonObject } {
  const writes = ["POST", "PUT", "PATCH"].includes(action.http_method);
  const declared = action.body ?? (writes && (format === "json" || format === "form") ? {} : undefined);
  if (declared === undefined) return { leftOver: unplaced };
  if (typeof declared === "string" && format !== "json") {
    const text = write(parseConnectionTemplate(declared), read, FOR_TEXT_BODY[format]);
    if (format !== "form" || !writes) return { body: text, leftOver: unplaced };
    return { body: [text, ...formPairs(unplaced)].join("&"), leftOver: {} };
  }
  const value = typeof declared === "string" ? jsonFromText(declared, read) : jsonFromTree(declared, read);
  if (!isObject(value)) return { body: toJson(value), leftOver: unplaced };
  // The definition's own fields come last, so that no argument can replace one.
  const fields = writes ? { ...unplaced, ...value } : value;
  return { body: format === "form" ? formPairs(fields).join("&") : toJson(fields), leftOver: writes ? {} : unplaced };
}

/** A string that is one placeholder and nothing else takes the argument's own type. */
function jsonFromTree(tree: Json, read: ValueOf): Json | undefined {
  return mapStrings(tree, (text) => {
    const pieces = parseConnectionTemplate(text);
    return pieces.length === 1 && pieces[0] ? read(pieces[0]) : write(pieces, read, asIs);
  });
}

function jsonFromText(text: string, read: ValueOf): Json {
  const filled = fillJsonText(text, (piece, inString) =>
    inString ? write([piece], read, forJsonString) : toJson(read(piece)),
  );
  // A placeholder may stand inside a number, or be a key that another field already has.
  const value = tryParse(filled, parseUnambiguous);
  if (value !== undefined) return value;
  throw new UnplaceableArgument(`${nameOf(parseConnectionTemplate(text))}: must fit in the request's JSON body`);
}
