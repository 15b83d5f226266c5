import { finishAdding } from "../../../shared/runtime/batches/add.ts";
import { workOnChore } from "../../../shared/runtime/batches/chores.ts";
import { count } from "../../../shared/runtime/batches/count.ts";
import { postCompletion } from "../../../shared/runtime/outbox.ts";
import type { Runtime, Service } from "../../../shared/runtime/runtime.ts";
import type { BatchDocument } from "../../../shared/store/batches.ts";
import { messageOf } from "../../../shared/text.ts";
import { repeat } from "./repeat.ts";

const TICK_MS = 1_000;

/**
 * One pass: counts the rows that have changed, and gives each batch that is due one turn. With nothing to do it is two
 * reads of empty indexes. True if there is more to do at once.
 */
export async function tendBatches(runtime: Runtime): Promise<boolean> {
  const { store, log } = runtime;
  const putOff = (id: string) => (error: unknown) =>
    void log.warn({ batch_id: id }, `Work on a batch was put off: ${messageOf(error)}`);

  for (const id of await store.batchRows.uncountedBatches()) await countRows(runtime, id).catch(putOff(id));

  const now = Date.now();
  let hasMore = false;
  for (let due = await store.batches.claimDue(now); due; due = await store.batches.claimDue(now)) {
    await tend(runtime, due).catch(putOff(due._id));
    hasMore ||= due.chore !== undefined;
  }
  return hasMore;
}

async function countRows(runtime: Runtime, id: string): Promise<void> {
  const batch = await runtime.store.batches.get(id);
  if (batch) await count(runtime, batch);
}

/** Each of these leaves the batch due if another is to follow. */
async function tend(runtime: Runtime, batch: BatchDocument): Promise<void> {
  const { batches } = runtime.store;
  if (batch.owed) {
    await postCompletion(runtime, batch, batch.owed);
    await batches.clearOwed(batch);
  }
  if (batch.chore) await workOnChore(runtime, batch);
  else if (batch.adding) await finishAdding(runtime, batch);
  else if (await count(runtime, { ...batch, owed: undefined })) await batches.restIfUnchanged(batch);
}

/** Every worker looks. It takes no turn from Redis, and so goes on without it. */
export function startBatchTender(runtime: Runtime): Service {
  let pauseMs = TICK_MS;
  async function look(): Promise<void> {
    pauseMs = TICK_MS;
    if (await tendBatches(runtime)) pauseMs = 0;
  }
  return repeat(runtime, "batch tender", look, () => pauseMs);
}
