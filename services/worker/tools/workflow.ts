import { Refusal } from "../../../shared/errors.ts";
import { canRetry } from "../../../shared/run/commands.ts";
import { childId, childKey, endOf, resultOf } from "../../../shared/run/family.ts";
import type { Run } from "../../../shared/run/state.ts";
import { acceptRun } from "../../../shared/runtime/accept.ts";
import { Journal } from "../../../shared/runtime/journal.ts";
import { settle } from "../../../shared/runtime/settle.ts";
import { persist } from "../../../shared/store/mongo.ts";
import type { WorkflowAction } from "../../../shared/workflow/action.ts";
import { PATIENCE_MS } from "../context.ts";
import { failure, type Invocation, type ToolOutcome } from "./tool.ts";

/** Starts the call's child run, or finds the one that an earlier attempt started. Nobody waits for it here. */
export async function runWorkflow({ planId, workflow }: WorkflowAction, invocation: Invocation): Promise<ToolOutcome> {
  const { context, run, call, args } = invocation;
  if (call.child) return revisit(invocation, call.child.seq);
  const parent = { runId: run.id, call: call.id };
  try {
    await persist(PATIENCE_MS, async () => {
      const pinned = { planId, workflow, plan: await context.store.plans.get(planId) };
      return acceptRun(context, {
        org: run.org,
        pinned,
        input: args,
        tags: run.tags,
        priority: run.priority,
        unattended: run.unattended,
        payer: run.payer,
        allowance: call.share,
        key: childKey(run, call),
        parent,
      });
    });
  } catch (error) {
    if (error instanceof Refusal) return failure(`The workflow did not start. ${error.message}`);
    throw error;
  }
  return { delegated: true };
}

/**
 * A child whose end the parent has heard of is called again to retry it, or to fetch its answer. Any other end is left
 * to its report: this attempt may only be the repeat of one that crashed.
 */
async function revisit({ context, run, call }: Invocation, heardUpTo: number): Promise<ToolOutcome> {
  const isHeardOf = (found: Run): boolean => (endOf(found) ?? Number.POSITIVE_INFINITY) <= heardUpTo;
  const child = await Journal.open(context, childId(run, call), run.org, { patienceMs: PATIENCE_MS });
  // Its id is free again after a while, but a new child would repeat all that this one did.
  if (!child) return failure(`Its run ${childId(run, call)} has been deleted.`);
  await child.change((found) =>
    isHeardOf(found) && canRetry(found) ? { type: "retried", by: run.id, channel: "parent" } : undefined,
  );
  await settle(context, child);
  const observation = isHeardOf(child.run) && resultOf(child.run);
  return observation ? { observation } : { delegated: true };
}
