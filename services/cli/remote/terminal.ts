// Much of what is printed comes from a model or a tool, and must reach the terminal as text.
import { styleText } from "node:util";
import { HIDDEN, quote, visible } from "../../../shared/text.ts";

/** Text with no control code but tabs and line breaks. */
export const plain = (text: string): string => visible(text.replace(/\r\n?/g, "\n"));

export const oneLine = (text: string, length: number): string => quote(plain(text).replace(/\s+/g, " "), length);

/** Outside text of several lines. Its margin keeps it from passing for Pawl's own words. */
export const MARGIN = "  │ ";
export const quoted = (text: string): string => MARGIN + plain(text).replaceAll("\n", `\n${MARGIN}`);

/** JSON of the same value, with the characters that JSON allows and a terminal acts on escaped too. */
export function plainJson(json: string): string {
  const spell = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(HIDDEN, (character) => character.split("").map(spell).join(""));
}

/** For standard error, and only if that shows colours. */
export function styled(style: "dim" | "bold" | "red" | "green" | "yellow", text: string): string {
  return process.stderr.isTTY && process.stderr.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

export const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`;
