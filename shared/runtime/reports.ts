import { type Report, relayOf, reportOf } from "../run/family.ts";
import type { Run } from "../run/state.ts";
import type { Runtime } from "./runtime.ts";

/** By parent. Children that end together would otherwise all race for the same number, round after round. */
const lastInLine = new Map<string, Promise<void>>();

/** Tells a run's parent what happened after the entry `since`, and every run above of its approvals. */
export async function reportToParent(runtime: Runtime, run: Run, since: number, patienceMs: number): Promise<void> {
  const report = run.parent && reportOf(run, run.parent.call, since);
  if (!run.parent || !report) return;
  await deliver(runtime, run.parent.runId, report, patienceMs);
  if (report.approvals === "[]") return;

  // Not left to the runs between, or the top would still show an approval after its decision was acknowledged.
  const parentOf = async (runId: string): Promise<Run["parent"]> => (await runtime.store.runs.get(runId))?.parent;
  for (let above = await parentOf(run.parent.runId); above; above = await parentOf(above.runId)) {
    await deliver(runtime, above.runId, relayOf(report, above.call), patienceMs);
  }
}

/** A report fits anywhere, so the trace that takes it is not read. */
async function deliver(
  { store, queue, signals }: Runtime,
  runId: string,
  report: Report,
  patienceMs: number,
): Promise<void> {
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
  await queue.wake(runId);
}
