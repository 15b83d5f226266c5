import type { Metrics } from "./metrics.ts";
import { Observer } from "./observer.ts";
import { tracingOf } from "./settings.ts";
import type { Sources } from "./spans.ts";

export interface Observers {
  /** Absent unless metrics or spans are switched on. */
  observer?: Observer;
  metrics?: Metrics;
}

/** Loads a library only if the settings ask for what it does. */
export async function openObservers(on: Sources): Promise<Observers> {
  const metrics = on.config.PAWL_METRICS_PORT === undefined ? undefined : new (await import("./metrics.ts")).Metrics();
  const tracing = tracingOf(on.config);
  const spans = tracing && new (await import("./spans.ts")).Spans(on, tracing);
  const recorders = [metrics, spans].filter((recorder) => recorder !== undefined);
  return { metrics, observer: recorders.length > 0 ? new Observer(recorders, on.log) : undefined };
}
