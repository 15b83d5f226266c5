import { basename } from "node:path";
import { TextDecoder } from "@exodus/bytes/encoding.js";
import { BLOCK_BYTES, type Read } from "../../../../shared/encoding.ts";
import { LIMITS } from "../../../../shared/limits.ts";
import { messageOf } from "../../../../shared/text.ts";
import { FileProblem } from "../../../../shared/workflow/files/paths.ts";
import type { FileRequest } from "../../../../shared/workflow/files/request.ts";
import { linearRegExp, literally } from "../../../../shared/workflow/pattern.ts";
import type { Job, Perform } from "./job.ts";
import { isFolder } from "./list.ts";
import { excerpt, wiped } from "./secrets.ts";
import { reading, textEncodingOf } from "./text.ts";
import { type Entry, Page, rankOfPath, sortable, walk } from "./walk.ts";

/** A match in a file's name has no line. */
type Match = { path: string; line?: number; text?: string };

interface Finder {
  /** Where the first match in a line starts, or -1. */
  search(line: string): number;
  /** False if no line of the text can match. */
  mayBeIn(text: string): boolean;
}

const AROUND = { before: 80, after: 160 };
/** A regular expression's time is at worst its size times the text's, and nothing else runs meanwhile. */
const MAX_PATTERN_SIZE = 500;
const PIECE_CHARACTERS = 4_096;

export const searchFiles: Perform = async (job) => {
  const { path, query } = job.request;
  const finder = finderOf(job.request);
  const page = new Page<Match>(job);
  const visit = (entry: Entry): unknown => entry.type === "file" && searchFile(job, finder, page, entry);

  async function visitTheFile(): Promise<{ skipped?: number }> {
    await job.workspace.file(path);
    const entry: Entry = { path, name: basename(path), type: "file" };
    if (job.isWithheld(entry)) return { skipped: 1 };
    await visit(entry);
    return {};
  }

  const found = await isFolder(job);
  const walked = found === false ? await visitTheFile() : found && (await walk(job, Number.POSITIVE_INFINITY, visit));
  const { items, next_cursor } = page.close();
  return { path, query, ...walked, next_cursor, matches: items };
};

function finderOf({ query, regex }: FileRequest): Finder {
  if (!regex) {
    const literal = new RegExp(literally(query), "iu");
    return { search: (line) => line.search(literal), mayBeIn: (text) => literal.test(text) };
  }
  try {
    const { search, size } = linearRegExp(query, "i");
    if (size > MAX_PATTERN_SIZE) throw new Error("it is too large, so use smaller counts or fewer choices");
    return { search, mayBeIn: () => true };
  } catch (error) {
    throw new FileProblem(`query is not a usable regular expression (RE2): ${messageOf(error)}`);
  }
}

/** A file that cannot get onto the page is not opened. */
function searchFile(job: Job, finder: Finder, page: Page<Match>, { path, name }: Entry): Promise<void> | undefined {
  const rankOf = (line: number): string => `${rankOfPath(path)}\0${sortable(line)}`;
  const isWantedFrom = (line: number): boolean => page.wants(rankOf(line), rankOf(Number.MAX_SAFE_INTEGER));
  if (!isWantedFrom(0)) return undefined;
  if (finder.search(wiped(job.split(name))) >= 0) page.add(rankOf(0), { path });

  return reading(job, path, async (read) => {
    let [line, lastMatched] = [1, 0];
    for await (const { before, text, after } of blocksOf(read)) {
      if (!isWantedFrom(line)) return;
      const mayMatch = finder.mayBeIn(text + after.slice(0, LIMITS.queryCharacters));
      const pieces = mayMatch ? job.split(before + text + after) : [before + text + after];
      const all = wiped(pieces);

      for (const { from, to, endsLine } of linesOf(all, before.length, before.length + text.length)) {
        const index = mayMatch && line > lastMatched ? finder.search(all.slice(from, to)) : -1;
        if (index >= 0 && page.wants(rankOf(line))) {
          const start = Math.max(from, from + index - AROUND.before);
          const shown = excerpt(pieces, start, Math.min(to, from + index + AROUND.after));
          // A slice would keep its whole block alive.
          page.add(rankOf(line), { path, line, text: structuredClone(shown) });
          lastMatched = line;
        }
        if (endsLine) line++;
        if (mayMatch) await job.pace();
      }
    }
  });
}

/** The lines that start in a stretch of text, less their breaks. A long one comes in pieces that overlap. */
function* linesOf(
  text: string,
  start: number,
  end: number,
): Generator<{ from: number; to: number; endsLine: boolean }> {
  for (let from = start; from < end; ) {
    const found = text.indexOf("\n", from);
    const lineEnd = found < 0 ? text.length : found - (text[found - 1] === "\r" && found > from ? 1 : 0);
    const endsLine = found >= 0 && found < Math.min(from + PIECE_CHARACTERS, end);
    yield { from, to: Math.min(lineEnd, from + PIECE_CHARACTERS + LIMITS.queryCharacters), endsLine };
    from = endsLine ? found + 1 : from + PIECE_CHARACTERS;
  }
}

/** A text file in blocks, each with its neighbours. A block ends with a line, unless that line is longer than it. */
async function* blocksOf(read: Read): AsyncGenerator<{ before: string; text: string; after: string }> {
  const encoding = await textEncodingOf(read);
  if (!encoding) return;
  const decoder = new TextDecoder(encoding);
  let bytes = await read(0, BLOCK_BYTES);
  let [before, pending] = ["", decoder.decode(bytes, { stream: true })];
  for (let from = BLOCK_BYTES; bytes.length === BLOCK_BYTES; from += BLOCK_BYTES) {
    bytes = await read(from, BLOCK_BYTES);
    const cut = pending.lastIndexOf("\n") + 1 || pending.length;
    const [text, after] = [pending.slice(0, cut), pending.slice(cut) + decoder.decode(bytes, { stream: true })];
    yield { before, text, after };
    [before, pending] = [(before + text).slice(-BLOCK_BYTES), after];
  }
  yield { before, text: pending, after: "" };
}
