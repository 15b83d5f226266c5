// Providers stray from their formats in every way. These read what is there and take the rest as empty.
import { asObject, asString, isObject, type Json, type JsonObject, toJson, toText } from "../json.ts";
import type { NoReply } from "./protocol.ts";

type Found = Json | undefined;

export const asObjects = (value: Found): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);
export const asCount = (value: Found): number => (Number.isSafeInteger(value) ? Math.max(value as number, 0) : 0);

export const asCached = (value: Found, input: number): number | undefined =>
  Math.min(asCount(value), input) || undefined;

/** Arguments are text on the wire, though some servers send the object itself. */
export const asArguments = (value: Found): string => toText(value ?? "");

/** The texts of those parts that have the given type. */
export function textOf(parts: Found, type: string, field: string = "text"): string {
  return asObjects(parts)
    .map((part) => (part.type === type ? asString(part[field]) : ""))
    .join("");
}

/** The fields that say something, as JSON, or undefined if there are none. */
export function keep(fields: Record<string, Found>): string | undefined {
  const said = Object.entries(fields).filter(
    ([, value]) => value !== null && value !== undefined && !(Array.isArray(value) && value.length === 0),
  );
  return said.length > 0 ? toJson(Object.fromEntries(said)) : undefined;
}

export const noReply = (message: string): NoReply => ({ error: { message } });

export function readError(value: Json): NoReply {
  const { message, code, type, metadata } = asObject(value);
  // OpenRouter's own message is only "Provider returned error".
  const { raw } = asObject(metadata);
  const said = asString(message) && raw ? `${message}: ${toText(raw)}` : asString(message) || toText(value);
  return { error: { message: said, code: toText(code ?? ""), type: asString(type) } };
}
