import { RE2JS } from "re2js";

/** A user's pattern meets a model's text here. Matching in linear time keeps the pair from hanging a process. */
export function linearRegExp(pattern: string): { test(text: string): boolean; toString(): string } {
  const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
  return { test: (text) => compiled.matcher(text).find(), toString: () => pattern };
}
