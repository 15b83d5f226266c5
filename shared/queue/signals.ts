import type { Redis } from "ioredis";
import { connect, PATIENT, type RedisPlace } from "./redis.ts";

/**
 * `runs`: these runs have new entries. `catalogs`: these organisations changed a definition or a secret.
 * `deliveries`: these channels have something to send. `watched`: these runs have an event stream open.
 * `strained`: the providers of these lines have answered 429.
 */
export type Topic = "runs" | "catalogs" | "deliveries" | "watched" | "strained";

/** A piece of what a run's model is saying. */
export interface Delta {
  runId: string;
  /** The run's last entry when it was said. */
  after: number;
  content: string;
}

/** How often an ingress repeats which runs it has streams for. */
export const ANNOUNCE_EVERY_MS = 3_000;

/** News of a run in mid-flight waits this long for company, so that it costs the hot path next to nothing. */
export const GATHER_MS = 25;

/** Hints between processes. One may be lost at any time, so every listener also has a slower way to find out. */
export class Signals {
  readonly #publisher: Redis;
  readonly #subscriber: Redis;
  readonly #prefix: string;
  readonly #hearers = new Map<string, ((message: string) => void)[]>();
  readonly #changedRuns = new Set<string>();
  #gathering: NodeJS.Timeout | undefined;

  constructor(publisher: Redis, place: RedisPlace) {
    this.#publisher = publisher;
    this.#subscriber = connect(place, PATIENT);
    this.#prefix = place.prefix;
    this.#subscriber.on("message", (channel, message) => {
      for (const hear of this.#hearers.get(channel) ?? []) hear(message);
    });
  }

  listen(topic: Topic, hear: (id: string) => void): void {
    this.#subscribe(topic, (ids) => {
      for (const id of ids.split(" ")) hear(id);
    });
  }

  tell(topic: Topic, ids: string[]): Promise<void> {
    return this.#publish(topic, ids.join(" "));
  }

  listenToDeltas(hear: (delta: Delta) => void): void {
    this.#subscribe("deltas", (json) => {
      for (const delta of JSON.parse(json)) hear(delta);
    });
  }

  tellDeltas(deltas: Delta[]): Promise<void> {
    return this.#publish("deltas", JSON.stringify(deltas));
  }

  #subscribe(topic: Topic | "deltas", hear: (message: string) => void): void {
    const channel = `${this.#prefix}:${topic}`;
    this.#hearers.set(channel, [...(this.#hearers.get(channel) ?? []), hear]);
    this.#subscriber.subscribe(channel).catch(() => {});
  }

  async #publish(topic: Topic | "deltas", message: string): Promise<void> {
    await this.#publisher.publish(`${this.#prefix}:${topic}`, message).catch(() => {});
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
