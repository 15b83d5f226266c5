import type { Redis } from "ioredis";
import { connect, PATIENT, type RedisPlace } from "./redis.ts";

/**
 * `runs`: these runs have new entries. `catalogs`: these organisations changed a definition or a secret.
 * `deliveries`: these channels have something to send.
 */
export type Topic = "runs" | "catalogs" | "deliveries";

/** News of a run in mid-flight waits this long for company, so that it costs the hot path next to nothing. */
const GATHER_MS = 25;

/** Hints between processes. One may be lost at any time, so every listener also has a slower way to find out. */
export class Signals {
  readonly #publisher: Redis;
  readonly #subscriber: Redis;
  readonly #prefix: string;
  readonly #changedRuns = new Set<string>();
  #gathering: NodeJS.Timeout | undefined;

  constructor(publisher: Redis, place: RedisPlace) {
    this.#publisher = publisher;
    this.#subscriber = connect(place, PATIENT);
    this.#prefix = place.prefix;
  }

  listen(topic: Topic, hear: (id: string) => void): void {
    const channel = `${this.#prefix}:${topic}`;
    this.#subscriber.on("message", (from, ids) => {
      if (from === channel) for (const id of ids.split(" ")) hear(id);
    });
    this.#subscriber.subscribe(channel).catch(() => {});
  }

  async tell(topic: Topic, ids: string[]): Promise<void> {
    await this.#publisher.publish(`${this.#prefix}:${topic}`, ids.join(" ")).catch(() => {});
  }

  runChanged(runId: string): void {
    this.#changedRuns.add(runId);
    this.#gathering ??= setTimeout(() => this.#flush(), GATHER_MS);
  }

  /** Someone may be waiting for exactly this, so it goes at once. */
  runSettled(runId: string): void {
    this.#changedRuns.add(runId);
    setImmediate(() => this.#flush());
  }

  #flush(): void {
    clearTimeout(this.#gathering);
    this.#gathering = undefined;
    if (this.#changedRuns.size > 0) void this.tell("runs", [...this.#changedRuns]);
    this.#changedRuns.clear();
  }

  close(): void {
    this.#flush();
    this.#subscriber.disconnect();
  }
}
