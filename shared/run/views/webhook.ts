import { toJson } from "../../json.ts";
import { isoTime } from "../../text.ts";
import type { WebhookEvent } from "../../workflow/webhook.ts";
import type { Milestone, Run } from "../state.ts";
import { viewApproval } from "./approval.ts";
import { progressOf, viewStatus, viewSummary } from "./status.ts";

export function eventOf(milestone: Milestone): WebhookEvent {
  if (milestone.type !== "ended") return milestone.type === "asked" ? "approval.requested" : "approval.resolved";
  const { status } = milestone.outcome;
  return status === "failed" || status === "cancelled" ? `run.${status}` : "run.completed";
}

/** The body of a webhook. `run` is folded up to the milestone's entry and no further, so it is the same every time. */
export function viewMilestone(run: Run, milestone: Milestone): string {
  const data = milestone.type === "ended" ? viewEnd(run) : viewApproval(run, milestone.approval);
  return toJson({ type: eventOf(milestone), timestamp: isoTime(milestone.at), data });
}

function viewEnd(run: Run): object {
  const { final_answer, context } = viewStatus(run, run.updatedAt, false);
  return { ...viewSummary(run, progressOf(run)), final_answer, context };
}
