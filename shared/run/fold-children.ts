// What a parent makes of its child runs.
import { parseStored } from "../json.ts";
import { addSpend, noSpend } from "./budget.ts";
import type { EntryOf, Spend } from "./entries.ts";
import { finishCall, runningCall } from "./fold-calls.ts";
import { callOf, type Relayed, type Run } from "./state.ts";
import { announce } from "./transitions.ts";

export function applyDelegated(run: Run, entry: EntryOf<"delegated">): void {
  const call = runningCall(run, entry);
  if (call) call.phase = { is: "delegated" };
}

/** Reports can come twice and out of order. Approvals only ever settle, costs only grow, and the rest goes by `seq`. */
export function applyReported(run: Run, report: EntryOf<"reported">): void {
  const { seq, result, hadEffects } = report;
  const call = callOf(run, report.call);
  call.child ??= { seq: -1, spend: noSpend(), approvals: new Map() };
  const { child } = call;
  for (const approval of parseStored<Relayed[]>(report.approvals)) relay(run, child.approvals, approval);
  const growth = growthOf(child.spend, report.spend);
  addSpend(run, call.owner, growth);
  if (growth.input > 0 || growth.output > 0) child.spend = report.spend;

  if (seq <= child.seq) return;
  child.seq = seq;
  if (!result || call.phase.is === "done") return;
  // Told that it failed, a model would start another child, which would do it all again.
  if (!result.ok && hadEffects && call.owner.type === "agent") run.doubted.add(call.asked.name);
  // A long answer is fetched by calling again, and is then stored as any tool's long result is.
  if (result.incomplete) call.phase = { is: "ready" };
  else finishCall(run, call, result);
}

function relay(run: Run, known: Map<string, Relayed>, approval: Relayed): void {
  const before = known.get(approval.id);
  if (before && (before.status !== "pending" || approval.status === "pending")) return;
  known.set(approval.id, approval);
  if (approval.status === "pending") run.pendingBelow.set(approval.id, approval);
  else run.pendingBelow.delete(approval.id);
  announce(run, { type: "relayed", approval });
}

function growthOf(before: Spend, now: Spend): Spend {
  return {
    input: Math.max(now.input - before.input, 0),
    output: Math.max(now.output - before.output, 0),
    usd: now.usd && Math.max(now.usd - (before.usd ?? 0), 0),
  };
}
