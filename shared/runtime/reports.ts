import { oneAtATime } from "../one-at-a-time.ts";
import { type Report, relayOf, reportOf } from "../run/family.ts";
import type { Run } from "../run/state.ts";
import type { Runtime } from "./runtime.ts";

/** By parent. Children that end together would otherwise all race for the same number, round after round. */
const alone = oneAtATime();

/** Tells a run's parent what happened after the entry `since`, and every run above of its approvals. */
export async function reportToParent(runtime: Runtime, run: Run, since: number, patienceMs: number): Promise<void> {
  const report = run.parent && reportOf(run, run.parent.call, since);
  if (!run.parent || !report) return;
  // It was accepted just as its parent was deleted, and goes the same way.
  if (await runtime.store.tombstones.has(run.parent.runId))
    return void (await runtime.store.tombstones.set(run.id, Date.now()));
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
  await alone(runId, async () => {
    let result = "superseded";
    while (result === "superseded") {
      const seq = (await store.traces.headOf(runId)) + 1;
      result = await store.traces.appendAt({ runId, seq }, { ...report, at: Date.now(), unsettled: true }, patienceMs);
    }
  });
  signals.runSettled(runId);
  await queue.wake(runId);
}
