// Accepting rows. One write to the batch accepts a request whole; their runs follow, made by whoever looks next.

import { isDeepStrictEqual } from "node:util";
import type { Batch } from "../../batch/batch.ts";
import { BLOCK_ROWS, emptyTally } from "../../batch/tally.ts";
import { invalid, type Problem, Refusal, refuseIfAny } from "../../errors.ts";
import { derivedId, keyedRunId, newId } from "../../ids.ts";
import { type JsonObject, parseStored, sameJson, toJson } from "../../json.ts";
import { LIMITS } from "../../limits.ts";
import { type Addition, type BatchDocument, newLease } from "../../store/batches.ts";
import { problemsInInput } from "../../workflow/input.ts";
import type { Plan } from "../../workflow/plan.ts";
import { modelsIn, unpricedModels } from "../../workflow/pricing.ts";
import { scopeOf } from "../../workflow/references.ts";
import { acceptRun } from "../accept.ts";
import { pinWorkflow } from "../pinning.ts";
import type { Runtime } from "../runtime.ts";
import { batchOf } from "./count.ts";

export interface Rows {
  inputs: JsonObject[];
  expectedRows?: number;
  /** The request's Idempotency-Key. */
  key?: string;
}

/** With the time, since a key can make a batch again after retention, while the tombstones of the first still stand. */
const keyOfRow = ({ _id, createdAt }: Batch, row: number): string[] => [_id, `${createdAt}`, `${row}`];
export const runIdOfRow = (batch: Batch, row: number): string => keyedRunId(batch.org, keyOfRow(batch, row));

/** What is sure to stop a run, by the input's index. It stops looking once there is plenty to mend. */
export function problemsInRows(plan: Plan, inputs: JsonObject[]): (Problem & { index: number })[] {
  const problems = [];
  for (const [index, input] of inputs.entries()) {
    if (problems.length >= 100) break;
    problems.push(...problemsInInput(plan, scopeOf({ id: "run", input })).map((problem) => ({ ...problem, index })));
  }
  return problems;
}

/** Makes the batch, or finds the one that its key already made. */
export async function createBatch(
  runtime: Runtime,
  settings: Pick<Batch, "org" | "workflowId" | "unattended" | "ledger">,
  { inputs, expectedRows = 0, key }: Rows,
): Promise<Batch> {
  const { batches } = runtime.store;
  const _id = key === undefined ? newId("batch") : derivedId("batch", settings.org, settings.workflowId, key);
  // A repeat gets its batch back even if the workflow can no longer take its rows.
  if (key === undefined || !(await batches.get(_id))) {
    const rows = inputs.length;
    const adding = await additionOf(runtime, { ...settings, rows: 0 }, inputs);
    const batch: BatchDocument = {
      ...{ _id, ...settings, createdAt: Date.now(), rows, firstRows: rows, expectedRows, revision: 0 },
      ...{ tally: emptyTally(), blocks: {}, countings: 0, emptied: rows === 0 },
      ...(rows > 0 && { adding, dueAt: newLease() }),
    };
    if (await batches.insert(batch)) return finishAdding(runtime, batch);
  }

  const first = await finishAdding(runtime, await batchOf(runtime, settings.org, _id));
  const isAlike =
    first.firstRows === inputs.length &&
    first.unattended === settings.unattended &&
    isDeepStrictEqual(first.ledger?.purse.refill, settings.ledger?.purse.refill);
  if (!isAlike || (await firstDifference(runtime, first, 0, inputs)) !== undefined) throw keyWasUsed(first);
  return first;
}

/** Puts the rows at `offset`, or else after the last, and gives where they start. Those that are there already are only compared. */
export async function addRows(
  runtime: Runtime,
  found: BatchDocument,
  { inputs, expectedRows = 0, key, offset }: Rows & { offset?: number },
): Promise<number> {
  const { batches } = runtime.store;
  const receiptId = key === undefined ? undefined : `${found._id}.${derivedId("key", key)}`;
  for (let batch = found; ; batch = await batchOf(runtime, found.org, found._id)) {
    if (batch.adding) {
      await finishAdding(runtime, batch);
      continue;
    }
    const receipt = receiptId === undefined ? null : await batches.receipt(receiptId);
    if (receipt && (receipt.rows !== inputs.length || receipt.offset !== (offset ?? receipt.offset)))
      throw keyWasUsed(batch);
    // Its twin has added them since the batch was read.
    if (receipt && receipt.offset + receipt.rows > batch.rows) continue;

    const start = receipt?.offset ?? offset ?? batch.rows;
    const fresh = await rowsNotYetIn(runtime, batch, start, inputs);
    const adding = fresh.length > 0 && (await additionOf(runtime, batch, fresh, batch.rows - start));
    if (expectedRows > batch.expectedRows) {
      await batches.expectRows(batch, expectedRows);
      continue;
    }
    if (!adding) return start;
    const toKeep =
      receiptId === undefined
        ? undefined
        : { _id: receiptId, offset: start, rows: inputs.length, revision: batch.revision };
    const added = await batches.addIfUnchanged(batch, { ...adding, receipt: toKeep }, fresh.length);
    if (added) return finishAdding(runtime, added).then(() => start);
  }
}

