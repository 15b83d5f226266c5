import { isObject, type Json, type JsonObject, parseUnambiguous, toText, tryParse } from "../json.ts";
import { argumentsOf } from "../run/arguments.ts";
import { type Approval, callOf, type Run } from "../run/state.ts";
import { visible } from "../text.ts";
import { parametersOf } from "../workflow/action-kinds.ts";

/** An argument that a reviewer may change or add. */
export interface Field {
  name: string;
  value: Json | undefined;
  /** What its box holds at first. */
  text: string;
  /** What is typed is a string as it stands, and not JSON. */
  isText: boolean;
}

/** None, unless the approval is a gate's. Bound arguments are never among them. */
export function editableFields(run: Run, approval: Approval): Field[] {
  const call =
    (approval.kind === "tool" || approval.kind === "step") && approval.call ? callOf(run, approval.call) : undefined;
  const tool = call?.tool;
  if (!call || !tool) return [];
  const given = new Map(Object.entries(argumentsOf(call) ?? {}));
  const declared = new Map(Object.entries(parametersOf(tool.action).properties));
  const names = [...new Set([...given.keys(), ...declared.keys()])].filter((name) => !Object.hasOwn(tool.bind, name));
  return names.map((name) => {
    const [value, schema] = [given.get(name), declared.get(name)];
    const isText = value === undefined ? isObject(schema) && schema.type === "string" : typeof value === "string";
    return { name, value, text: value === undefined ? "" : visible(toText(value)), isText };
  });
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
