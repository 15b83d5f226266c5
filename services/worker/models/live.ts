import { LRUCache } from "lru-cache";
import { afterThinking } from "../../../shared/protocols/fragments.ts";
import { ANNOUNCE_EVERY_MS, type Delta, GATHER_MS, type Signals } from "../../../shared/queue/signals.ts";
import type { Run } from "../../../shared/run/state.ts";

/** Takes the text of one model call as it arrives. */
export type Hear = (fragment: string) => void;

/** Knows which runs have a listener at some ingress, and sends their text there. */
export class LiveTokens {
  readonly #signals: Signals;
  /** A run stays through two lost announcements. */
  readonly #watched = new LRUCache<string, true>({ max: 50_000, ttl: 3.5 * ANNOUNCE_EVERY_MS });
  readonly #gathered = new Map<Hear, Delta>();
  #gathering: NodeJS.Timeout | undefined;
  #sent: Promise<void> = Promise.resolve();

  constructor(signals: Signals) {
    this.#signals = signals;
    signals.listen("watched", (runId) => this.#watched.set(runId, true));
  }

  /** Undefined if nobody watches the run. */
  hearerOf(run: Run): Hear | undefined {
    if (!this.#watched.has(run.id)) return undefined;
    const spoken = afterThinking();
    const hear: Hear = (fragment) => {
      const text = spoken(fragment);
      if (!text || !this.#watched.has(run.id)) return;
      const content = (this.#gathered.get(hear)?.content ?? "") + text;
      this.#gathered.set(hear, { runId: run.id, after: run.head, content });
      this.#gathering ??= setTimeout(() => this.flush(), GATHER_MS);
    };
    return hear;
  }

  /** Resolves once Redis has passed on all that was heard, or failed to. No listener is waited for. */
  flush(): Promise<void> {
    clearTimeout(this.#gathering);
    this.#gathering = undefined;
    if (this.#gathered.size > 0) this.#sent = this.#signals.tellDeltas([...this.#gathered.values()]);
    this.#gathered.clear();
    return this.#sent;
  }
}
