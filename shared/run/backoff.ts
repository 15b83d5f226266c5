import { Misconfigured } from "../errors.ts";
import { DAY_MS } from "../time.ts";
import type { Cause } from "./entries.ts";
import type { Backoff } from "./state.ts";

/** Why a model or a tool could not be asked, classed by who must react. */
export interface Trouble extends Cause {
  /**
   * `outage`: time mends it. `garbled`: a reply with no sense in it, which a few more tries may mend.
   * `flaky`: a plain step's call failed, and there is no model to tell.
   */
  class: "outage" | "garbled" | "flaky" | "misconfigured";
  retryAfterMs?: number;
}

export const TOO_LONG = "context_too_long";

/** Anything but a Misconfigured is thrown on. */
export function misconfiguredTrouble(error: unknown): Trouble {
  if (!(error instanceof Misconfigured)) throw error;
  return { class: "misconfigured", code: error.code, message: error.message };
}

const TRIES = { outage: 70, garbled: 5, flaky: 6, misconfigured: 1 };
const FIRST_DELAY_MS = 500;
const MAX_DELAY_MS = 60_000;
const MAX_RETRY_AFTER_MS = DAY_MS;

/** When to try again, if at all. `jitter`, from 0 to 1, keeps runs that failed together from returning together. */
export function backOff(
  { class: kind, code, message, retryAfterMs }: Trouble,
  before: Backoff | undefined,
  now: number,
  jitter: number,
): { cause: Cause; retryAt?: number } {
  // Each cause has tries of its own, or a long outage would leave none for one broken reply after it.
  const tries = (before?.codes.filter((earlier) => earlier === code).length ?? 0) + 1;
  if (tries >= TRIES[kind]) {
    return { cause: { code, message: TRIES[kind] > 1 ? `${message} (gave up after ${tries} tries)` : message } };
  }
  return { cause: { code, message }, retryAt: now + delayAfter(tries, MAX_DELAY_MS, retryAfterMs, jitter) };
}

/** How long to wait after this many failures: twice as long each time, and never less than the other side asked. */
export function delayAfter(tries: number, maxMs: number, askedMs: number | undefined, jitter: number): number {
  const delay = Math.min(FIRST_DELAY_MS * 2 ** (tries - 1), maxMs);
  return Math.ceil(Math.max(delay, Math.min(askedMs ?? 0, MAX_RETRY_AFTER_MS)) + (delay * jitter) / 4);
}
