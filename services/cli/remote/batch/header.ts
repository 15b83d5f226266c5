// Finding a sheet's header, and matching its columns to a workflow's inputs.
import type { Options } from "csv-parse";
import { parse } from "csv-parse/sync";
import type { InputField } from "../../../../shared/batch/schemas.ts";

const SEPARATORS = [",", ";", "\t", "|"];
/** In a sheet of one column, a comma is only a comma. */
const NO_SEPARATOR = "\x1f";
/** How far down the header is looked for, not counting empty rows. */
const TOP_ROWS = 50;

/** How records are told apart, by the search for the header and by the reader of the rows alike. */
export const LINE_ENDS: Options = { record_delimiter: ["\r\n", "\n", "\r"] };
export const LENIENTLY: Options = { ...LINE_ENDS, relax_column_count: true, relax_quotes: true };

export interface Header {
  separator: string;
  /** How many rows that are not empty stand above it. */
  titles: number;
  cells: string[];
  /** It was typed with a space after each separator, which is then no part of a value. */
  isSpaced: boolean;
}

export interface Column {
  /** As the file spells it. */
  heading: string;
  /** Its name in a run's input. */
  name: string;
  type?: InputField["type"];
  required?: boolean;
}

/** `Order ID`, `order-id` and `orderId` are one name. */
const loosely = (name: string): string =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]/gu, "") || name;

/** Up to its last cell with something in it. */
export const widthOf = (cells: string[]): number => cells.findLastIndex((cell) => cell.trim() !== "") + 1;

/**
 * The row, under whichever separator, that names most of the workflow's inputs; or if none does, that most rows are as
 * wide as. `top` is the start of the file.
 */
export function findHeader(top: string, fields: InputField[]): Header {
  const names = fields.map(({ name }) => loosely(name));
  const header = SEPARATORS.map((separator) => headerUnder(separator, top, names)).reduce((a, b) =>
    (b.matches - a.matches || b.fits - a.fits || a.titles - b.titles || b.cells.length - a.cells.length) > 0 ? b : a,
  );
  return header.cells.length > 1 ? header : narrowed(header, top, names);
}

/** A lone heading with no separator after it. */
function narrowed(header: Header, text: string, names: string[]): Header {
  const whole = headerUnder(NO_SEPARATOR, text, names);
  return whole.cells[0] === header.cells[0] ? whole : header;
}

function headerUnder(separator: string, text: string, names: string[]): Header & { matches: number; fits: number } {
  // The text may end inside a quoted cell.
  const skipping = { skip_records_with_error: true, skip_records_with_empty_values: true };
  const rows = parse(text, { ...LENIENTLY, ...skipping, delimiter: separator, to: TOP_ROWS });
  const scores = rows.map((cells) => new Set(cells.map(loosely).filter((cell) => names.includes(cell))).size);
  const matches = Math.max(0, ...scores);
  // A title is narrower than the table under it.
  const usualWidth = rows.map(widthOf).sort((a, b) => a - b)[Math.floor(rows.length / 2)] ?? 0;
  const wide = rows.findIndex((cells, row) => scores[row] === matches && widthOf(cells) >= usualWidth);
  const titles = wide >= 0 ? wide : Math.max(0, scores.indexOf(matches));
  const cells = rows[titles] ?? [];
  const isSpaced = separator !== "\t" && cells.length > 1 && cells.slice(1).every((cell) => cell.startsWith(" "));
  const fits = matches === 0 && cells.length > 1 ? rows.filter(({ length }) => length === cells.length).length : 0;
  const trimmed = isSpaced ? cells.map((cell) => cell.trimStart()) : cells;
  return { separator, titles, cells: trimmed, isSpaced, matches, fits };
}

/** A column that is none of the workflow's inputs goes to it under its own heading. Throws what keeps the two apart. */
export function matchColumns(headings: string[], fields: InputField[]): Column[] {
  const matched = new Map<number, InputField>();
  for (const field of fields) {
    const where = (spell: (name: string) => string): number[] =>
      headings.flatMap((heading, at) => (spell(heading) === spell(field.name) ? at : []));
    const exact = where((name) => name.trim());
    const [at, ...others] = exact.length > 0 ? exact : where(loosely);
    if (others.length > 0) throw new Error(`has several columns for the input "${field.name}": rename all but one`);
    if (at !== undefined && (exact.length > 0 || !matched.has(at))) matched.set(at, field);
  }
  const found = new Set(matched.values());
  const missing = fields.filter((field) => field.required && !found.has(field)).map(({ name }) => `"${name}"`);
  if (missing.length > 0)
    throw new Error(
      `has no column ${missing.join(" or ")}, which the workflow needs. Its header seems to be: ${headings.slice(0, 30).join(", ")}`,
    );

  const taken = new Set([...found].map(({ name }) => name));
  return headings.map((heading, at) => {
    const field = matched.get(at);
    if (field) return { heading, ...field };
    const own = heading.trim() || "column";
    const name = taken.has(own) || !heading.trim() ? `${own}_${at + 1}` : own;
    taken.add(name);
    return { heading, name };
  });
}
