// All that follows from a run's entries. Each part is derived from the fold, so anyone may do it, any number of times.
import { requestsOf } from "../batch/ledger.ts";
import { projectRow } from "../batch/row.ts";
import { toJson } from "../json.ts";
import { cancelIfGoing } from "../run/commands.ts";
import { childId, orphansOf, unfinishedChildren } from "../run/family.ts";
import { dueAt } from "../run/next.ts";
import { type Call, type Line, milestonesAfter, type Run } from "../run/state.ts";
import { viewApprovalsInList } from "../run/views/approval.ts";
import { progressOf } from "../run/views/status.ts";
import type { Projection } from "../store/documents.ts";
import { reportToBatch } from "./batches/budget.ts";
import { Journal } from "./journal.ts";
import { passPlacesOn } from "./line.ts";
import { post } from "./outbox.ts";
import { reportToParent } from "./reports.ts";
import type { Runtime } from "./runtime.ts";

/** Gives the run its next job or its timer, and makes everything else agree with its trace. */
export async function settle(runtime: Runtime, journal: Journal): Promise<void> {
  const { run } = journal;
  const now = Date.now();
  const due = dueAt(run, now);
  if (due !== undefined) await (due > now ? park(runtime, run, due) : runtime.queue.wake(run.id));
  await settleAsDueAt(runtime, journal, due);
}

/** For the worker that has the run's job. It needs no other, and stays in the sweeper's sight. */
export async function settleInHand(runtime: Runtime, journal: Journal): Promise<void> {
  if (journal.marks.length > 0 || journal.hasNews) await settleAsDueAt(runtime, journal, Date.now());
}

async function settleAsDueAt(runtime: Runtime, journal: Journal, due: number | undefined): Promise<void> {
  const { queue, store, signals } = runtime;
  const { run, marks, settledAt, patienceMs } = journal;

  for (const { timer } of marks) if (timer !== undefined && timer !== due) await queue.dropTimer(run.id, timer);
  await post(runtime, run, settledAt);
  await cancelChildren(runtime, journal, orphansOf(run, settledAt));
  await reportToParent(runtime, run, settledAt, patienceMs);
  if (run.line && (run.outcome || run.isWaitingInLine)) {
    // The line is read from projections. This one leaves the run due, so that a crash here is made up for.
    await project(runtime, run, Date.now());
    await moveLine(runtime, run.line);
  }
  if (run.payer && requestsOf(run).length > 0) await reportToBatch(runtime, run, run.payer.batchId);

  // These two take the run out of the sweeper's sight, so they come last.
  await project(runtime, run, due);
  if (marks.length > 0) await store.traces.clearUnsettled(run.id, marks);
  journal.marks = [];
  journal.settledAt = run.head;
  signals.runSettled(run.id);
}

/** A decision that came just before found no timer to drop, and this one would stay for days. */
async function park({ queue, store }: Runtime, { id: runId, head }: Run, until: number): Promise<void> {
  await queue.park(runId, until);
  const later = await store.traces.readFrom({ runId, seq: head + 1 });
  if (later.length > 0) await queue.dropTimer(runId, until).then(() => queue.wake(runId));
}

async function cancelChildren(runtime: Runtime, { run, patienceMs }: Journal, calls: Call[]): Promise<void> {
  const cancelling = calls.map(async (call) => {
    const child = await Journal.open(runtime, childId(run, call), run.org, { patienceMs });
    if (!child) return;
    await child.change(cancelIfGoing({ by: run.id, channel: "parent" }));
    await settle(runtime, child);
    // A failed run keeps its children at work for a retry, and none will come.
    if (child.run.outcome?.status === "failed") await cancelChildren(runtime, child, unfinishedChildren(child.run));
  });
  await Promise.all(cancelling);
}

/** Starts the runs of a concurrency key whose turn has come. */
export function moveLine(runtime: Runtime, line: Line): Promise<void> {
  return passPlacesOn(runtime, line, async ({ _id, seq }) => {
    const journal = await Journal.open(runtime, _id, undefined);
    // One that has ended since has given this place up, even if it was retried.
    const isDue = (run: Run): boolean =>
      run.isWaitingInLine && !run.outcome && !milestonesAfter(run, seq).some(({ type }) => type === "ended");
    if (journal && (await journal.change((run) => (isDue(run) ? { type: "admitted" } : undefined))))
      await settle(runtime, journal);
  });
}

function project({ store }: Runtime, run: Run, due: number | undefined): Promise<void> {
  const [oldest] = run.pending;
  const inLine = run.outcome ? undefined : run.line?.id;
  const projection: Projection = {
    ...progressOf(run),
    ...(run.batch && projectRow(run)),
    seq: run.head,
    dueAt: due,
    approvals: oldest && toJson(viewApprovalsInList(run, run.pending)),
    askedAt: oldest?.askedAt,
    inLine,
    isWaitingInLine: (inLine && run.isWaitingInLine) || undefined,
  };
  return store.runs.projectUnlessNewer({ id: run.id, projection });
}