async function rowsNotYetIn(
  runtime: Runtime,
  batch: Batch,
  start: number,
  inputs: JsonObject[],
): Promise<JsonObject[]> {
  const { _id, rows, cancelledAt } = batch;
  if (start > rows)
    throw new Refusal("conflict", `offset: the batch has ${rows} rows, so go on from ${rows}.`, { total: rows });
  const index = await firstDifference(runtime, batch, start, inputs);
  if (index !== undefined) {
    const message = `inputs.${index}: row ${start + index} of the batch has another input, and a row cannot be changed.`;
    throw new Refusal("idempotency_conflict", message, { batch_id: _id, row: start + index });
  }
  const fresh = inputs.slice(rows - start);
  if (fresh.length > 0 && cancelledAt !== undefined)
    throw new Refusal("conflict", "The batch was cancelled, so it takes no more rows: start a new one.");
  return fresh;
}

/** The index of the first input that its row does not have. Of a deleted row, nothing is left to differ. */
async function firstDifference(
  { store }: Runtime,
  { _id, rows }: Batch,
  start: number,
  inputs: JsonObject[],
): Promise<number | undefined> {
  const end = Math.min(rows, start + inputs.length);
  if (start >= end) return undefined;
  for await (const { batch, input } of store.batchRows.between(_id, start, end, ["input"])) {
    if (!sameJson(input, toJson(inputs[batch.row - start]))) return batch.row - start;
  }
  return undefined;
}

function keyWasUsed({ _id }: Batch): Refusal {
  const message = "This Idempotency-Key was used for another request: use a new key for new rows.";
  return new Refusal("idempotency_conflict", message, { batch_id: _id });
}

/** Checks the rows against the workflow as it is published now, which is the version that they will run. */
async function additionOf(
  runtime: Runtime,
  { org, workflowId, rows: offset, ledger }: Pick<Batch, "org" | "workflowId" | "rows" | "ledger">,
  rows: JsonObject[],
  firstIndex: number = 0,
): Promise<Addition> {
  if (offset + rows.length > LIMITS.batchRows)
    throw new Refusal("too_large", `inputs: a batch holds at most ${LIMITS.batchRows} rows: start another`);
  const inputs = toJson(rows);
  if (Buffer.byteLength(inputs) > 2 * LIMITS.requestBytes)
    throw new Refusal("too_large", "inputs: are too large once their numbers are written out: send fewer at once");

  const { plan, planId, workflow } = await pinWorkflow(runtime, org, workflowId, false);
  const unpriced =
    ledger?.purse.limit.usd && unpricedModels(modelsIn(plan), (await runtime.catalog.connections(org)).providers);
  if (unpriced) throw invalid({ field: "budget.usd", message: unpriced });
  refuseIfAny(
    problemsInRows(plan, rows).map(({ index, field, message }) => ({
      field: field.replace(/^(input\b)?\.?/, `inputs.${firstIndex + index}.`),
      message,
    })),
  );
  return { offset, from: offset, inputs, planId, workflow };
}

/** Gives each accepted row its run. Their ids derive from the rows, so anyone may do it, any number of times. */
export async function finishAdding(runtime: Runtime, batch: BatchDocument): Promise<BatchDocument> {
  const { batches, plans } = runtime.store;
  const addition = batch.adding && (await batches.additionOf(batch));
  if (!addition) return batch;

  const { _id: id, org, unattended, ledger } = batch;
  const payer = ledger && { batchId: id, countsUsd: ledger.purse.limit.usd !== undefined };
  const { offset, planId, workflow } = addition;
  const inputs = parseStored<JsonObject[]>(addition.inputs);
  const common = { org, pinned: { planId, plan: await plans.get(planId), workflow }, unattended, payer };
  for (let from = addition.from; from < offset + inputs.length; from += BLOCK_ROWS) {
    if (from > addition.from) await batches.advanceAddition(batch, addition, from);
    const accepting = inputs.slice(from - offset, from - offset + BLOCK_ROWS).map((input, index) => {
      const row = from + index;
      return acceptRun(runtime, { ...common, input, key: keyOfRow(batch, row), priority: "low", batch: { id, row } });
    });
    await Promise.all(accepting.map((accepted) => accepted.catch(unlessDeleted)));
  }
  await batches.endAddition(batch, addition);
  return batchOf(runtime, org, id);
}

/** A row can have had its run, and lost it, before its request is gone through again. */
function unlessDeleted(error: unknown): void {
  if (!(error instanceof Refusal) || error.code !== "conflict") throw error;
}
