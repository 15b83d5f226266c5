import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseAtOnce } from "csv-parse/sync";
import type { InputField } from "../../../../shared/batch/schemas.ts";
import { invalid } from "../../../../shared/errors.ts";
import { isObject, type Json, type JsonObject, parseUnambiguous } from "../../../../shared/json.ts";
import { LIMITS } from "../../../../shared/limits.ts";
import { messageOf, quote } from "../../../../shared/text.ts";
import { valueOfCell } from "./cells.ts";
import { type Column, findHeader, type Header, LENIENTLY, LINE_ENDS, matchColumns, widthOf } from "./header.ts";
import type { Source } from "./source.ts";

/** Enough of a file to hold its header and some rows. */
const TOP_CHARACTERS = 128 * 1024;
const TOTAL = /^\s*(grand |sub)?totals?:?\s*$/i;

export interface Row {
  /** Where it starts in the file, from 1. */
  line: number;
  input: JsonObject;
  /** As the file spells them, by the names of their columns. */
  cells: JsonObject;
  problem?: string;
}

/** A file of rows, in whatever format. */
export interface Sheet {
  /** Absent for JSON Lines. */
  separator?: string;
  /** Those of JSON Lines are all known once its rows have been read. */
  columns(): Column[];
  rows(): AsyncGenerator<Row>;
}

export async function openSheet(source: Source, fields: InputField[]): Promise<Sheet> {
  let top = "";
  for await (const text of source.text()) {
    top += text;
    if (top.length > TOP_CHARACTERS) break;
  }
  if (!top.trim()) throw invalid({ field: source.name, message: "is empty" });
  if (/^\s*\[\s*\{/.test(top))
    throw invalid({ field: source.name, message: "is one JSON array: write an object a line, as `jq -c '.[]'` does" });
  if (/\.(jsonl?|ndjson)$/i.test(source.name) || /^\s*\{\s*["}]/.test(top)) return jsonLines(source);
  const header = findHeader(top, fields);
  try {
    return table(source, header, matchColumns(header.cells, fields));
  } catch (error) {
    throw invalid({ field: source.name, message: messageOf(error) });
  }
}

function jsonLines(source: Source): Sheet {
  const names = new Set<string>();
  return {
    columns: () => [...names].map((name) => ({ heading: name, name })),
    async *rows() {
      let line = 0;
      for await (const text of createInterface({ input: source.text(), crlfDelay: Number.POSITIVE_INFINITY })) {
        line++;
        if (!text.trim()) continue;
        const row = rowOfJson(line, text);
        for (const name of Object.keys(row.cells)) names.add(name);
        yield row;
      }
    },
  };
}

function rowOfJson(line: number, text: string): Row {
  const bad = (cause: string): Row => ({ line, input: {}, cells: {}, problem: `must be one JSON object${cause}` });
  try {
    const input = parseUnambiguous(text);
    return isObject(input) ? { line, input, cells: input } : bad("");
  } catch (error) {
    return bad(`: ${quote(messageOf(error), 100)}`);
  }
}

function table(source: Source, header: Header, columns: Column[]): Sheet {
  const { separator, titles } = header;
  // Sheets that were pasted one under another.
  const isHeaderAgain = (cells: string[]): boolean =>
    widthOf(header.cells) > 1 && header.cells.every((heading, at) => heading === cells[at]);
  return {
    separator,
    columns: () => columns,
    async *rows() {
      let seen = 0;
      for await (const { line, cells } of recordsIn(source, header)) {
        if (widthOf(cells) > 0 && seen++ > titles && !isHeaderAgain(cells))
          yield rowOfCells(line, cells, columns, separator);
      }
    },
  };
}

async function* recordsIn(
  source: Source,
  { separator, isSpaced }: Header,
): AsyncGenerator<{ line: number; cells: string[] }> {
  let next = 1;
  const strictly: Options = { ...LINE_ENDS, delimiter: separator, ltrim: isSpaced };
  const parser = parse({
    ...strictly,
    ...LENIENTLY,
    max_record_size: LIMITS.requestBytes,
    raw: true,
    on_record(found: unknown) {
      const { record: cells, raw } = found as { record: string[]; raw: string };
      // A stray quote is text. But one that opens a cell, and meets another lines later, would swallow the rows between.
      if (cells.some((cell) => cell.startsWith('"') && /[\r\n]/.test(cell))) parseAtOnce(raw, strictly);
      const line = next;
      for (const cell of cells) next += cell.match(/\r\n?|\n/g)?.length ?? 0;
      next++;
      return { line, cells } as unknown as string[];
    },
  });
  try {
    // An error of the source reaches the loop through the parser.
    yield* pipeline(source.text(), parser, () => {});
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const message = 'has a quote that is never closed, or is too long. Inside quotes, write " as "".';
    throw invalid({ field: `${source.name}, line ${next}`, message });
  }
}

/** As Excel puts one under a table. Run as a row, it would act on the sum of all the others. */
function isTotals(cells: string[], columns: Column[]): boolean {
  const first = cells.find((cell) => cell.trim()) ?? "";
  return TOTAL.test(first) && columns.some(({ required }, at) => required && !cells[at]?.trim());
}

function rowOfCells(line: number, given: string[], columns: Column[], separator: string): Row {
  const input: [string, Json][] = [];
  const cells: [string, Json][] = [];
  let problem: string | undefined;
  if (widthOf(given) > columns.length)
    problem = `has ${widthOf(given)} cells and the header ${columns.length}: put a value with ${JSON.stringify(separator)} in quotes`;
  if (isTotals(given, columns)) problem ??= "looks like a row of totals: delete it, or fill in its empty cells";
  for (const [at, { heading, name, type }] of columns.entries()) {
    const cell = given[at];
    if (cell === undefined || (cell === "" && heading === "")) continue;
    cells.push([name, cell]);
    try {
      const value = valueOfCell(cell, type, separator);
      if (value !== undefined) input.push([name, value]);
    } catch (error) {
      problem ??= `${heading}: "${quote(cell, 60)}" ${messageOf(error)}`;
    }
  }
  return { line, input: Object.fromEntries(input), cells: Object.fromEntries(cells), problem };
}
