import type { ServerResponse } from "node:http";
import { batcher } from "../../shared/batcher.ts";
import { ANNOUNCE_EVERY_MS, type Delta, type Signals } from "../../shared/queue/signals.ts";

type Hear = (delta: Delta) => void;

/** Tells the workers which runs have an event stream here, and hands those streams their live tokens. */
export class Listeners {
  readonly #byRun = new Map<string, Set<Hear>>();
  readonly #announce: (runId: string) => Promise<unknown>;
  /** Nothing is ever taken back: workers forget a run that is no longer announced, as when its ingress has died. */
  readonly #ticker = setInterval(() => {
    for (const runId of this.#byRun.keys()) void this.#announce(runId);
  }, ANNOUNCE_EVERY_MS);

  constructor(signals: Signals) {
    this.#announce = batcher((runIds: string[]) => signals.tell("watched", runIds).then(() => []));
    signals.listenToDeltas((delta) => {
      for (const hear of this.#byRun.get(delta.runId) ?? []) hear(delta);
    });
  }

  /** Listens until the response closes. Resolves once Redis has told the workers, or failed to. */
  async add(runId: string, response: ServerResponse, hear: Hear): Promise<void> {
    if (response.destroyed) return;
    const hearers = this.#byRun.get(runId) ?? new Set();
    this.#byRun.set(runId, hearers.add(hear));
    response.once("close", () => {
      hearers.delete(hear);
      if (hearers.size === 0) this.#byRun.delete(runId);
    });
    await this.#announce(runId);
  }

  close(): void {
    clearInterval(this.#ticker);
  }
}
