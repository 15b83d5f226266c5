import { type Json, type JsonObject, toText } from "../json.ts";
import { fill, lookUp, mapStrings, parseTemplate, pathsIn, rootOf, stringsIn } from "./template.ts";

const WHOLE_VALUE = /^@([^\s@]+)$/;

export const SCOPE_ROOTS = ["input", "now", "__run_id"];

/** What a workflow's references can see at first. Each step adds `now`: when it began, which every worker reads the same. */
export function scopeOf(run: { id: string; input: JsonObject }): JsonObject {
  return { input: run.input, __run_id: run.id };
}

/** The paths that a value of a definition refers to, as `@path` or `{{path}}`. */
export function referencesIn(value: Json | undefined): string[] {
  return stringsIn(value).flatMap((text) => WHOLE_VALUE.exec(text)?.[1] ?? pathsIn(parseTemplate(text)));
}

/** Whether it stands for a value of any type. Any other string gives text. */
export const isWholeReference = (value: Json): boolean => typeof value === "string" && WHOLE_VALUE.test(value);

export const isInput = (path: string): boolean => rootOf(path) === "input";

/** The fields of the input that these paths reach into. */
export function inputNamesIn(paths: string[]): string[] {
  return [...new Set(paths.filter(isInput).flatMap((path) => path.split(".")[1] ?? []))];
}

/** Expands a definition's value, once. `@path` keeps the type of what it finds; `@@` starts a literal `@`. */
export function resolve(value: Json, scope: JsonObject): Json | undefined {
  return mapStrings(value, (text) => {
    const path = WHOLE_VALUE.exec(text)?.[1];
    if (path) return lookUp(scope, path);
    return fill(parseTemplate(text.startsWith("@@") ? text.slice(1) : text), scope);
  });
}

export function resolveText(text: string, scope: JsonObject): string {
  return toText(resolve(text, scope) ?? "");
}
