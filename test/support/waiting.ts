// Unlike `expect.poll`, these belong to no test, so concurrent tests can use them.
import { setTimeout as sleep } from "node:timers/promises";

const PAUSE_MS = { least: 20, most: 200 };

/** Ever further apart, since a look often costs a request: tests that wait out timers would slow down those that work. */
async function* momentsToLook(timeoutMs = 30_000) {
  const began = performance.now();
  for (let waitedMs = 0; waitedMs < timeoutMs; waitedMs = performance.now() - began) {
    yield;
    await sleep(Math.min(PAUSE_MS.least + waitedMs / 8, PAUSE_MS.most));
  }
}

/** What `check` gives, once it does not throw. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs?: number): Promise<T> {
  for await (const _ of momentsToLook(timeoutMs)) {
    try {
      return await check();
    } catch {}
  }
  return check();
}

/** What `find` gives, once that is something. */
export async function soon<T>(find: () => T | Promise<T>): Promise<NonNullable<Exclude<T, false>>> {
  for await (const _ of momentsToLook()) {
    const found = await find();
    if (found) return found as NonNullable<Exclude<T, false>>;
  }
  throw new Error(`Nothing came of ${find}`);
}
