import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { parse } from "csv-parse/sync";
import fc from "fast-check";
import iconv from "iconv-lite";
import Papa from "papaparse";
import { afterAll, expect, test } from "vitest";
import { valueOfCell } from "../../services/cli/remote/batch/cells.ts";
import { formatFor } from "../../services/cli/remote/batch/formats.ts";
import { openSheet } from "../../services/cli/remote/batch/sheet.ts";
import { copySource } from "../../services/cli/remote/batch/source.ts";
import { RawJson } from "../../shared/json.ts";

const folder = mkdtempSync(join(tmpdir(), "pawl-sheets-"));
afterAll(() => rmSync(folder, { recursive: true }));

const FIELDS = [
  { name: "order_id", required: true },
  { name: "name", required: true },
  { name: "usd", required: true, type: "number" },
];
const CLEAN = 'order_id,name,usd\n007,"Zoë, “Z”",1234.5\n12345678901234567890,José €,3\n';
const INPUTS = [
  { order_id: "007", name: "Zoë, “Z”", usd: 1234.5 },
  { order_id: "12345678901234567890", name: "José €", usd: 3 },
];

async function rowsOf(sheet) {
  const rows = [];
  for await (const row of sheet.rows()) rows.push(row);
  return rows;
}

async function read(content: string | Buffer, fields = FIELDS, encoding = undefined) {
  writeFileSync(join(folder, "rows.csv"), content);
  return rowsOf(await openSheet(await copySource(join(folder, "rows.csv"), join(folder, "copy"), encoding), fields));
}

const inputsIn = async (...args: Parameters<typeof read>) =>
  (await read(...args)).map((row) => row.problem ?? row.input);

test.each(
  Object.entries({
    clean: CLEAN,
    "a byte-order mark and CRLF": `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`,
    "bare CR": CLEAN.replaceAll("\n", "\r"),
    "UTF-16": iconv.encode(CLEAN, "utf16be", { addBOM: true }),
    "Windows-1252": iconv.encode(CLEAN, "cp1252"),
    "semicolons and decimal commas": "sep=;\norder_id;name;usd\n007;Zoë, “Z”;1.234,5\n12345678901234567890;José €;3",
    tabs: "order_id\tname\tusd\n007\tZoë, “Z”\t1,234.5\n12345678901234567890\tJosé €\t3\n",
    "spaces after commas": 'order_id, name, usd\n007, "Zoë, “Z”", 1234.5\n12345678901234567890, José €, 3\n',
    "a title and empty rows": `Refunds; March, 2027\n\nName,,\n,,\n${CLEAN.replace("\n123", "\n,,\n \n123")},,\n`,
    "a title that starts with a quote": `"Q1" refunds\n${CLEAN}`,
    "another spelling of the header": CLEAN.replace("order_id,name,usd", "Order ID,NAME ,Usd"),
    "the header twice": CLEAN.replace("\n123", "\norder_id,name,usd\n123"),
    "empty columns": CLEAN.replaceAll("\n", ",,\n"),
    "JSON Lines": `\n${INPUTS.map((input) => JSON.stringify(input)).join("\r\n\r\n")}`,
  }),
)("a file with %s gives the same inputs", async (_, content) => {
  expect(await inputsIn(content)).toEqual(INPUTS);
});

test("in a sheet of one column a comma is text, and other columns go along under their headings", async () => {
  expect(await inputsIn("Name\nLee, Ann\na;b\n", [FIELDS[1]])).toEqual([{ name: "Lee, Ann" }, { name: "a;b" }]);
  expect(await inputsIn(",name,x,x\n0,Ann,1,2\n", [FIELDS[1]])).toEqual([
    { column_1: "0", name: "Ann", x: "1", x_4: "2" },
  ]);
  expect(await inputsIn("Report\na;b;c\n1;2;3\n4;5;6\n", [])).toEqual([
    { a: "1", b: "2", c: "3" },
    { a: "4", b: "5", c: "6" },
  ]);
  expect(await inputsIn("Refunds, March\na;b\n1,5;x, y, z\n2;x, y\n", [])).toEqual([
    { a: "1,5", b: "x, y, z" },
    { a: "2", b: "x, y" },
  ]);
});

test("the header is found though the start of the file ends inside a quoted cell", async () => {
  const name = "a,\n".repeat(80_000);
  expect(await inputsIn(`order_id,name,usd\n1,"${name}",2\n`)).toEqual([{ order_id: "1", name, usd: 2 }]);
});

test("the encoding is judged by the whole file, and can be named", async () => {
  const long = `name\n${"plain\n".repeat(12_000)}`;
  expect((await inputsIn(iconv.encode(`${long}é`, "cp1252"), [FIELDS[1]])).at(-1)).toEqual({ name: "é" });
  expect(await inputsIn(iconv.encode("name\nИван", "cp1251"), [FIELDS[1]], "windows-1251")).toEqual([{ name: "Иван" }]);
});

