import { isObject, type Json, toJson, toText } from "../json.ts";
import { asOf } from "../run/commands.ts";
import type { ApprovalKind } from "../run/entries.ts";
import { type Approval, callOf, type Notice, type Run } from "../run/state.ts";
import { viewApproval } from "../run/views/approval.ts";
import type { ApprovalView } from "../run/views/schemas.ts";
import { reasoningOf } from "../run/views/trace.ts";
import { visible } from "../text.ts";

/** What a reviewer is told, in every channel alike. All of it is plain text, and most came from a model. */
export interface Briefing {
  kind: ApprovalKind;
  title: string;
  question: string;
  /** The agent's own words that led here. */
  reasoning: string;
  options: string[];
  arguments: { name: string; text: string; isBound: boolean }[];
  request?: string;
  /** What the two buttons say. */
  approve: string;
  reject: string;
  expires: string;
  /** Once it is settled: how, and the details. */
  outcome?: { status: ApprovalView["status"]; headline: string; details: string[] };
}

type Wording = Pick<Briefing, "title" | "approve" | "reject">;

const WORDING: Record<ApprovalKind, Wording> = {
  question: { title: "An agent has a question", approve: "Approve", reject: "Reject" },
  tool: { title: "Approval needed", approve: "Approve", reject: "Reject" },
  step: { title: "Approval needed", approve: "Approve", reject: "Reject" },
  stuck: { title: "An agent is stuck", approve: "Let it go on", reject: "Stop the run" },
  budget: { title: "A budget is spent", approve: "Grant more", reject: "Stop the run" },
  unknown_outcome: { title: "A call may have gone through", approve: "Send it", reject: "Do not send it" },
};

/** A `budget` approval can be about money, and refusing one can stop a whole batch. */
function wordingOf({ kind, grants }: Approval): Wording {
  if (grants === "iterations") return { ...WORDING.stuck, title: "An agent needs more iterations" };
  if (grants === "batch") return { ...WORDING.budget, title: "A batch's budget is spent", reject: "Stop the batch" };
  return WORDING[kind];
}

const PREFIX: Partial<Record<Notice["occasion"], string>> = { reminder: "Reminder: ", escalation: "Escalated: " };

const SETTLED = { approved: "Approved", rejected: "Rejected", expired: "Expired", withdrawn: "Withdrawn" };

/** Nobody is asked about an approval that is settled. Only a card that is already out is still told how. */
export function isMoot({ approval, rewrites }: Notice, now: number): boolean {
  return !rewrites && asOf(approval, now).settled !== undefined;
}

export function brief(run: Run, approval: Approval, occasion?: Notice["occasion"]): Briefing {
  const view = viewApproval(run, approval);
  const reply = approval.turn?.reply;
  const bound = (approval.call && callOf(run, approval.call).tool?.bind) || {};
  const { title, approve, reject } = wordingOf(approval);
  const shown = view.action_input;
  const heading = approval.settled
    ? SETTLED[approval.settled.status]
    : `${(occasion && PREFIX[occasion]) ?? ""}${title}`;
  return {
    kind: approval.kind,
    title: `${heading}${view.action ? `: ${view.action}` : ""}`,
    question: visible(view.question),
    reasoning: visible(
      [reply && (reply.text || reasoningOf(reply)), view.context_summary].filter(Boolean).join("\n\n").trim(),
    ),
    options: (view.options ?? []).map(visible),
    arguments: Object.entries(isObject(shown) ? shown : shown === undefined ? {} : { details: shown }).map(
      ([name, value]) => ({
        name: visible(name),
        text: visible(toText(value)),
        isBound: Object.hasOwn(bound, name),
      }),
    ),
    request: view.request && visible(view.request),
    approve,
    reject,
    expires: forPeople(approval.expiresAt),
    outcome: approval.settled && outcomeOf(view, approval.settled.at),
  };
}

const CHANNEL_NAMES: Record<string, string> = { api: "through the API", email: "by email", slack: "in Slack" };

function outcomeOf(
  { status, decided_by, channel = "", answer, comment, changes }: ApprovalView,
  at: number,
): Briefing["outcome"] {
  const when = forPeople(at);
  if (status === "expired") return { status, headline: `Expired on ${when}, with no decision.`, details: [] };
  if (status === "withdrawn")
    return { status, headline: `Withdrawn on ${when}: it no longer needs a decision.`, details: [] };

  const shown = (value: Json | undefined): string => (value === undefined ? "nothing" : toJson(value));
  const details = [
    answer && `Answer: ${answer}`,
    comment && `Comment: ${comment}`,
    ...Object.entries(changes ?? {}).map(
      ([name, { from, to }]) => `Changed ${name} from ${shown(from)} to ${shown(to)}`,
    ),
  ];
  const headline = `${status === "approved" ? "Approved" : "Rejected"} by ${decided_by} ${CHANNEL_NAMES[channel]} on ${when}.`;
  return { status, headline, details: details.flatMap((line) => (line ? visible(line) : [])) };
}

const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
const forPeople = (time: number): string => `${DATE.format(time)} UTC`;

export const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/g;

/** For a list in plain text, where no line of an item may pass for a further item. */
export const asOneItem = (text: string): string => text.replace(LINE_BREAK, "\n    ");
