import { LRUCache } from "lru-cache";
import { Refusal } from "../../shared/errors.ts";
import { LIMITS } from "../../shared/limits.ts";

interface Bucket {
  requests: number;
  filledAt: number;
}

/**
 * A token bucket for each sender, in this process alone. A request is counted only once it has proved whose it is, so a
 * wrong key or signature uses up nobody's rate.
 */
export class Rates {
  readonly #perSecond: number;
  readonly #buckets = new LRUCache<string, Bucket>({ max: 50_000 });

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  /** Counts a request, or refuses it. A refused one costs nothing, so a sender that keeps trying still gets its rate. */
  count(kind: "key" | "trigger" | "link" | "Slack app", id: string, now: number = performance.now()): void {
    const burst = this.#perSecond * LIMITS.burstSeconds;
    const known = this.#buckets.get(id);
    const bucket = known ?? { requests: burst, filledAt: now };
    if (!known) this.#buckets.set(id, bucket);
    bucket.requests = Math.min(burst, bucket.requests + ((now - bucket.filledAt) * this.#perSecond) / 1000);
    bucket.filledAt = now;
    if (bucket.requests < 1) {
      throw new Refusal(
        "rate_limited",
        `This ${kind} is over its limit of ${this.#perSecond} requests a second. Send this one again in a second, or have the operator raise PAWL_REQUESTS_PER_SECOND.`,
      );
    }
    bucket.requests--;
  }
}
