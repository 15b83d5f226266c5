import type { ServerResponse } from "node:http";
import type { Journal } from "../../shared/runtime/journal.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { isStoreError } from "../../shared/store/mongo.ts";

/** Signals can be lost, so every watched run is also looked at this often. The looks share one query. */
const LOOK_EVERY_MS = 1_000;

/** Lets any number of requests wait on runs, with no connection or query of their own while nothing happens. */
export class Watchers {
  readonly #nudges = new Map<string, Set<() => void>>();
  readonly #ticker = setInterval(() => this.#nudgeAll(), LOOK_EVERY_MS);
  #isClosed = false;

  constructor({ signals }: Runtime) {
    signals.listen("runs", (runId) => this.#nudge(runId));
  }

  /** Yields at once, and then after each look at the trace, until `until`, the client leaves, or the ingress stops. */
  async *follow(journal: Journal, response: ServerResponse, until?: number): AsyncGenerator<void> {
    const runId = journal.run.id;
    // Something may have happened between the journal's opening and now.
    let isNudged = true;
    let wake = (): void => {};
    const nudge = (): void => {
      isNudged = true;
      wake();
    };
    const nudges = this.#nudges.get(runId) ?? new Set();
    this.#nudges.set(runId, nudges.add(nudge));
    response.once("close", nudge).on("drain", nudge);
    const timeUp = until === undefined ? undefined : setTimeout(nudge, until - Date.now() + 1);

    try {
      yield;
      while (!this.#isClosed && !response.destroyed && (until === undefined || Date.now() < until)) {
        if (!isNudged) await new Promise<void>((resolve) => (wake = resolve));
        isNudged = false;
        // What a slow client has no room for stays in MongoDB.
        if (!response.writableNeedDrain) await journal.catchUp().catch(ignoreOutage);
        yield;
      }
    } finally {
      clearTimeout(timeUp);
      nudges.delete(nudge);
      if (nudges.size === 0) this.#nudges.delete(runId);
    }
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#ticker);
    this.#nudgeAll();
  }

  #nudge(runId: string): void {
    for (const nudge of this.#nudges.get(runId) ?? []) nudge();
  }

  #nudgeAll(): void {
    for (const runId of this.#nudges.keys()) this.#nudge(runId);
  }
}

function ignoreOutage(error: unknown): void {
  if (!isStoreError(error)) throw error;
}
