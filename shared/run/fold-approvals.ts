import { toJson } from "../json.ts";
import { type ApprovalKind, type EntryOf, localId, type Observation } from "./entries.ts";
import { type Approval, agentOf, type Call, callOf, type Run } from "./state.ts";
import { end, finishCall, settle, startAfresh } from "./transitions.ts";

/** A decision, or the refusal that an expiry stands for. */
interface Verdict {
  approved: boolean;
  answer?: string;
  comment?: string;
  expired?: boolean;
}

export function applyAsked(run: Run, { step, requests, at }: EntryOf<"asked">): void {
  const agent = agentOf(run, step);
  for (const [position, request] of requests.entries()) {
    const approval = { ...request, id: localId(run.head, position), agent, iteration: agent.turns.length, askedAt: at };
    run.approvals.set(approval.id, approval);
    run.pending.push(approval);
    if (request.call) callOf(run, request.call).approvals.push(approval);
  }
}

export function applyDecided(run: Run, entry: EntryOf<"decided">): void {
  const approval = run.pending.find(({ id }) => id === entry.approval);
  if (!approval) return;
  const { approved, answer, comment, by, channel, at } = entry;
  settle(run, approval, { status: approved ? "approved" : "rejected", approved, answer, comment, by, channel, at });
  CONSEQUENCES[approval.kind](run, approval, { approved, answer, comment });
}

export function applyExpired(run: Run, entry: EntryOf<"expired">): void {
  const approval = run.pending.find(({ id }) => id === entry.approval);
  if (!approval) return;
  settle(run, approval, { status: "expired", at: entry.at });
  if (approval.onTimeout === "reject") {
    CONSEQUENCES[approval.kind](run, approval, { approved: false, expired: true });
  } else {
    const message = `Nobody decided the ${approval.kind} approval before it expired. Retry the run to ask again.`;
    end(run, { status: "failed", cause: { code: "approval_expired", message } });
  }
}

type Consequence = (run: Run, approval: Approval, verdict: Verdict) => void;

const CONSEQUENCES: Record<ApprovalKind, Consequence> = {
  question(run, approval, verdict) {
    const note = verdict.expired ? "Nobody answered before the request expired. Treat it as refused." : undefined;
    finishCall(run, subjectOf(run, approval), toObservation(verdict, note));
  },

  unknown_outcome(run, approval, verdict) {
    const call = subjectOf(run, approval);
    if (verdict.approved) {
      call.phase = { is: "ready" };
      return;
    }
    run.doubted.add(call.asked.name);
    const note =
      call.attempts > 0
        ? "The outcome of this call is unknown: it may have taken effect. A person decided that it is not repeated."
        : "A person refused this call, so it was not sent.";
    finishCall(run, call, toObservation(verdict, note));
  },

  stuck(run, approval, verdict) {
    if (verdict.approved) startAfresh(approval.agent, guidanceIn(verdict));
    else giveUp(run, approval, verdict);
  },

  budget(run, approval, verdict) {
    const { agent } = approval;
    const guidance = guidanceIn(verdict);
    if (!verdict.approved) return giveUp(run, approval, verdict);
    agent.allowance += agent.step.maxIterations;
    if (guidance) startAfresh(agent, guidance);
  },
};

const subjectOf = (run: Run, approval: Approval): Call => callOf(run, approval.call ?? "");

function toObservation({ approved, answer, comment }: Verdict, note: string | undefined): Observation {
  return { ok: approved, output: toJson({ approved, answer, comment, note }) };
}

function guidanceIn({ answer, comment }: Verdict): string | undefined {
  const words = [answer, comment].filter(Boolean).join("\n");
  return words ? `A person who reviewed your progress says: ${words}` : undefined;
}

function giveUp(run: Run, { kind }: Approval, { expired }: Verdict): void {
  const what = expired ? "expired" : "rejected";
  end(run, { status: "cancelled", cause: { code: `approval_${what}`, message: `The ${kind} approval was ${what}.` } });
}
