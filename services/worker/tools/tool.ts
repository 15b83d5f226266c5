import type { JsonObject } from "../../../shared/json.ts";
import type { Stay } from "../../../shared/room.ts";
import type { Trouble } from "../../../shared/run/backoff.ts";
import type { Observation, Spend } from "../../../shared/run/entries.ts";
import type { Call, Run } from "../../../shared/run/state.ts";
import type { Connections } from "../../../shared/runtime/catalog.ts";
import { quote } from "../../../shared/text.ts";
import type { WorkerContext } from "../context.ts";

export interface Invocation {
  context: WorkerContext;
  connections: Connections;
  run: Run;
  call: Call;
  /** Validated, with the bound ones in place. */
  args: JsonObject;
  deadline: number;
  /** To be begun before a heavy reply becomes text. */
  stay: Stay;
  /** The same for every attempt at this call. */
  idempotencyKey: string;
}

type Wait = { retryAfterMs?: number };

/** Whatever text these hold is free of secrets. */
export type ToolOutcome =
  /** A success or a failure. `mayPass`: it is harmless to try again, and that may go better. Without a model, Pawl does. */
  | { observation: Observation; spend?: Spend; mayPass?: Wait }
  /** It may have taken effect, and nobody can tell. */
  | { lost: string }
  /** A child run has it in hand, and will report. */
  | { delegated: true }
  /** Nothing was sent, and the run is in a line that will wake it. */
  | { held: true }
  /** It had no effect, and time or the user must react. */
  | { trouble: Trouble };

export const failure = (output: string): { observation: Observation } => ({
  observation: { ok: false, output, prose: true },
});

/** A call that may have taken effect. Told that an unsafe one failed, the model would make it again, under a new key. */
export function inDoubt(isSafe: boolean, reason: string, mayPass: Wait = {}): ToolOutcome {
  return isSafe ? { ...failure(`The call failed: ${reason}`), mayPass } : { lost: quote(reason, 500) };
}
