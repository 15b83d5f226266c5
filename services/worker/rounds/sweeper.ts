import type { Runtime, Service } from "../../../shared/runtime/runtime.ts";
import type { Bookmark } from "../../../shared/store/page.ts";
import type { RunRow } from "../../../shared/store/runs.ts";
import { repeatInTurn } from "./repeat.ts";

const TURN = "sweeper";
const TICK_MS = 1_000;
/** What has been due for less than this is most likely on its way through the queue. */
const GRACE_MS = 3_000;
/** Behind a long backlog, what fell overdue in this time is looked at out of turn. */
const RECENT_MS = 3_000;
const PAGE = 200;
const REBUILD_PAGE = 1_000;

/** Enqueues what MongoDB says is due and Redis may not know of. It is a plain timer, since a job could be wiped. */
export class Sweeper {
  readonly #runtime: Runtime;
  #lastOverdue: Bookmark | undefined;
  #lastUnsettled: string | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** One pass. Unless Redis has lost data, it reads three bounded pages, however many runs there are. */
  async sweep(now: number): Promise<void> {
    const { store, queue, sentinel } = this.#runtime;
    if (await sentinel.rebuildIfLost(() => this.#rebuild(now))) return;

    const [overdue, recent, unsettled] = await Promise.all([
      store.runs.dueBy(now - GRACE_MS, this.#lastOverdue, PAGE),
      this.#lastOverdue ? store.runs.dueBy(now - GRACE_MS, [now - GRACE_MS - RECENT_MS, ""], PAGE) : [],
      store.traces.unsettledRuns(now - GRACE_MS, this.#lastUnsettled, PAGE),
    ]);
    await Promise.all([
      ...[...overdue, ...recent].map((run) => this.#enqueue(run, now)),
      ...unsettled.runIds.map((id) => queue.wake(id)),
    ]);
    this.#lastOverdue = bookmarkOf(overdue[PAGE - 1]);
    this.#lastUnsettled = unsettled.last;
  }

  /** Gives every unfinished run its step job or its timer again. */
  async #rebuild(now: number): Promise<void> {
    const { store, sentinel, log } = this.#runtime;
    let runs = 0;
    let after: Bookmark | undefined;
    do {
      const page = await store.runs.dueBy(Number.MAX_SAFE_INTEGER, after, REBUILD_PAGE);
      const added = await Promise.all(page.map((run) => this.#enqueue(run, now)));
      if (added.includes(false)) throw new Error("Redis went away during the rebuild");
      runs += page.length;
      after = bookmarkOf(page[REBUILD_PAGE - 1]);
      if (after) await sentinel.keepTurn(TICK_MS, TURN);
    } while (after);
    if (runs > 0) log.info({ runs }, "rebuilt the queue from MongoDB");
  }

  #enqueue({ _id: id, org, priority, dueAt = 0 }: RunRow, now: number): Promise<boolean> {
    const { queue } = this.#runtime;
    return dueAt > now ? queue.park(id, dueAt) : queue.remind({ id, org, priority });
  }
}

const bookmarkOf = (run: RunRow | undefined): Bookmark | undefined => run && [run.dueAt ?? 0, run._id];

export function startSweeper(runtime: Runtime): Service {
  const sweeper = new Sweeper(runtime);
  return repeatInTurn(runtime, TURN, () => sweeper.sweep(Date.now()), TICK_MS);
}
