import type { Dispatchers } from "../../shared/net/dispatchers.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";

/** What a step needs from its process. */
export interface WorkerContext extends Runtime {
  dispatchers: Dispatchers;
}

/** A worker holds results that were paid for, so it sits out any outage of MongoDB to record them. */
export const PATIENCE_MS = Number.POSITIVE_INFINITY;
