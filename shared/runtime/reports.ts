import { reportOf } from "../run/family.ts";
import type { Run } from "../run/state.ts";
import type { Runtime } from "./runtime.ts";

/** By parent. Children that end together would otherwise all race for the same number, round after round. */
const lastInLine = new Map<string, Promise<void>>();

/** Tells a run's parent what happened after the entry `since`. A report fits anywhere, so the parent's trace is not read. */
export async function reportToParent(
  { store, queue, signals }: Runtime,
  run: Run,
  since: number,
  patienceMs: number,
): Promise<void> {
  const report = run.parent && reportOf(run, run.parent.call, since);
  if (!run.parent || !report) return;
  const { runId } = run.parent;

  const append = async (): Promise<void> => {
    let result = "superseded";
    while (result === "superseded") {
      const seq = (await store.traces.headOf(runId)) + 1;
      result = await store.traces.appendAt({ runId, seq }, { ...report, at: Date.now() }, true, patienceMs);
    }
  };
  const appended = (lastInLine.get(runId) ?? Promise.resolve()).then(append, append);
  lastInLine.set(runId, appended);
  await appended.finally(() => lastInLine.get(runId) === appended && lastInLine.delete(runId));

  signals.runSettled(runId);
  await queue.wake(runId, 1);
}
