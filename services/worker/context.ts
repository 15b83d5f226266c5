import type { Dispatchers } from "../../shared/net/dispatchers.ts";
import type { Room } from "../../shared/room.ts";
import type { Happening } from "../../shared/run/entries.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import type { Pacer } from "./limits/pacer.ts";
import type { Throttle } from "./limits/throttle.ts";
import type { McpSessions } from "./mcp/sessions.ts";
import type { LiveTokens } from "./models/live.ts";
import type { Toolbox } from "./toolbox/toolbox.ts";

/** What a step needs from its process. */
export interface WorkerContext extends Runtime {
  dispatchers: Dispatchers;
  /** Aborted once the worker has been told to stop. */
  draining: AbortSignal;
  /** For the replies of models and tools that are being read and stored. */
  heavyReplies: Room;
  live: LiveTokens;
  mcp: McpSessions;
  /** What `--tools` loaded. */
  toolbox?: Toolbox;
  throttle: Throttle;
  pacer: Pacer;
}

/** A worker holds results that were paid for, so it sits out any outage of MongoDB to record them. */
export const PATIENCE_MS = Number.POSITIVE_INFINITY;

/** The entry for a piece of work that has ended, written at the moment of appending it. Nothing if it is moot by then. */
export type Draft = (now: number) => Happening | undefined;
