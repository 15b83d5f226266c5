import { z } from "zod";
import { invalid } from "../../shared/errors.ts";
import { tryParse } from "../../shared/json.ts";
import { LIMITS } from "../../shared/limits.ts";
import type { Bookmark } from "../../shared/store/page.ts";

const bookmark = z.tuple([z.number(), z.string()]);

/**
 * Reads one row more than is asked for, to know whether there is another page. Rows that can be large come with `sizeOf`
 * and from a cursor, so that the page can end early.
 */
export async function paginate<Row>(
  { cursor, limit }: { cursor?: string; limit: number },
  read: (after: Bookmark | undefined, limit: number) => Promise<Row[]> | AsyncIterable<Row>,
  bookmarkOf: (row: Row) => Bookmark,
  sizeOf: (row: Row) => number = () => 0,
): Promise<{ rows: Row[]; next_cursor: string | null }> {
  const rows: Row[] = [];
  let size = 0;
  for await (const row of await read(cursor ? decode(cursor) : undefined, limit + 1)) {
    const last = rows.at(-1);
    if (last && (rows.length === limit || size > LIMITS.pageBytes))
      return { rows, next_cursor: encode(bookmarkOf(last)) };
    rows.push(row);
    size += sizeOf(row);
  }
  return { rows, next_cursor: null };
}

const encode = (last: Bookmark): string => Buffer.from(JSON.stringify(last)).toString("base64url");

function decode(cursor: string): Bookmark {
  const { data } = bookmark.safeParse(tryParse(Buffer.from(cursor, "base64url").toString()));
  if (!data) throw invalid({ field: "cursor", message: "must be the next_cursor of an earlier page" });
  return data;
}
