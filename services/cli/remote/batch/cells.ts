// A cell is text, and stays text unless the workflow needs another type in its place.
import type { InputField } from "../../../../shared/batch/schemas.ts";
import { isObject, type Json, parseJson, parseUnambiguous, tryParse } from "../../../../shared/json.ts";

const NUMBER = /^([+-]?)(?=[.,]?\d)0*([1-9]\d*)?(?:[.,](\d+))?(e[+-]?\d+)?$/i;
const MAY_BE_THOUSANDS = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/;
/** Groups of three, and a fraction after another mark. */
const GROUPED = /^[+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?$/;
/** As Swedish and Finnish sheets write it. */
const TYPESET_MINUS = "\u2212";
const TRUTHS = new Map(Object.entries({ true: true, false: false, yes: true, no: false, 1: true, 0: false }));

/** Undefined for an empty cell that is not text. Throws what is wrong with it. */
export function valueOfCell(cell: string, type: InputField["type"], separator: string): Json | undefined {
  if (!type) return cell;
  const text = cell.trim();
  if (text === "") return undefined;
  if (type === "number") return numberIn(text.normalize("NFKC").replace(TYPESET_MINUS, "-"), separator);
  const value = type === "boolean" ? TRUTHS.get(text.toLowerCase()) : tryParse(text, parseUnambiguous);
  if ({ boolean: value !== undefined, array: Array.isArray(value), object: isObject(value) }[type]) return value;
  throw new Error(type === "boolean" ? "must be true or false" : `must be a JSON ${type}`);
}

function numberIn(text: string, separator: string): Json {
  const mark = MAY_BE_THOUSANDS.exec(text)?.[1];
  // Sheets are saved with semicolons where a point groups thousands.
  if (mark === "," || (mark === "." && separator === ";"))
    throw new Error(`can be read in two ways: write ${text.replace(mark, "")} or ${text}0`);
  const grouping = mark ? undefined : GROUPED.exec(text)?.[1];
  const [whole, sign, units, fraction, exponent = ""] =
    NUMBER.exec(grouping ? text.replaceAll(grouping, "") : text) ?? [];
  if (!whole) throw new Error("must be a number with no unit, such as 1234.50");
  return parseJson(`${sign === "-" ? sign : ""}${units || 0}${fraction ? `.${fraction}` : ""}${exponent}`);
}
