import { LIMITS } from "./limits.ts";

/** At most `length` characters from `start`, without splitting a surrogate pair at the end. */
export function slice(text: string, start: number, length: number): string {
  const end = start + length;
  const splitsPair = (text.codePointAt(end - 1) ?? 0) > 0xffff;
  return text.slice(start, splitsPair ? end - 1 : end);
}

/** Outside text, shortened to fit in a message. */
export function quote(text: string, length: number = LIMITS.quoteCharacters): string {
  return text.length > length ? `${slice(text, 0, length)}…` : text;
}

export function isoTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** All that does not show, but for tabs, line breaks, and the joiners and selectors that emoji and some scripts need. */
export const HIDDEN =
  /(?![\t\n\r]|\p{Join_Control}|\ufe0e|\ufe0f)[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Spells out the characters that hide text or reorder it, with which a model could show one amount and send another. */
export function visible(text: string): string {
  return text.replace(HIDDEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
