import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, mkdir, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { lock } from "proper-lockfile";
import type { Settings } from "../../../../shared/config.ts";
import { Misconfigured } from "../../../../shared/errors.ts";
import { FileProblem, OWN_PREFIX, ROOT } from "../../../../shared/workflow/files/paths.ts";

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** For `catch`: what is not there gives nothing. */
export function ifMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
}

/** A path on the host, and what is there if anything is. */
export interface Place {
  at: string;
  stats?: Stats;
}

const WHILE_LOCKED = { retries: 1_000, minTimeout: 2, maxTimeout: 100, factor: 1.5, randomize: true };

/** An organisation's files, or one folder of them. Every path that it is given is in its plain spelling. */
export class Workspace {
  readonly #home: string;
  readonly #folder: string;

  private constructor(home: string, folder: string) {
    this.#home = home;
    this.#folder = folder;
  }

  static async open(settings: Settings, org: string, folder: string = ROOT): Promise<Workspace> {
    const home = join(settings.PAWL_WORKSPACE_DIR ?? join(settings.PAWL_DATA_DIR, "workspaces"), org);
    try {
      await mkdir(home, { recursive: true });
      return new Workspace(await realpath(home), folder);
    } catch (error) {
      throw new Misconfigured(
        "workspace_unavailable",
        `The workspace cannot be opened (${codeOf(error)}): Pawl's operator must set PAWL_WORKSPACE_DIR to a folder that workers can write to. Then retry the run.`,
      );
    }
  }

  /** Where a path is on the host. Only for one that `locate` has passed, or that a walk has found. */
  hostPath(path: string): string {
    return join(this.#home, this.#folder, path);
  }

  /**
   * Where a path is on the host, once it is sure to be where its name says. A link could lead outside, and like another
   * letter case on a disk that ignores case, it would give a file a second name for a gate to miss.
   */
  async locate(path: string): Promise<Place> {
    const at = this.hostPath(path);
    let known = at;
    let found = await lstat(known).catch(ifAbsent);
    while (!found && known !== this.#home) {
      known = dirname(known);
      found = await lstat(known).catch(ifAbsent);
    }
    if (found?.isSymbolicLink() || (await realpath(known)) !== known) {
      throw new FileProblem(
        `${path} is a link, lies behind one, or is spelt otherwise on the disk. Links are not followed: use a path as a listing gives it.`,
      );
    }
    return { at, stats: known === at ? found : undefined };
  }

  async existing(path: string): Promise<Required<Place>> {
    const { at, stats } = await this.locate(path);
    if (!stats) throw new FileProblem(`There is no ${path}. List its folder to see what is there.`);
    return { at, stats };
  }

  async file(path: string): Promise<Required<Place>> {
    const found = await this.existing(path);
    refuseUnlessFile(path, found.stats);
    return found;
  }

  /** Keeps changes of these paths apart, across workers: two edits at once would otherwise lose one. */
  async locking<T>(paths: string[], change: () => Promise<T>): Promise<T> {
    const [path, ...rest] = paths.toSorted();
    if (path === undefined) return change();
    const lockfilePath = join(
      this.#home,
      OWN_PREFIX + createHash("sha256").update(this.hostPath(path).slice(this.#home.length)).digest("hex"),
    );
    const release = await lock(lockfilePath, {
      lockfilePath,
      realpath: false,
      retries: WHILE_LOCKED,
      onCompromised() {},
    });
    try {
      return await this.locking(rest, change);
    } finally {
      // A lock that is left behind goes stale by itself.
      await release().catch(() => {});
    }
  }
}

/** Below a file there is nothing. To say more would tell what a link leads to. */
function ifAbsent(error: unknown): undefined {
  if (codeOf(error) !== "ENOTDIR") ifMissing(error);
}

export function refuseUnlessFile(path: string, stats: Stats): void {
  if (!stats.isFile())
    throw new FileProblem(`${path} is ${stats.isDirectory() ? "a folder" : "no ordinary file"}: name a file.`);
}
