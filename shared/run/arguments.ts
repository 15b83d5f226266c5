import { isObject, type JsonObject, parseUnambiguous, tryParse } from "../json.ts";
import type { ToolCall, Utterance } from "../protocols/protocol.ts";
import { messageOf } from "../text.ts";
import { boundArguments } from "../workflow/plan.ts";
import type { Answer, Call } from "./state.ts";

/** A call's arguments, or what is wrong with their text. Nothing is guessed, except that no text means none. */
export function parseArguments({ arguments: text }: Pick<ToolCall, "arguments">): JsonObject | string {
  if (text.trim() === "") return {};
  try {
    const value = parseUnambiguous(text);
    return isObject(value) ? value : "they must be a JSON object";
  } catch (error) {
    return `they are not valid JSON (${messageOf(error)})`;
  }
}

/** What the tool is really given: the model's or the reviewer's arguments, under the bound ones. Undefined if unreadable. */
export function argumentsOf({ owner, tool, asked, edited }: Call): JsonObject | undefined {
  const given = parseArguments({ arguments: edited ?? asked.arguments });
  if (typeof given === "string") return undefined;
  return tool ? { ...given, ...boundArguments(tool, owner.scope) } : given;
}

/** Some servers leave a model's thinking in its text. If the tag is never closed, nothing came after it. */
export function withoutThinking(text: string): string {
  return text.replace(/^\s*<think>.*?(<\/think>\s*|$)/s, "");
}

/** The answer in a reply that gives one, as plain text or as the arguments of its only call. */
export function answerIn({ text, calls: [call] }: Utterance): Answer {
  const given = call && tryParse(call.arguments);
  if (!isObject(given)) return { answer: withoutThinking(text), confidence: null, summary: null };
  return { answer: given.answer ?? null, confidence: given.confidence ?? null, summary: given.summary ?? null };
}
