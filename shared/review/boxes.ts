// From the boxes of a form back to arguments. The console loads this too, so it knows nothing of runs.
import { type Json, type JsonObject, parseUnambiguous, tryParse } from "../json.ts";

/** An argument that a reviewer may change or add. */
export interface Field {
  name: string;
  value: Json | undefined;
  /** What its box holds at first. */
  text: string;
  /** What is typed is a string as it stands, and not JSON. */
  isText: boolean;
}

const sameBreaks = (text: string): string => text.replace(/\r\n?/g, "\n");

/** The arguments as the boxes now hold them. A box that was left alone keeps its value exactly, whatever a browser made of it. */
export function argumentsFrom(
  fields: Field[],
  typedIn: (name: string) => string | undefined = () => undefined,
): JsonObject {
  const entries = fields.map(({ name, value, text, isText }) => {
    const typed = sameBreaks(typedIn(name) ?? text);
    if (typed === sameBreaks(text)) return [name, value];
    if (isText) return [name, typed];
    // What is not JSON goes on as text, for the action's schema to take or turn down.
    const parsed = tryParse(typed, parseUnambiguous);
    return [name, typed.trim() === "" ? undefined : parsed === undefined ? typed : parsed];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
