import { TextDecoder } from "@exodus/bytes/encoding.js";
import { BLOCK_BYTES, type Encoding, type Read } from "../../../../shared/encoding.ts";
import { LIMITS } from "../../../../shared/limits.ts";
import { FileProblem } from "../../../../shared/workflow/files/paths.ts";
import type { Job, Perform } from "./job.ts";
import { excerpt } from "./secrets.ts";
import { encode, reading, textEncodingOf } from "./text.ts";

/** Base64 costs a model several times the tokens of text. */
const BINARY_SHARE = 1 / 4;

export const viewFile: Perform = async (job) => {
  const { path, offset = 0, line, limit } = job.request;
  const { stats } = await job.workspace.file(path);
  if (offset > stats.size) throw new FileProblem(`${path} has only ${stats.size} bytes.`);

  return reading(job, path, async (read) => {
    const atStart = await textEncodingOf(read, 0, BLOCK_BYTES);
    const from = offset || (line && atStart ? await startOfLine(job, read, atStart, line) : 0);
    const length = Math.min(limit || job.page.bytes * (atStart ? 1 : BINARY_SHARE), LIMITS.filePage.bytes);
    const to = Math.min(from + length, stats.size);
    // A secret, however it is spelt, is taken to reach no further than a block on either side of the page.
    const [start, end] = [Math.max(0, from - (from % 2) - BLOCK_BYTES), to + BLOCK_BYTES];
    const encoding = await textEncodingOf(read, start, end);

    // One decoder goes through all three, so a character that a page cuts in two belongs to the next.
    const decoder = encoding && new TextDecoder(encoding);
    async function decoded(first: number, last: number): Promise<string> {
      const bytes = await read(first, last - first);
      return decoder ? decoder.decode(bytes, { stream: last < stats.size }) : bytes.toString("latin1");
    }
    const [before, page, after] = [await decoded(start, from), await decoded(from, to), await decoded(to, end)];
    const content = excerpt(job.split(before + page + after), before.length, before.length + page.length);
    return {
      path,
      size: stats.size,
      offset: from,
      next_offset: to < stats.size ? to : null,
      ...(encoding
        ? { ...(encoding === "windows-1252" && { encoding }), content }
        : { binary: true, encoding: "base64", content: Buffer.from(content, "latin1").toString("base64") }),
    };
  });
};

async function startOfLine(job: Job, read: Read, encoding: Encoding, wanted: number): Promise<number> {
  const newline = encode("\n", encoding);
  let line = 1;
  for (let from = 0; line < wanted; from += BLOCK_BYTES) {
    const block = await read(from, BLOCK_BYTES);
    if (block.length === 0) throw new FileProblem(`${job.request.path} ends before line ${wanted}.`);
    for (let at = block.indexOf(newline); at >= 0; at = block.indexOf(newline, at + 1)) {
      if (at % newline.length === 0 && ++line === wanted) return from + at + newline.length;
    }
  }
  return 0;
}
