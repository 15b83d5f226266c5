import { RE2JS } from "re2js";
import { LIMITS } from "../limits.ts";

interface LinearRegExp {
  test(text: string): boolean;
  /** Where the first match starts, or -1. */
  search(text: string): number;
  /** The most steps that one character of text can cost. */
  size: number;
  toString(): string;
}

/** A gate's pattern is tried on every call, and on every path of a listing. A plain map, since browsers load this too. */
const recent = new Map<string, RE2JS>();
const MAX_RECENT = 100;

/** A user's pattern meets a model's text here. Matching in linear time keeps the pair from hanging a process. */
export function linearRegExp(pattern: string, flags: string = ""): LinearRegExp {
  const key = `${flags}/${pattern}`;
  const compiled =
    recent.get(key) ?? RE2JS.compile(RE2JS.translateRegExp(pattern), flags.includes("i") ? RE2JS.CASE_INSENSITIVE : 0);
  if (compiled.programSize() > LIMITS.patternSteps)
    throw new Error("it is too large, so use smaller counts or fewer choices");
  if (recent.size > MAX_RECENT) recent.clear();
  recent.set(key, compiled);
  return {
    test: (text) => compiled.matcher(text).find(),
    search(text) {
      const matcher = compiled.matcher(text);
      return matcher.find() ? matcher.start() : -1;
    },
    size: compiled.programSize(),
    toString: () => pattern,
  };
}

/** The pattern that matches just this text. */
export const literally = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
