import { asObject, asString, isObject, type Json, type JsonObject } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { memoize } from "../memoize.ts";
import { Braces } from "./embedded-json.ts";
import { asObjects } from "./loose.ts";

/** Fields that a stream repeats whole, where any other text arrives in fragments. */
const LABELS = new Set(["role", "id", "type", "name", "format"]);
/** The items of `reasoning_details` that arrive in fragments too. */
const FRAGMENTED = new Set<Json | undefined>(["reasoning.text", "reasoning.summary"]);

/** Adds a Chat Completions stream up to the reply that would have come without streaming. */
export function assembleChat(chunks: JsonObject[]): JsonObject {
  const message: JsonObject = {};
  const calls: JsonObject[] = [];
  let finish_reason: Json = null;
  let usage: Json = null;

  for (const chunk of chunks) {
    const [choice = {}] = asObjects(chunk.choices);
    const error = chunk.error ?? choice.error;
    if (error) return { error };
    // `channel` says which text a piece belongs to. It is no part of the message.
    const { tool_calls, channel, ...delta } = asObject(choice.delta);
    merge(message, delta);
    for (const piece of asObjects(tool_calls)) addPiece(piece, calls);
    finish_reason = choice.finish_reason || finish_reason;
    usage = chunk.usage ?? asObject(chunk.x_groq).usage ?? usage;
  }

  if (!finish_reason) return { error: "the stream ended before the reply was finished" };
  return { choices: [{ message: { ...message, tool_calls: calls }, finish_reason }], usage };
}

/** A piece continues the last call of its index (or, with none, the last of all), unless it brings a new id. */
function addPiece(piece: JsonObject, calls: JsonObject[]): void {
  const id = asString(piece.id);
  const isIndexed = typeof piece.index === "number";
  // A reply with more calls than these is turned down, whichever the piece belongs to.
  const latest = calls.slice(-LIMITS.callsPerReply);
  const candidates = isIndexed ? latest.filter((call) => call.index === piece.index) : latest;
  const known = candidates.findLast((call) => !id || call.id === id || (isIndexed && !call.id));
  if (known && !startsOver(piece, known)) extend(known, piece);
  else if (!known || !repeats(piece, known)) calls.push(extend({}, piece));
}

const bracesOf = memoize((_call: JsonObject) => new Braces());

function extend(call: JsonObject, piece: JsonObject): JsonObject {
  bracesOf(call).read(asString(asObject(piece.function).arguments));
  return merge(call, piece);
}

/** With no id to tell them apart, a name and a fresh `{` after finished arguments can only be another call. */
function startsOver(piece: JsonObject, known: JsonObject): boolean {
  const { name, arguments: fragment } = asObject(piece.function);
  const before = asObject(known.function);
  if (!name || !before.name) return false;
  return name !== before.name || (asString(fragment).startsWith("{") && bracesOf(known).areClosed);
}

/** A finished call that is sent once more under its own id is the same call, and must not run twice. */
function repeats(piece: JsonObject, known: JsonObject): boolean {
  const [again, before] = [asObject(piece.function), asObject(known.function)];
  return Boolean(piece.id) && again.name === before.name && again.arguments === before.arguments;
}

function merge(target: JsonObject, delta: JsonObject): JsonObject {
  for (const [key, value] of Object.entries(delta)) {
    if (value === null || key === "__proto__") continue;
    target[key] = combine(key, Object.hasOwn(target, key) ? target[key] : undefined, value);
  }
  return target;
}

function combine(key: string, before: Json | undefined, after: Json): Json {
  if (LABELS.has(key)) return before || after;
  if (typeof before === "string" && typeof after === "string") return before + after;
  if (isObject(before) && isObject(after)) return merge(before, after);
  // Content can switch between parts and plain text in mid-stream.
  if (Array.isArray(before) || Array.isArray(after)) return asParts(after).reduce(addPart, asParts(before));
  return after === "" ? (before ?? after) : after;
}

function asParts(content: Json | undefined): Json[] {
  return Array.isArray(content) ? content : content ? [{ type: "text", text: content }] : [];
}

/** A signature is of a whole block of reasoning and closes it. Sent back in fragments, the block would be refused. */
function addPart(parts: Json[], part: Json): Json[] {
  const [last, next] = [asObject(parts.at(-1)), asObject(part)];
  const continues = FRAGMENTED.has(next.type) && next.type === last.type && next.index === last.index;
  if (continues && !last.signature) merge(last, next);
  else parts.push(part);
  return parts;
}
