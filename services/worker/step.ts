import type { StepJob } from "../../shared/queue/consumer.ts";
import { next } from "../../shared/run/next.ts";
import type { Run } from "../../shared/run/state.ts";
import { progressOf } from "../../shared/run/views/status.ts";
import { heedCancel } from "../../shared/runtime/batches/chores.ts";
import type { Journal } from "../../shared/runtime/journal.ts";
import { settle, settleInHand } from "../../shared/runtime/settle.ts";
import { RunDeleted } from "../../shared/store/traces.ts";
import type { WorkerContext } from "./context.ts";
import { speakForBatch } from "./limits/bursar.ts";
import { Shift } from "./shift.ts";

/** Advances a run by one iteration: think, gate, act, and then hand it on through the queue or let it rest. */
export async function step(context: WorkerContext, journal: Journal, job: StepJob): Promise<"handed on" | "at rest"> {
  const { run } = journal;
  if (run.batch) await heedCancel(context, journal, run.batch.id);
  const shift = new Shift(context, journal, job);
  try {
    for (;;) {
      const now = Date.now();
      const move = next(run, now, shift);
      if (shift.mayMake(move, now)) {
        await shift.make(move, now);
      } else if (shift.busy.size > 0) {
        // Nobody should wait for a slow call to hear of an approval.
        if (journal.hasNews) await settleInHand(context, journal);
        await shift.attend();
      } else if (move.kind === "park" && shift.held.size > 0) {
        if (await speakForBatch(journal)) continue;
        // It stays due in MongoDB, so the sweeper brings it back if the line that holds it is lost.
        await settleInHand(context, journal);
        if (Number.isFinite(move.until)) await context.queue.park(run.id, move.until);
        return "at rest";
      } else if (move.kind === "park" || move.kind === "finish") {
        await settle(context, journal);
        logRest(context, run);
        return "at rest";
      } else {
        await settleInHand(context, journal);
        return "handed on";
      }
    }
  } finally {
    // Whatever went wrong, what is in flight is still recorded.
    while (shift.busy.size > 0)
      await shift
        .recordNext()
        .catch((err) => err instanceof RunDeleted || context.log.error({ run_id: run.id, err }, "work was lost"));
  }
}

function logRest({ log }: WorkerContext, run: Run): void {
  const { status, iterations, error } = progressOf(run);
  const fields = { run_id: run.id, org: run.org, status, iterations, error };
  log.info(fields, status === "running" ? "run parked" : `run ${status}`);
}
