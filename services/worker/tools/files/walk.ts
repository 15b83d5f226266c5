// Going through any number of files in the memory of one page.
import type { Dirent, Stats } from "node:fs";
import { opendir } from "node:fs/promises";
import { LIMITS } from "../../../../shared/limits.ts";
import { FileProblem, OWN_PREFIX, pathIn } from "../../../../shared/workflow/files/paths.ts";
import { linearRegExp, literally } from "../../../../shared/workflow/pattern.ts";
import type { Job } from "./job.ts";
import { codeOf } from "./workspace.ts";

export interface Entry {
  path: string;
  name: string;
  type: "file" | "directory" | "link" | "other";
}

export function typeOf(found: Dirent | Stats): Entry["type"] {
  return found.isFile() ? "file" : found.isDirectory() ? "directory" : found.isSymbolicLink() ? "link" : "other";
}

/** Enough to keep Node's threads busy, and too few for another run's look-up to queue behind. */
const AT_ONCE = 8;

/**
 * Visits what is in the request's folder and fits its pattern, in no order. Gives the number of entries that it could
 * not look at, or that a gate keeps from it.
 */
export async function walk(job: Job, depth: number, visit: (entry: Entry) => unknown): Promise<{ skipped?: number }> {
  const { request, workspace } = job;
  const fits = namesLike(job);
  const visits = new Set<Promise<unknown>>();
  let skipped = 0;
  let trouble: unknown;

  function passOver(error: unknown): void {
    if (!codeOf(error)) trouble ??= error;
    else if (codeOf(error) !== "ENOENT") skipped++;
  }

  async function enter(folder: string, levels: number): Promise<void> {
    for await (const found of await opendir(workspace.hostPath(folder), { bufferSize: 256 })) {
      await job.pace();
      if (trouble) return;
      if (found.name.startsWith(OWN_PREFIX)) continue;
      const entry = { path: pathIn(folder, found.name), name: found.name, type: typeOf(found) };
      if (job.isWithheld(entry)) {
        skipped++;
        continue;
      }
      const work = fits(entry.name) && visit(entry);
      if (work instanceof Promise) {
        const settled: Promise<unknown> = work.catch(passOver).then(() => visits.delete(settled));
        if (visits.add(settled).size >= AT_ONCE) await Promise.race(visits);
      }
      if (entry.type === "directory" && levels > 1) await enter(entry.path, levels - 1).catch(passOver);
    }
  }

  await enter(request.path, depth).finally(() => Promise.all(visits));
  if (trouble) throw trouble;
  return { skipped: skipped || undefined };
}

function namesLike({ request: { pattern }, redact }: Job): (name: string) => boolean {
  if (!pattern) return () => true;
  const glob = pattern.replace(/^\*\*\//, "");
  if (/[/{]/.test(glob)) throw new FileProblem("pattern is one name, with * and ? in it: give the folder as path.");
  const source = glob.replace(/[^*?]+|./gs, (part) => (part === "*" ? ".*" : part === "?" ? "." : literally(part)));
  const { test } = linearRegExp(`^${source}$`, "i");
  return (name) => test(redact(name));
}

/** A number as text that sorts as the number does. */
export const sortable = (number: number): string => `${number}`.padStart(16, "0");

/** Shallow paths come first, so that one deep folder does not fill a page. */
export const rankOfPath = (path: string): string => `${`${path.split("/").length}`.padStart(4, "0")}${path}`;

/** The items of lowest rank past a cursor. A rank says where a page ends, so files that come or go move no other. */
export class Page<Item> {
  readonly #after: string;
  readonly #size: number;
  #ranked: [rank: string, item: Item][] = [];
  /** Once set, more than a page is known to come before it. */
  #bound: string | undefined;

  constructor({ request, page }: Job) {
    this.#after = Buffer.from(request.cursor ?? "", "base64url").toString();
    if (request.cursor && !/^\d{4}/.test(this.#after))
      throw new FileProblem("cursor must be the next_cursor of the page before. Leave it out for the first.");
    this.#size = Math.min(request.limit || page.entries, LIMITS.filePage.entries);
  }

  /** Whether anything that ranks from `first` to `last` could be on this page. */
  wants(first: string, last: string = first): boolean {
    return last > this.#after && (this.#bound === undefined || first < this.#bound);
  }

  add(rank: string, item: Item): void {
    if (this.wants(rank) && this.#ranked.push([rank, item]) > 2 * this.#size) this.#trim();
  }

  #trim(): void {
    this.#ranked.sort(([a], [b]) => (a < b ? -1 : 1));
    this.#bound = this.#ranked[this.#size]?.[0] ?? this.#bound;
    this.#ranked = this.#ranked.slice(0, this.#size);
  }

  close(): { items: Item[]; next_cursor: string | null } {
    this.#trim();
    const last = this.#bound !== undefined && this.#ranked.at(-1)?.[0];
    return {
      items: this.#ranked.map(([, item]) => item),
      next_cursor: last ? Buffer.from(last).toString("base64url") : null,
    };
  }
}
