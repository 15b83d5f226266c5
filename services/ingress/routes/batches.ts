import type { batchRoutes } from "../../../shared/api/batch-routes.ts";
import { type Batch, type Chore, isFinished } from "../../../shared/batch/batch.ts";
import { inputFieldsOf } from "../../../shared/batch/inputs.ts";
import { newLedger } from "../../../shared/batch/ledger.ts";
import type { BatchView } from "../../../shared/batch/schemas.ts";
import { viewBatch } from "../../../shared/batch/view.ts";
import { Refusal } from "../../../shared/errors.ts";
import { newId } from "../../../shared/ids.ts";
import { addRows, createBatch, problemsInRows, runIdOfRow } from "../../../shared/runtime/batches/add.ts";
import { workOnChore } from "../../../shared/runtime/batches/chores.ts";
import { batchOf, currentBatch } from "../../../shared/runtime/batches/count.ts";
import { resultsOf } from "../../../shared/runtime/batches/results.ts";
import { pinWorkflow } from "../../../shared/runtime/pinning.ts";
import { type Checked, type Handlers, idempotencyKeyOf } from "../handler.ts";
import { paginate } from "../paging.ts";

export const batchHandlers: Handlers<typeof batchRoutes> = {
  async create({ context, caller: { org }, params, body, request }) {
    const { inputs, expected_rows: expectedRows, unattended, budget } = body;
    const workflowId = await context.store.definitions.idOf({ org, kind: "workflow" }, params.id);
    const settings = { org, workflowId, unattended: unattended || undefined, ledger: budget && newLedger(budget) };
    const batch = await createBatch(context, settings, { inputs, expectedRows, key: idempotencyKeyOf(request) });
    return { batch_id: batch._id, run_ids: inputs.map((_, row) => runIdOfRow(batch, row)) };
  },

  async check({ context, caller, params, body }) {
    const { plan } = await pinWorkflow(context, caller.org, params.id, false);
    return { fields: inputFieldsOf(plan), problems: problemsInRows(plan, body.inputs) };
  },

  async add({ context, caller, params, body, request }) {
    const { inputs, expected_rows: expectedRows } = body;
    const batch = await batchOf(context, caller.org, params.id);
    const rows = { inputs, expectedRows, offset: body.offset, key: idempotencyKeyOf(request) };
    const offset = await addRows(context, batch, rows);
    return { batch_id: batch._id, offset, run_ids: inputs.map((_, index) => runIdOfRow(batch, offset + index)) };
  },

  async list({ context, caller, query }) {
    const { rows, next_cursor } = await paginate(
      query,
      (after, limit) => context.store.batches.list(caller.org, after, limit),
      (row) => [row.createdAt, row._id],
    );
    return { data: rows.map(viewInList), next_cursor };
  },

  get: async ({ context, caller, params }) => viewBatch(await currentBatch(context, caller.org, params.id)),

  async results({ context, caller, params, query: { offset, limit = Number.POSITIVE_INFINITY } }) {
    const batch = await batchOf(context, caller.org, params.id);
    return resultsOf(context, batch, offset, Math.min(offset + limit, batch.rows));
  },

  async retry(checked) {
    const batch = await currentBatch(checked.context, checked.caller.org, checked.params.id);
    if (batch.cancelledAt !== undefined)
      throw new Refusal("conflict", "The batch was cancelled, so it cannot be retried: start a new one.");
    return batch.tally.counts.failed === 0 ? viewBatch(batch) : begin(checked, batch, "retry");
  },

  async cancel(checked) {
    const batch = await currentBatch(checked.context, checked.caller.org, checked.params.id);
    if (batch.cancelledAt === undefined && isFinished(batch))
      throw new Refusal("conflict", "The batch has already completed, so it cannot be cancelled.");
    return begin(checked, batch, "cancel");
  },
};

/** A small batch is gone through before the reply. The workers carry on with a large one. */
async function begin(
  { context, caller: { org, actor } }: Checked<typeof batchRoutes.retry | typeof batchRoutes.cancel>,
  batch: Batch,
  kind: Chore["kind"],
): Promise<BatchView> {
  const chore = { id: newId("chore"), kind, actor, at: Date.now(), from: 0 };
  const begun = await context.store.batches.beginChoreUnlessCancelled(batch, chore);
  // Workers keep a batch's chore with their other look-ups.
  await context.catalog.changed(org);
  if (begun) await workOnChore(context, begun);
  return viewBatch(await currentBatch(context, org, batch._id));
}

/** The stored tally may lag, and just after a retry it would pass for that of a completed batch. */
function viewInList(batch: Batch): BatchView {
  const view = viewBatch(batch);
  return view.status === "completed" && !view.completed_at ? { ...view, status: "running" } : view;
}
