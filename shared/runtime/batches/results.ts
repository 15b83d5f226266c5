import { type Batch, rowsMade } from "../../batch/batch.ts";
import { type Result, resultOf } from "../../batch/row.ts";
import type { ResultView } from "../../batch/schemas.ts";
import { type JsonObject, parseStored } from "../../json.ts";
import { viewCost } from "../../run/views/status.ts";
import type { RowDocument } from "../../store/batch-rows.ts";
import { Journal } from "../journal.ts";
import type { Runtime } from "../runtime.ts";
import { runIdOfRow } from "./add.ts";

const FIELDS = ["status", "input", "workflow", "iterations", "spend", "error", "result"] as const;
const NO_RESULT: Result = { final_answer: null, context: {} };

/** One result for each row from `from` up to `to`, in order. It reads no faster than they are taken. */
export async function* resultsOf(runtime: Runtime, batch: Batch, from: number, to: number): AsyncGenerator<ResultView> {
  const runless = (row: number): ResultView => ({
    row,
    run_id: runIdOfRow(batch, row),
    status: row < rowsMade(batch) ? "deleted" : "running",
  });

  let row = from;
  for await (const run of runtime.store.batchRows.between(batch._id, from, to, FIELDS)) {
    while (row < run.batch.row) yield runless(row++);
    const result = await resultIn(runtime, run);
    yield result ? viewResult(run, result) : runless(row);
    row++;
  }
  while (row < to) yield runless(row++);
}

type Row = RowDocument<(typeof FIELDS)[number]>;

/** Undefined if the run has just been deleted. */
async function resultIn(runtime: Runtime, { _id, status, result }: Row): Promise<Result | undefined> {
  if (status !== "completed") return NO_RESULT;
  if (result) return parseStored<Result>(result);
  const journal = await Journal.open(runtime, _id, undefined);
  return journal && resultOf(journal.run);
}

function viewResult(
  { _id, batch, status, input, workflow, iterations, spend, error }: Row,
  result: Result,
): ResultView {
  return {
    row: batch.row,
    run_id: _id,
    status,
    input: parseStored<JsonObject>(input),
    ...result,
    error,
    workflow_version: workflow?.version ?? null,
    iterations_used: iterations,
    total_tokens: spend.input + spend.output,
    cost_usd: viewCost(spend.usd),
  };
}
