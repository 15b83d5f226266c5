import type { Json, JsonObject } from "../json.ts";
import type { Message } from "../protocols/protocol.ts";
import type { AgentStep, Plan } from "../workflow/plan.ts";
import type { Recipient } from "../workflow/recipients.ts";
import { scopeOf } from "../workflow/references.ts";
import type { Actor, Cause, Decision, EntryOf, LocalId, Observation, RecordedCall, Request, Spend } from "./entries.ts";

/** What is fixed when a run is accepted. */
export interface RunStart {
  id: string;
  org: string;
  plan: Plan;
  input: JsonObject;
  createdAt: number;
  workflow?: { id: string; version: number | null };
  tags?: string[];
}

/** The fold of a run's entries. */
export interface Run extends RunStart {
  /** The number of the last entry folded. */
  head: number;
  updatedAt: number;
  scope: JsonObject;
  agents: Agent[];
  calls: Map<LocalId, Call>;
  approvals: Map<LocalId, Approval>;
  /** The approvals that still wait for a decision. */
  pending: Approval[];
  /** Actions that ask before every call, since a person declined to repeat one whose outcome is unknown. */
  doubted: Set<string>;
  /** Gated calls that a person refused or changed. The same call is not put to them again. */
  overruled: Call[];
  /** Every message that the run owes to a person, in order. */
  notices: Notice[];
  /** What other systems may want to hear of, in order. */
  milestones: Milestone[];
  spend: Spend;
  outcome?: Outcome;
}

export type Outcome = { status: "completed" } | { status: "failed" | "cancelled"; cause: Cause };

/** `seq` and `at` are those of the entry that brought it about. */
export type Milestone = { seq: number; at: number } & (
  | { type: "ended"; outcome: Outcome }
  | { type: "asked" | "settled"; approval: Approval }
);

export const STATUSES = ["running", "paused", "completed", "failed", "cancelled", "condition_not_met"] as const;
export type Status = (typeof STATUSES)[number];

export interface Agent {
  step: AgentStep;
  turns: Turn[];
  /** The system prompt and the objective, written out when they are first needed. */
  opening?: Message[];
  /** What the model is sent after the opening. It only ever grows, by whole turns. */
  history: Message[];
  /** How many turns it may take before it must ask for more. */
  allowance: number;
  /** Turns before this one no longer count towards being stuck. */
  freshFrom: number;
  hintedAt?: number;
  /** The ids that its calls have on the wire. */
  wireIds: Set<string>;
  /** How many calls of each tool were let through. */
  callCounts: Map<string, number>;
  hasLongResult: boolean;
  backoff?: Backoff;
  answer?: Answer;
}

export interface Backoff {
  /** The code of each setback in a row. */
  codes: string[];
  until: number;
  cause: Cause;
}

export type Answer = { answer: Json; confidence: Json; summary: Json };

export interface Turn {
  reply: EntryOf<"reply">;
  calls: Call[];
}

export interface Call {
  id: LocalId;
  agent: Agent;
  asked: RecordedCall;
  /** A reviewer's arguments, which replace the model's. */
  edited?: string;
  phase: Phase;
  attempts: number;
  backoff?: Backoff;
  approvals: Approval[];
}

export type Phase =
  | { is: "held" }
  | { is: "ready" }
  | { is: "running"; deadline: number }
  | { is: "lost"; reason: string; at: number }
  | { is: "done"; observation: Observation };

/** Its reminder and its escalation are taken off it once they have happened. */
export interface Approval extends Request {
  id: LocalId;
  agent: Agent;
  /** The iteration that led to it. */
  iteration: number;
  askedAt: number;
  notices: Notice[];
  settled?: Settlement;
}

/** One message about an approval to one recipient. The fold numbers them, so everyone derives the same ones. */
export interface Notice {
  /** The approval's id and the notice's position in it: `3.0.1`. */
  id: string;
  /** The entry that made it due. */
  seq: number;
  approval: Approval;
  recipient: Recipient;
  occasion: "request" | "reminder" | "escalation" | "outcome";
  /** For an outcome, the earlier message that it rewrites. */
  rewrites?: Notice;
}

/** `withdrawn`: it needs no answer any more, because the run ended or the call's result came in. */
export type Settlement = { at: number } & (
  | ({ status: "approved" | "rejected" } & Decision)
  | ({ status: "expired" | "withdrawn" } & Partial<Actor>)
);

export function startRun(start: RunStart): Run {
  return {
    ...start,
    head: 0,
    updatedAt: start.createdAt,
    scope: scopeOf(start),
    agents: start.plan.steps.map((step) => ({
      step,
      turns: [],
      history: [],
      allowance: step.maxIterations,
      freshFrom: 0,
      wireIds: new Set(),
      callCounts: new Map(),
      hasLongResult: false,
    })),
    calls: new Map(),
    approvals: new Map(),
    pending: [],
    doubted: new Set(),
    overruled: [],
    notices: [],
    milestones: [],
    spend: { input: 0, output: 0, usd: 0 },
  };
}

export function statusOf(run: Run): Status {
  return run.outcome?.status ?? (run.pending.length > 0 ? "paused" : "running");
}

export function agentOf(run: Run, step: string): Agent {
  const agent = run.agents.find((candidate) => candidate.step.id === step);
  if (!agent) throw new Error(`The trace of ${run.id} names a step "${step}" that its plan lacks`);
  return agent;
}

export function callOf(run: Run, id: LocalId): Call {
  const call = run.calls.get(id);
  if (!call) throw new Error(`The trace of ${run.id} names a call ${id} that was never asked for`);
  return call;
}

export function noticeOf(run: Run, id: string): Notice | undefined {
  return run.notices.find((notice) => notice.id === id);
}

/** The first agent that has not answered. */
export function currentAgent(run: Run): Agent | undefined {
  return run.agents.find((agent) => !agent.answer);
}

/** The calls of the agent's last turn that have no result yet. Earlier turns never have any. */
export function openCalls(agent: Agent | undefined): Call[] {
  return agent?.turns.at(-1)?.calls.filter((call) => call.phase.is !== "done") ?? [];
}

export function observationOf(call: Call): Observation | undefined {
  return call.phase.is === "done" ? call.phase.observation : undefined;
}

export function iterationsOf(run: Run): number {
  return run.agents.reduce((sum, agent) => sum + agent.turns.length, 0);
}
