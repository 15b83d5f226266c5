import { startedBy } from "../../shared/run/calls.ts";
import { next } from "../../shared/run/next.ts";
import { iterationsOf, type Run } from "../../shared/run/state.ts";
import { progressOf } from "../../shared/run/views/status.ts";
import type { Journal } from "../../shared/runtime/journal.ts";
import { act } from "./act.ts";
import type { WorkerContext } from "./context.ts";
import { think } from "./think.ts";

/** Advances a run by at most one iteration: think, act, and then hand it to the next job or let it rest. */
export async function step(context: WorkerContext, journal: Journal): Promise<"handed on" | "at rest"> {
  const { run } = journal;
  let hasWorked = false;
  let successor: Promise<unknown> | undefined;
  const addSuccessor = (): Promise<unknown> => (successor ??= context.queue.wake(run.id, iterationsOf(run)));

  for (;;) {
    const now = Date.now();
    const move = next(run, now);
    if (move.kind === "park" || move.kind === "finish") {
      await journal.settle(now);
      logRest(context, run);
      return "at rest";
    }
    if (move.kind === "think" && journal.isUnsettled) await journal.settle(now);
    if (move.kind === "think" && hasWorked) break;

    const { happening, at } = move.kind === "think" ? await think(context, run, move.agent) : { ...move, at: now };
    if ((await journal.append(happening, at)) === "superseded") break;
    hasWorked ||= move.kind === "think";

    // Only the worker that has just appended the entry that starts a call may run it.
    const calls = startedBy(run, happening);
    if (calls.length === 0) continue;
    // The queue holds the successor back until this job ends, so adding it now only saves waiting for it later.
    addSuccessor();
    if ((await act(context, journal, calls)) === "superseded") break;
    hasWorked = true;
  }

  await addSuccessor();
  return "handed on";
}

function logRest({ log }: WorkerContext, run: Run): void {
  const { status, iterations, error } = progressOf(run);
  const fields = { run_id: run.id, org: run.org, status, iterations, error };
  log.info(fields, status === "running" ? "run parked" : `run ${status}`);
}
