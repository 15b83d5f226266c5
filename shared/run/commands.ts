// What a person may do to a run. Each gives the entry to append, or throws the reason why not.

import { invalid, Refusal } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import { type Actor, globalId, type Happening, type LocalId } from "./entries.ts";
import { checkEdit } from "./gate.ts";
import { type Approval, callOf, type Run, statusOf } from "./state.ts";
import { viewApproval } from "./views/approval.ts";

/** Gives the entry to append to the run as it stands, or nothing if there is no need for one. */
export type Command = (run: Run, now: number) => Happening | undefined;

export interface Reply {
  approved?: boolean;
  answer?: string;
  comment?: string;
  action_input?: JsonObject;
}

export const noSuchApproval = (): Refusal =>
  new Refusal("not_found", "There is no such approval. GET /approvals lists those that wait.");

export function approvalOf(run: Run, id: LocalId): Approval {
  const approval = run.approvals.get(id);
  if (!approval) throw noSuchApproval();
  return approval;
}

/** Whether a request with this key has decided an approval of the run, or of one below it. */
export function wasDecidedWith(run: Run, key: string): boolean {
  const own = [...run.approvals.values()].map((approval) => viewApproval(run, approval));
  const below = [...run.children].flatMap((call) => [...(call.child?.approvals.values() ?? [])]);
  return [...own, ...below].some(({ decision_key }) => decision_key === key);
}

/** The id in the API of the run's one open approval, which may be that of a run below it. */
export function onlyPendingApproval(run: Run): string {
  const open = [...run.pending.map(({ id }) => globalId(run.id, id)), ...(run.outcome ? [] : run.pendingBelow.keys())];
  if (open.length > 1) {
    throw new Refusal("conflict", `The run waits on ${open.length} approvals: decide each with POST /approvals/:id.`);
  }
  if (open[0]) return open[0];
  const last = [...run.approvals.values()].at(-1);
  throw last
    ? alreadySettled(run, last)
    : new Refusal("conflict", `The run is ${statusOf(run)} and waits on no approval.`);
}

/** The approval as it stands now. Its deadline counts, and not whether a worker has yet recorded that it passed. */
export function asOf(approval: Approval, now: number): Approval {
  const isOverdue = !approval.settled && approval.expiresAt <= now;
  return isOverdue ? { ...approval, settled: { status: "expired", at: approval.expiresAt } } : approval;
}

export function decide(
  run: Run,
  approval: Approval,
  reply: Reply,
  actor: Actor,
  now: number,
): Extract<Happening, { type: "decided" }> {
  const { approved, answer, comment, action_input } = reply;
  const current = asOf(approval, now);
  if (current.settled) throw alreadySettled(run, current);
  if (approved === undefined && approval.kind !== "question") {
    throw invalid({ field: "approved", message: `is required, since this approval's kind is ${approval.kind}` });
  }
  if (approved === undefined && !answer?.trim()) {
    throw invalid({ field: "approved", message: "is required unless an answer is given" });
  }
  const edited = action_input && editOf(run, approval, approved, action_input);
  return { type: "decided", approval: approval.id, approved: approved ?? true, answer, comment, edited, ...actor };
}

function editOf(
  run: Run,
  { kind, call: id }: Approval,
  approved: boolean | undefined,
  given: JsonObject,
): string | undefined {
  const call = (kind === "tool" || kind === "step") && id ? callOf(run, id) : undefined;
  const tool = call?.tool;
  if (!call || !tool)
    throw invalid({ field: "action_input", message: `edits a gated call, and this ${kind} approval is not about one` });
  if (!approved) throw invalid({ field: "action_input", message: "has no use when the call is refused: leave it out" });
  return checkEdit(call, tool, given);
}

function alreadySettled(run: Run, approval: Approval): Refusal {
  const view = viewApproval(run, approval);
  const what = view.decided_by ? `was already ${view.status} by ${view.decided_by}` : `is ${view.status}`;
  return new Refusal("already_decided", `Approval ${view.id} ${what}, as of ${view.decided_at}.`, view as JsonObject);
}

export const cancelIfGoing =
  (actor: Actor): Command =>
  ({ outcome }) =>
    outcome ? undefined : { type: "cancelled", ...actor };

/** Nothing if the run is cancelled already, so that the request can be repeated. */
export function cancel(run: Run, actor: Actor): Happening | undefined {
  if (!run.outcome) return { type: "cancelled", ...actor };
  if (run.outcome.status === "cancelled") return undefined;
  throw new Refusal("conflict", `The run has already ${run.outcome.status}, so it cannot be cancelled.`);
}

/** A run that reached an error's end card has nothing left to do. */
export const canRetry = ({ outcome }: Run): boolean =>
  outcome?.status === "failed" && outcome.cause.code !== "ended_in_error";

export function retry(run: Run, actor: Actor): Happening {
  if (canRetry(run)) return { type: "retried", ...actor };
  const state = statusOf(run) === "failed" ? "reached an end card" : `is ${statusOf(run)}`;
  throw new Refusal("conflict", `Only a run that failed on its way can be retried, and this one ${state}.`);
}
