// Results beside their input, as the lines of a CSV file. The console writes them too, which Papa can do in a browser.
import Papa from "papaparse";
import { type Json, type JsonObject, toText } from "../json.ts";
import type { ResultView } from "./schemas.ts";

/** What a spreadsheet would work out, and not show. A negative number is only a number. */
const FORMULA = /^(?!-\d+(?:[.,]\d+)?$)(?:[\t\r]|\s*[=+\-@＝＋－＠])/;

const RESULT_COLUMNS: Record<string, (result: ResultView) => Json | undefined> = {
  status: ({ status }) => status,
  answer: ({ final_answer }) => final_answer,
  error: ({ error }) => error && `${error.code}: ${error.message}`,
  cost_usd: ({ cost_usd }) => cost_usd,
  run_id: ({ run_id }) => run_id,
};

export interface Format {
  isTable: boolean;
  header: string;
  line(cells: JsonObject, result: ResultView): string;
}

export function table(columns: { name: string; heading: string }[], delimiter: string): Format {
  const lineOf = (values: (Json | undefined)[]): string => {
    const texts = values.map((value) => toText(value ?? ""));
    return `${Papa.unparse([texts], { delimiter, escapeFormulae: FORMULA, quotes: needsQuotes })}\r\n`;
  };
  const taken = new Set(columns.map(({ heading }) => heading.trim().toLowerCase()));
  const unused = (name: string): string => (taken.has(name) ? unused(`pawl_${name}`) : name);
  return {
    isTable: true,
    header: lineOf([...columns.map(({ heading }) => heading), ...Object.keys(RESULT_COLUMNS).map(unused)]),
    line: (cells, result) =>
      lineOf([
        ...columns.map(({ name }) => (Object.hasOwn(cells, name) ? cells[name] : "")),
        ...Object.values(RESULT_COLUMNS).map((valueIn) => valueIn(result)),
      ]),
  };
}

/** A spreadsheet may split on another separator than the file's, and what follows that could be a formula. */
const needsQuotes = (text: string): boolean => /[,;\t]/.test(text);
