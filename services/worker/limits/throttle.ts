import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Gate, Permit, Size } from "../../../shared/queue/permits.ts";
import { type SideLine, waiterOf } from "../../../shared/queue/side-lines.ts";
import type { Trouble } from "../../../shared/run/backoff.ts";
import type { Run } from "../../../shared/run/state.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import { messageOf } from "../../../shared/text.ts";
import { type Outcome, usedBy } from "./pass.ts";

/** A worker forgets that a provider is strained unless its pacer has said so again by then. */
const MARK_MS = 3_000;
const PAUSE_MS = 1_000;
/** A longer Retry-After may be about one model's daily quota. The run that drew it waits it out, and the others try. */
const MAX_PAUSE_MS = 60_000;

/** A worker's side of the rate limits. It knows without asking Redis which providers need a permit. */
export class Throttle {
  readonly #runtime: Runtime;
  readonly #strained = new LRUCache<SideLine, true>({ max: 10_000, ttl: MARK_MS });
  /** When this worker last heard of a 429. */
  readonly #struckAt = new LRUCache<SideLine, number>({ max: 10_000 });

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    runtime.signals.listen("strained", (name) => this.#hear(decodeURIComponent(name) as SideLine));
  }

  applies({ line, limits }: Gate): boolean {
    return limits.requests !== undefined || limits.tokens !== undefined || this.#strained.has(line);
  }

  /** Makes up for signals that were lost, or sent before this worker started. */
  async refresh(): Promise<void> {
    for (const line of await this.#runtime.permits.strained()) this.#strained.set(line, true);
  }

  /** Without a permit the run is in line, or Redis is away and the sweeper will bring it back. */
  take(gate: Gate, run: Run, size: Size): Promise<Permit | undefined> {
    return this.#ifReachable(this.#runtime.permits.take(gate, waiterOf(run), size));
  }

  /** Waits until the call may leave. False if a 429 has voided its permit meanwhile. */
  async departure({ line }: Gate, { waitMs }: Permit): Promise<boolean> {
    if (waitMs < 1) return true;
    const before = this.#struckAt.get(line);
    await sleep(waitMs);
    return this.#struckAt.get(line) === before;
  }

  /** `outcome` is missing if nothing was sent. */
  settle(gate: Gate, permit: Permit, size: Size, outcome: Outcome | undefined): void {
    const used = gate.limits.tokens && usedBy(outcome, size);
    if (used) void this.#ifReachable(this.#runtime.permits.settle(gate, permit, size, used));
  }

  /** Slows every worker down, if this is a 429. */
  async heed(gate: Gate, permit: Permit | undefined, { code, retryAfterMs }: Trouble): Promise<void> {
    if (code !== "rate_limited") return;
    const { permits, signals } = this.#runtime;
    this.#hear(gate.line);
    await Promise.all([
      this.#ifReachable(permits.strain(gate, permit, Math.min(retryAfterMs ?? PAUSE_MS, MAX_PAUSE_MS))),
      signals.tell("strained", [encodeURIComponent(gate.line)]),
    ]);
  }

  #hear(line: SideLine): void {
    this.#strained.set(line, true);
    this.#struckAt.set(line, performance.now());
  }

  #ifReachable<T>(command: Promise<T>): Promise<T | undefined> {
    return command.catch((error) => void this.#runtime.log.warn(`A rate limit is out of reach: ${messageOf(error)}`));
  }
}
