import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { invalid } from "../../../shared/errors.ts";
import { isObject, type Json, type JsonObject, parseUnambiguous } from "../../../shared/json.ts";
import { messageOf } from "../../../shared/text.ts";

/** A file's text, or standard input's for `-`. */
export async function readText(path: string): Promise<string> {
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path));
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("is not UTF-8 text: save it as UTF-8");
  }
}

function parseField(field: string, text: string): Json {
  try {
    return parseUnambiguous(text);
  } catch (error) {
    throw invalid({ field, message: `is not valid JSON: ${messageOf(error)}` });
  }
}

export function parseObject(field: string, text: string): JsonObject {
  const value = parseField(field, text);
  if (!isObject(value)) throw invalid({ field, message: "must be a JSON object" });
  return value;
}

/** The value of `--input`: JSON, `@FILE` or `-`. */
export async function readInput(option: string): Promise<JsonObject> {
  if (option !== "-" && !option.startsWith("@")) return parseObject("--input", option);
  const field = `--input ${option}`;
  const text = await readText(option.replace(/^@/, "")).catch((error) => {
    throw invalid({ field, message: messageOf(error) });
  });
  return parseObject(field, text);
}

/** `key=text` is always a string, since nothing tells the order 1042 from the amount. `key:=JSON` gives other types. */
export function parseFields(fields: string[]): JsonObject {
  const entries = fields.map((field) => {
    const [, key, sign, text = ""] = /^([^=]*[^=:])(:?=)(.*)$/s.exec(field) ?? [];
    if (!key) throw invalid({ field, message: "must be key=text or key:=JSON" });
    return [key, sign === "=" ? text : parseField(key, text)];
  });
  return Object.fromEntries(entries);
}
