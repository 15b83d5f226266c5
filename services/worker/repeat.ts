import { setTimeout as sleep } from "node:timers/promises";
import type { Service } from "../../shared/runtime/runtime.ts";

/** Makes one pass after another until it is stopped. A pass must not throw. */
export function repeat(pass: () => Promise<void>, pauseMs: (now: number) => number): Service {
  const stopping = new AbortController();
  const running = (async () => {
    while (!stopping.signal.aborted) {
      await pass();
      await sleep(pauseMs(Date.now()), undefined, { signal: stopping.signal }).catch(() => {});
    }
  })();

  return {
    stop() {
      stopping.abort();
      return running;
    },
  };
}
