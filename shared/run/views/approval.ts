import { type Json, type JsonObject, sameJson, toJson } from "../../json.ts";
import { LIMITS } from "../../limits.ts";
import { isoTime, quote } from "../../text.ts";
import { previewOf } from "../../workflow/action-kinds.ts";
import { resolve } from "../../workflow/references.ts";
import { argumentsOf } from "../arguments.ts";
import { globalId } from "../entries.ts";
import { type Approval, type Call, callOf, type Run, type Settlement } from "../state.ts";
import type { ApprovalView } from "./schemas.ts";

const LIST_CHARACTERS = 1_000_000;

export function viewApproval(run: Run, approval: Approval): ApprovalView {
  return {
    id: globalId(run.id, approval.id),
    run_id: run.id,
    parent_run_id: run.parent?.runId,
    step: approval.activity.id,
    kind: approval.kind,
    status: approval.settled?.status ?? "pending",
    question: approval.question,
    ...viewSubject(run, approval),
    created_at: isoTime(approval.askedAt),
    expires_at: isoTime(approval.expiresAt),
    ...(approval.settled && viewSettlement(approval.settled)),
  };
}

function viewSubject(run: Run, approval: Approval): Partial<ApprovalView> {
  const { activity } = approval;
  if (activity.type === "approval" && activity.step.payload !== undefined)
    return { action_input: resolve(activity.step.payload, activity.scope) };
  if (!approval.call) return {};
  const call = callOf(run, approval.call);
  const given = argumentsOf(call) ?? {};
  if (approval.kind !== "question") return viewCall(run, approval, call, given);
  const { options, context_summary, urgency } = given as Partial<ApprovalView>;
  return {
    options: options ?? undefined,
    context_summary: context_summary ?? undefined,
    urgency: urgency ?? undefined,
  };
}

function viewCall(run: Run, { settled }: Approval, call: Call, args: JsonObject): Partial<ApprovalView> {
  const tool = call.tool;
  const preview = tool && previewOf(tool.action, args);
  const isEdited = settled?.status === "approved" && settled.edited !== undefined;
  return {
    action: call.asked.name,
    action_input: args,
    request: preview && "text" in preview ? preview.text : undefined,
    changes: isEdited ? changesBetween(argumentsOf({ ...call, edited: undefined }) ?? {}, args) : undefined,
    idempotency_key: globalId(run.id, call.id),
  };
}

function changesBetween(before: JsonObject, after: JsonObject): ApprovalView["changes"] {
  const [from, to] = [before, after].map((args) => new Map(Object.entries(args))) as [
    Map<string, Json>,
    Map<string, Json>,
  ];
  const names = [...new Set([...from.keys(), ...to.keys()])];
  const changed = names.filter(
    (name) => from.has(name) !== to.has(name) || !sameJson(toJson(from.get(name)), toJson(to.get(name))),
  );
  return Object.fromEntries(changed.map((name) => [name, { from: from.get(name), to: to.get(name) }]));
}

/** Approvals as lists hold them. They are stored together in one document, so they share its room. */
export function viewApprovalsInList(run: Run, approvals: Approval[]): ApprovalView[] {
  const room = Math.min(LIMITS.excerptCharacters, LIST_CHARACTERS / approvals.length);
  return approvals.map((approval) => {
    const view = viewApproval(run, approval);
    if (toJson(view).length <= room) return view;
    const { action_input, request, changes, options, context_summary, urgency, answer, comment, ...rest } = view;
    return { ...rest, question: quote(view.question, Math.min(LIMITS.quoteCharacters, room / 4)), abridged: true };
  });
}

function viewSettlement(settlement: Settlement): Partial<ApprovalView> {
  const decided_at = isoTime(settlement.at);
  if (!("approved" in settlement)) return { decided_at };
  const { approved, answer, comment, key, by, channel } = settlement;
  return { approved, answer, comment, decided_by: by, channel, decided_at, decision_key: key };
}
