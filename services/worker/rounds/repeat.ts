import { setTimeout as sleep } from "node:timers/promises";
import type { Runtime, Service } from "../../../shared/runtime/runtime.ts";
import { messageOf } from "../../../shared/text.ts";

/** Makes one pass after another until it is stopped. What one fails to do is left to the next. */
export function repeat({ log }: Runtime, name: string, pass: () => Promise<void>, pauseMs: () => number): Service {
  const stopping = new AbortController();
  const running = (async () => {
    while (!stopping.signal.aborted) {
      await pass().catch((error) => log.warn(`A pass of the ${name} was put off: ${messageOf(error)}`));
      await sleep(pauseMs(), undefined, { signal: stopping.signal }).catch(() => {});
    }
  })();

  return {
    stop() {
      stopping.abort();
      return running;
    },
  };
}

/** Every worker ticks, and one of them makes the pass each time. They compete for the turn of that `name`. */
export function repeatInTurn(runtime: Runtime, name: string, pass: () => Promise<void>, everyMs: number): Service {
  const { queue, sentinel } = runtime;
  async function tick(): Promise<void> {
    if ((await queue.isReachable()) && (await sentinel.takeTurn(everyMs, name))) await pass();
  }
  return repeat(runtime, name, tick, () => everyMs);
}
