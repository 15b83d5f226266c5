// The changes of state that several kinds of entry lead to.
import type { Recipient } from "../workflow/recipients.ts";
import type { Observation } from "./entries.ts";
import { messagesOf } from "./history.ts";
import {
  type Agent,
  type Approval,
  type Call,
  type Notice,
  type Outcome,
  openCalls,
  type Run,
  type Settlement,
} from "./state.ts";

/** The first outcome stands. */
export function end(run: Run, outcome: Outcome): void {
  withdraw(run, run.pending);
  if (run.outcome) return;
  run.outcome = outcome;
  run.milestones.push({ type: "ended", outcome, seq: run.head, at: run.updatedAt });
}

export function settle(run: Run, approval: Approval, settlement: Settlement): void {
  approval.settled = settlement;
  run.milestones.push({ type: "settled", approval, seq: run.head, at: run.updatedAt });
  run.pending = run.pending.filter((other) => other !== approval);
  // A card must lose its buttons. An email cannot be changed, but the page behind its link is.
  for (const card of approval.notices.filter(({ recipient }) => recipient.type === "slack")) {
    notify(run, approval, "outcome", [card.recipient], card);
  }
}

export function notify(
  run: Run,
  approval: Approval,
  occasion: Notice["occasion"],
  recipients: Recipient[],
  rewrites?: Notice,
): void {
  for (const recipient of recipients) {
    const notice = {
      id: `${approval.id}.${approval.notices.length}`,
      seq: run.head,
      approval,
      recipient,
      occasion,
      rewrites,
    };
    approval.notices.push(notice);
    run.notices.push(notice);
  }
}

function withdraw(run: Run, approvals: Approval[]): void {
  for (const approval of approvals) {
    if (!approval.settled) settle(run, approval, { status: "withdrawn", at: run.updatedAt });
  }
}

/** A call's first result wins, and answers any open question about it. Later ones stay in the trace as notes. */
export function finishCall(run: Run, call: Call, observation: Observation): void {
  if (call.phase.is === "done") return;
  call.phase = { is: "done", observation };
  if (observation.whole) call.agent.hasLongResult = true;
  withdraw(run, call.approvals);
  closeTurnIfDone(call.agent);
}

/** A turn joins the history only when each of its calls has a result, so the history is valid at every moment. */
export function closeTurnIfDone(agent: Agent): void {
  const turn = agent.turns.at(-1);
  if (turn && openCalls(agent).length === 0) agent.history.push(...messagesOf(turn));
}

/** Gives a stuck agent a clean slate, and perhaps some advice. */
export function startAfresh(agent: Agent, advice?: string): void {
  agent.freshFrom = agent.turns.length;
  if (advice) agent.history.push({ role: "user", text: advice });
}
