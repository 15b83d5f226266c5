// Cancelling and retrying a batch. The wish is stored first, and then carried out a block at a time.

import type { Batch, Chore } from "../../batch/batch.ts";
import { BLOCK_ROWS } from "../../batch/tally.ts";
import { type Command, cancelIfGoing, canRetry } from "../../run/commands.ts";
import type { Run, Status } from "../../run/state.ts";
import type { BatchDocument } from "../../store/batches.ts";
import { Journal } from "../journal.ts";
import type { Runtime } from "../runtime.ts";
import { settle } from "../settle.ts";
import { finishAdding } from "./add.ts";

/** How long one process keeps at a chore before it hands it on. */
const TURN_MS = 1_000;
const PATIENCE_MS = 1_000;
/** Each is folded in memory. */
const RUNS_AT_ONCE = 100;

interface Kind {
  concerns: Status[];
  command(chore: Chore): Command;
}

const KINDS: Record<Chore["kind"], Kind> = {
  cancel: {
    concerns: ["running", "paused"],
    command: ({ actor }) => cancelIfGoing(actor),
  },
  retry: {
    concerns: ["failed"],
    // A block can be gone through twice, and a row that has failed again by then has had its retry.
    command:
      ({ actor, at }) =>
      (run) =>
        canRetry(run) && !wasRetriedSince(run, at) ? { type: "retried", ...actor } : undefined,
  },
};

function wasRetriedSince({ milestones }: Run, time: number): boolean {
  const ends = milestones.filter(({ type }) => type === "ended");
  return ends.length > 1 && ends.some(({ at }) => at >= time);
}

/** Takes one turn at the batch's chore, and leaves what remains to the workers. */
export async function workOnChore(runtime: Runtime, found: BatchDocument): Promise<void> {
  const { batches } = runtime.store;
  let batch = await finishAdding(runtime, found);
  const endOfTurn = Date.now() + TURN_MS;
  while (batch.chore) {
    if (Date.now() > endOfTurn) return batches.handOn(batch);
    const { chore } = batch;
    await doBlock(runtime, batch, chore);
    const advanced = await batches.advanceChore(batch, chore.from + BLOCK_ROWS);
    if (!advanced) return undoIfOvertaken(runtime, batch, chore);
    batch = advanced;
  }
}

/** A cancel takes a while to reach every row of a large batch, and no row may be stepped meanwhile. */
export async function heedCancel({ catalog, store }: Runtime, journal: Journal, batchId: string): Promise<void> {
  const chore = await catalog.cached(journal.run.org, `chore ${batchId}`, () => store.batches.choreOf(batchId));
  if (chore?.kind === "cancel") await journal.change(cancelIfGoing(chore.actor));
}

/** A cancel that came meanwhile may have passed these rows while they still stood failed. */
async function undoIfOvertaken(runtime: Runtime, batch: Batch, chore: Chore): Promise<void> {
  if (chore.kind === "retry" && (await runtime.store.batches.get(batch._id))?.cancelledAt !== undefined)
    await doBlock(runtime, batch, { ...chore, kind: "cancel" });
}

async function doBlock(runtime: Runtime, { _id }: Batch, chore: Chore): Promise<void> {
  const rows = await runtime.store.batchRows.between(_id, chore.from, chore.from + BLOCK_ROWS, ["status"]).toArray();
  const ids = rows.filter(({ status }) => KINDS[chore.kind].concerns.includes(status)).map((run) => run._id);
  while (ids.length > 0) await Promise.all(ids.splice(0, RUNS_AT_ONCE).map((id) => doRow(runtime, id, chore)));
}

async function doRow(runtime: Runtime, id: string, chore: Chore): Promise<void> {
  const journal = await Journal.open(runtime, id, undefined, { patienceMs: PATIENCE_MS });
  if (!journal) return;
  await journal.change(KINDS[chore.kind].command(chore));
  // Settling would put it ahead of the line, where a whole batch would hold up every live run.
  if (!journal.run.outcome) await runtime.queue.enqueue(journal.run);
  await settle(runtime, journal);
}