test.each([
  ['has no column "usd"', "order_id,name\n1,a\n"],
  ['several columns for the input "name"', "order_id,Name,NAME,usd\n1,a,b,2\n"],
  ["line 3: has a quote that is never closed", 'order_id,name,usd\n1,a,2\n2,"b,3\n3,c,4\n'],
  ["line 2: has a quote that is never closed", 'order_id\tname\tusd\n1\t"Hi\t2\n2\tb\t3\n3\ta 5" nail\t4\n'],
  ["is not utf-8 throughout", Buffer.concat([Buffer.from(CLEAN), Buffer.from("1,\xe9,2\n", "latin1")])],
  ["save the sheet as CSV", "PK\x03\x04\x14\x00"],
  ["is one JSON array", '[{"name": "a"}]'],
  ["is empty", "\n"],
])("a file is refused with: %s", (message, content) => expect(read(content)).rejects.toThrow(message));

test("the same text names the same batch, however its encoding is given", async () => {
  async function hashOf(content: string | Buffer, label?: string) {
    writeFileSync(join(folder, "rows.csv"), content);
    return (await copySource(join(folder, "rows.csv"), join(folder, "copy"), label)).hash;
  }
  const [hash, western] = [await hashOf(CLEAN), iconv.encode(CLEAN, "cp1252")];
  for (const label of [undefined, "Windows-1252", "latin1"]) expect(await hashOf(western, label)).toBe(hash);
  expect(await hashOf(`\ufeff${CLEAN}`)).toBe(hash);
  expect(await hashOf(western, "windows-1251")).not.toBe(hash);
});

test("a row of totals is refused, and a row that only says Total is not", async () => {
  const inputs = await inputsIn(
    "order_id,name,n\nTotal,Ann,1\n2,Total,\nTotal,,2\n, Grand total: ,2\n",
    FIELDS.slice(0, 2),
  );
  const refusal = expect.stringContaining("row of totals");
  expect(inputs).toMatchObject([{ order_id: "Total" }, { name: "Total" }, refusal, refusal]);
});

test("a bad row has the line that it starts on", async () => {
  const rows = await read('Title\r\norder_id,name,usd\r\n1,"a\r\nb",2\r\n\r\n2,b,two\r\n3,c,d,4\r\n');
  expect(rows).toMatchObject([
    { line: 3, problem: undefined },
    { line: 6, problem: expect.stringContaining('usd: "two" must be a number') },
    { line: 7, problem: expect.stringContaining("has 4 cells and the header 3") },
  ]);
});

test("a number is read however it is written, unless that is ambiguous", () => {
  const number = (cell: string, separator = ",") => valueOfCell(cell, "number", separator);
  const spellings = {
    "007": 7,
    " +1.50 ": 1.5,
    "-,5": -0.5,
    "\u22124,5": -4.5,
    "0,125": 0.125,
    "1.234": 1.234,
    "1\u00a0234": 1234,
    "0": 0,
  };
  for (const [cell, value] of Object.entries(spellings)) expect(number(cell), cell).toBe(value);
  expect(number("1,234,567")).toBe(1_234_567);
  expect(number("12345678901234567890")).toEqual(new RawJson("12345678901234567890"));
  expect(number("")).toBeUndefined();
  expect(() => number("1,234")).toThrow("write 1234 or 1,2340");
  expect(() => number("1.234", ";")).toThrow("two ways");
  for (const cell of ["$3", "12%", "1,23,4", "1.234.5", "-", "NaN"])
    expect(() => number(cell), cell).toThrow("a number");
});

const textOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
const cell = textOf(..."=+-@0a,;\t\n\"' é");

test("any table that is saved reads back as it was", () => {
  const rows = fc.array(fc.record({ order_id: cell.map((text) => `#${text}`), name: cell }), { minLength: 1 });
  const property = fc.asyncProperty(rows, fc.constantFrom(",", ";", "\t"), async (data, delimiter) => {
    const source = { name: "rows.csv", text: () => Readable.from([Papa.unparse(data, { delimiter })]) };
    expect((await rowsOf(await openSheet(source, FIELDS.slice(0, 2)))).map(({ input }) => input)).toEqual(data);
  });
  return fc.assert(property, { seed: 1, numRuns: 150 });
});

test("no cell of the results is a formula, and any other keeps its spelling", () => {
  const format = formatFor("out.csv", { separator: ",", columns: () => [{ heading: "Status", name: "status" }] });
  expect(format.header).toBe("Status,pawl_status,answer,error,cost_usd,run_id\r\n");
  const property = fc.property(cell, (text) => {
    const [[given, , answer]] = parse(format.line({ status: text }, { status: "completed", final_answer: text }));
    const isFormula = !/^-0+(,0+)?$/.test(text) && (/^[=+\-@]/.test(text.trimStart()) || text.startsWith("\t"));
    expect([given, answer]).toEqual(Array(2).fill(isFormula ? `'${text}` : text));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
