import { z } from "zod";
import { invalid } from "../../shared/errors.ts";
import { tryParse } from "../../shared/json.ts";
import type { Bookmark } from "../../shared/store/page.ts";

const bookmark = z.tuple([z.number(), z.string()]);

/** Reads one row more than is asked for, to know whether there is another page. */
export async function paginate<Row>(
  { cursor, limit }: { cursor?: string; limit: number },
  read: (after: Bookmark | undefined, limit: number) => Promise<Row[]>,
  bookmarkOf: (row: Row) => Bookmark,
): Promise<{ rows: Row[]; next_cursor: string | null }> {
  const found = await read(cursor ? decode(cursor) : undefined, limit + 1);
  const rows = found.slice(0, limit);
  const last = found.length > limit ? rows.at(-1) : undefined;
  return { rows, next_cursor: last ? Buffer.from(JSON.stringify(bookmarkOf(last))).toString("base64url") : null };
}

function decode(cursor: string): Bookmark {
  const { data } = bookmark.safeParse(tryParse(Buffer.from(cursor, "base64url").toString()));
  if (!data) throw invalid({ field: "cursor", message: "must be the next_cursor of an earlier page" });
  return data;
}
