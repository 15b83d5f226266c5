import { invalid, Refusal } from "../errors.ts";
import { keyedRunId, newId } from "../ids.ts";
import { type JsonObject, toJson, weightOf } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { HEAVY_BYTES } from "../room.ts";
import { noSpend } from "../run/budget.ts";
import { FORMAT } from "../run/entries.ts";
import type { Circumstances } from "../run/state.ts";
import type { RunDocument } from "../store/documents.ts";
import { checkInput } from "../workflow/input.ts";
import { scopeOf } from "../workflow/references.ts";
import { conversationUpTo } from "./conversation.ts";
import { lineFor } from "./line.ts";
import type { Pinned } from "./pinning.ts";
import type { Runtime } from "./runtime.ts";

export interface Submission extends Omit<Circumstances, "createdAt" | "workflow" | "earlier" | "line"> {
  pinned: Pinned;
  input: JsonObject;
  /** Submissions with the same key are one run. It starts with the id of the workflow or trigger that it is unique in. */
  key?: string[];
  /** The run whose conversation this one continues. */
  previousRunId?: string;
  /** Called once the run is stored, before any worker can hear of it. */
  beforeWake?: (runId: string) => Promise<void>;
}

/** `repeats` is the run that had this key already. */
export type Acceptance = { id: string; repeats?: RunDocument };

/** Makes the one durable write after which a run cannot be lost. With a key, that write is also the de-duplication. */
export async function acceptRun(runtime: Runtime, submission: Submission): Promise<Acceptance> {
  const { store, queue, log } = runtime;
  const { org, pinned, input, key, previousRunId } = submission;
  const id = key ? keyedRunId(org, key) : newId("run");
  // A repeat gets its run back even if the previous one is going again.
  const first = key && previousRunId !== undefined && (await store.runs.get(id));
  if (first) return { id, repeats: first };
  const earlier = previousRunId === undefined ? undefined : await conversationUpTo(runtime, org, previousRunId);
  const run = { ...newRun(id, submission), earlier };

  if (Buffer.byteLength(run.input) > 2 * LIMITS.requestBytes)
    throw new Refusal("too_large", "body: is too large once its numbers are written out: send less");

  const problems = checkInput(pinned.plan, scopeOf({ id, input }));
  if (problems.length === 0 && (await store.runs.insert(run))) {
    await submission.beforeWake?.(id);
    // If the job is never added, the sweeper finds the run overdue.
    void queue.enqueue({ id, org, priority: run.priority });
    log.info({ run_id: id, org, workflow_id: pinned.workflow?.id }, "run accepted");
    return { id };
  }

  // A repeat gets its run back even if the workflow has since come to need another input.
  const repeats = key && (await store.runs.get(id));
  if (!repeats && problems.length > 0) throw invalid(problems);
  if (key && !repeats)
    throw new Refusal(
      "conflict",
      "The run that this key made has been deleted, and is not made again: use a new key for a new run.",
      { run_id: id },
    );
  return { id, repeats };
}

export function keyWasUsed(runId: string): Refusal {
  const message =
    "This Idempotency-Key was used for another request, or its run was deleted: use a new key for a new run.";
  return new Refusal("idempotency_conflict", message, { run_id: runId });
}

export function newRun(
  id: string,
  { pinned, input, key, previousRunId, beforeWake, ...given }: Submission,
): RunDocument {
  const now = Date.now();
  const { planId: plan, workflow } = pinned;
  const line = lineFor(given.org, pinned, input);
  const start = { _id: id, format: FORMAT, ...given, plan, workflow, input: toJson(input), createdAt: now, line };
  const weight = weightOf(start.input);
  return {
    ...start,
    weight: weight < HEAVY_BYTES ? undefined : weight,
    status: "running",
    seq: 0,
    iterations: 0,
    spend: noSpend(),
    updatedAt: now,
    dueAt: now,
    inLine: line?.id,
    isWaitingInLine: line && true,
  };
}
