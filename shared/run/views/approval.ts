import { isoTime } from "../../text.ts";
import { argumentsOf } from "../arguments.ts";
import { globalId } from "../entries.ts";
import { type Approval, callOf, type Run, type Settlement } from "../state.ts";
import type { ApprovalView } from "./schemas.ts";

export function viewApproval(run: Run, approval: Approval): ApprovalView {
  return {
    id: globalId(run.id, approval.id),
    run_id: run.id,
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
  if (!approval.call) return {};
  const call = callOf(run, approval.call);
  const given = argumentsOf(run, call) ?? {};
  if (approval.kind !== "question") {
    return { action: call.asked.name, action_input: given, idempotency_key: globalId(run.id, call.id) };
  }
  const { options, context_summary, urgency } = given as Partial<ApprovalView>;
  return {
    options: options ?? undefined,
    context_summary: context_summary ?? undefined,
    urgency: urgency ?? undefined,
  };
}

function viewSettlement(settlement: Settlement): Partial<ApprovalView> {
  const decided_at = isoTime(settlement.at);
  if (!("approved" in settlement)) return { decided_at };
  const { approved, answer, comment, by, channel } = settlement;
  return { approved, answer, comment, decided_by: by, channel, decided_at };
}
