// Definitions as they are written in files, and where in them each field is.
import { readdir, stat } from "node:fs/promises";
import { join, normalize } from "node:path";
import { isNumber, isSafeNumber } from "lossless-json";
import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  visit,
  type YAMLError,
} from "yaml";
import { type Json, RawJson } from "../../../shared/json.ts";
import { messageOf } from "../../../shared/text.ts";
import { readText } from "./input.ts";

export interface Mistake {
  file: string;
  line?: number;
  field?: string;
  message: string;
}

export interface Written {
  value: Json;
  file: string;
  /** The line of a field such as `definition.actions.0`, or of the nearest thing around it that is there. */
  lineOf(field: string): number;
}

const EXTENSION = /\.(ya?ml|json)$/i;
const PASSED_OVER = /(^|[\\/])(\.|node_modules[\\/])/;

async function filesAt(path: string): Promise<string[]> {
  const found = await stat(path).catch((error) => {
    throw new Error(`Cannot read ${path} (${messageOf(error)}).`);
  });
  if (!found.isDirectory()) return [normalize(path)];
  const names = (await readdir(path, { recursive: true })).filter(
    (name) => EXTENSION.test(name) && !PASSED_OVER.test(name),
  );
  return names.sort().map((name) => join(path, name));
}

export async function readDocuments(paths: string[]): Promise<{ documents: Written[]; mistakes: Mistake[] }> {
  const found: (Written | Mistake)[] = [];
  for (const file of new Set((await Promise.all(paths.map(filesAt))).flat())) {
    try {
      found.push(...documentsIn(file, (await readText(file)).replace(/\r\n?/g, "\n")));
    } catch (error) {
      found.push({ file, message: messageOf(error) });
    }
  }
  return { documents: found.filter((one) => "value" in one), mistakes: found.filter((one) => "message" in one) };
}

const QUOTE_IT = "put the value in quotes";
const REPAIRS: Partial<Record<YAMLError["code"], string>> = {
  BAD_SCALAR_START: QUOTE_IT,
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote a value that holds ": "',
  UNEXPECTED_TOKEN: "check the indentation, and quote a value that starts with { or [",
  TAG_RESOLVE_FAILED: "text needs double quotes, and neither a tag nor a // comment can be used",
  MULTILINE_IMPLICIT_KEY: "this line is no key with a colon and a plain space after it, so mend it or remove it",
  DUPLICATE_KEY: "remove one, or put --- between two definitions",
};

/** JSON is YAML too, so one parser reads both and knows the lines. */
function documentsIn(file: string, text: string): (Written | Mistake)[] {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const dialect = /\.json$/i.test(file) ? { schema: "json" } : { schema: "core", merge: true };
  const parsed = parseAllDocuments(text, { ...dialect, lineCounter, prettyErrors: false, resolveKnownTags: false });

  return parsed.flatMap<Written | Mistake>((document) => {
    // What follows the first error of syntax is mostly its echo.
    const [error] = [...document.errors, ...document.warnings];
    const faults = error
      ? [{ offset: error.pos[0], message: [error.message, REPAIRS[error.code]].filter(Boolean).join(": ") }]
      : keepExact(document);
    if (faults.length > 0) return faults.map(({ offset, message }) => ({ file, line: lineAt(offset), message }));

    const whole: Json = document.toJS({ maxAliasCount: 10_000 });
    const written = (value: Json, above: string): Written => ({
      value,
      file,
      lineOf: (field) =>
        lineAt(offsetOf(document, document.contents, `${above}${field}.`) ?? startOf(document.contents)),
    });
    if (Array.isArray(whole)) return whole.map((value, index) => written(value, `${index}.`));
    return whole === null ? [] : written(whole, "");
  });
}

const startOf = (node: unknown): number => (isNode(node) ? (node.range?.[0] ?? 0) : 0);

/** Keeps long numbers whole, and finds what YAML would read as something other than was meant. */
function keepExact(document: Document): { offset: number; message: string }[] {
  const faults: { offset: number; message: string }[] = [];
  const report = (node: unknown, message: string): void => void faults.push({ offset: startOf(node), message });
  visit(document, {
    Pair(_, { key }) {
      if (isCollection(key)) report(key, `YAML reads {{…}} at the start of a value as a map: ${QUOTE_IT}`);
    },
    Alias(_, alias, around) {
      const target = alias.resolve(document);
      if (!target || around.includes(target)) report(alias, `*${alias.source} needs an anchor that ends before it`);
    },
    Scalar(role, scalar) {
      const { value, source = "" } = scalar;
      if (typeof value !== "number") return;
      if (role === "key") scalar.value = source;
      else if (isNumber(source)) scalar.value = isSafeNumber(source) ? value : new RawJson(source);
      else if (!/^[-+]?(\.\d|[1-9]|0\.)[\d.]{0,14}$/.test(source))
        report(scalar, `YAML reads ${source} as the number ${value}: write a plain number, or ${QUOTE_IT}`);
    },
  });
  return faults;
}

/** Each part of `path` ends in a dot. A key may hold dots too, so the path is matched and not split. */
function offsetOf(document: Document, given: unknown, path: string): number | undefined {
  const node = isAlias(given) ? given.resolve(document) : given;
  const children = isMap(node)
    ? node.items.map(({ key, value }) => ({ name: `${isScalar(key) ? key.value : key}.`, start: key, value }))
    : (isSeq(node) ? node.items : []).flatMap((value, index) =>
        // A graph's cards are named by their ids.
        [index, isMap(value) && value.get("id")]
          .filter((name) => name === index || name)
          .map((name) => ({ name: `${name}.`, start: value, value })),
      );
  const [child] = children.filter(({ name }) => path.startsWith(name)).sort((a, b) => b.name.length - a.name.length);
  return child && (offsetOf(document, child.value, path.slice(child.name.length)) ?? startOf(child.start));
}
