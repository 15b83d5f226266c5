import { toJson } from "../../json.ts";
import { isoTime } from "../../text.ts";
import type { WebhookEvent } from "../../workflow/webhook.ts";
import { type LocalId, localId } from "../entries.ts";
import { finalAnswerOf, type Milestone, milestonesAfter, type Run } from "../state.ts";
import { viewApproval } from "./approval.ts";
import { progressOf, viewSummary } from "./status.ts";

type Reported = Extract<Milestone, { type: "ended" } | { type: "asked" | "settled" }>;

/** An entry's number and a position among what it brought about. It stays the same if the fold learns new milestones. */
export interface Announced {
  id: LocalId;
  event: WebhookEvent;
  milestone: Reported;
}

const isReported = (news: Milestone): news is Reported => ["ended", "asked", "settled"].includes(news.type);

/** What webhooks can be told of the entries after `seq`. */
export function announcedAfter(run: Run, seq: number): Announced[] {
  let position = 0;
  return milestonesAfter(run, seq)
    .filter(isReported)
    .map((milestone, index, all) => {
      position = all[index - 1]?.seq === milestone.seq ? position + 1 : 0;
      return { id: localId(milestone.seq, position), event: eventOf(milestone), milestone };
    });
}

function eventOf(milestone: Reported): WebhookEvent {
  if (milestone.type !== "ended") return milestone.type === "asked" ? "approval.requested" : "approval.resolved";
  const { status } = milestone.outcome;
  return status === "failed" || status === "cancelled" ? `run.${status}` : "run.completed";
}

/** The body of a webhook. `run` is folded up to the milestone's entry and no further, so it is the same every time. */
export function viewAnnounced(run: Run, { event, milestone }: Announced): string {
  const data = milestone.type === "ended" ? viewEnd(run) : viewApproval(run, milestone.approval);
  return toJson({ type: event, timestamp: isoTime(milestone.at), data });
}

function viewEnd(run: Run): object {
  const final_answer = run.outcome?.status === "completed" ? finalAnswerOf(run) : null;
  return { ...viewSummary(run, progressOf(run)), final_answer, context: run.root.outputs };
}
