import type { Json, JsonObject } from "../json.ts";
import type { Message } from "../protocols/protocol.ts";
import type {
  AgentStep,
  ApprovalStep,
  BranchStep,
  Budget,
  CallStep,
  Flow,
  LoopStep,
  Plan,
  Tool,
} from "../workflow/plan.ts";
import type { Recipient } from "../workflow/recipients.ts";
import type {
  Actor,
  Cause,
  Decision,
  EntryOf,
  Evaluation,
  LocalId,
  Observation,
  RecordedCall,
  Request,
  Spend,
} from "./entries.ts";

/** What is fixed when a run is accepted. */
export interface RunStart {
  id: string;
  org: string;
  plan: Plan;
  input: JsonObject;
  createdAt: number;
  workflow?: { id: string; version: number | null };
  tags?: string[];
  /** It gives way to its organisation's other runs. */
  priority?: "low";
  /** The row of a batch that it works on, from 0. */
  batch?: { id: string; row: number };
  /** The batch from whose budget its model calls are paid. A row's children have it too. */
  payer?: { batchId: string; countsUsd: boolean };
  /** Nobody is there to be asked, so it fails where it would pause. */
  unattended?: true;
  /** It starts only once it has a place among the runs with its concurrency key. */
  line?: Line;
  /** Its entries up to `seq` are copies of that run's. `request` is a hash of what was asked for. */
  forkOf?: { runId: string; seq: number; request: string };
  /** Its share of its parent's budget. */
  allowance?: Allowance;
  /** The call of another run that this one answers. */
  parent?: { runId: string; call: LocalId };
  /** The runs whose conversation it continues, oldest first, each up to the entry that it had reached. */
  earlier?: { runId: string; seq: number }[];
}

export interface Line {
  id: string;
  limit: number;
}

/** What a run starts with that its document holds as it is. */
export type Circumstances = Omit<RunStart, "id" | "plan" | "input">;

/** The fold of a run's entries. */
export interface Run extends RunStart {
  /** The number of the last entry folded. */
  head: number;
  updatedAt: number;
  root: Frame;
  /** Every step that was begun, by its id in the run. */
  activities: Map<string, Activity>;
  /** Those that need a worker or wait for something. A loop is not among them while its items are. */
  active: Set<Activity>;
  /** Every agent's turns. An iteration's number is its place here. */
  turns: Turn[];
  calls: Map<LocalId, Call>;
  approvals: Map<LocalId, Approval>;
  /** The approvals that still wait for a decision. */
  pending: Approval[];
  /** The calls that started a child run. */
  children: Set<Call>;
  /** The approvals of runs below this one that still wait, by their ids in the API. */
  pendingBelow: Map<string, Relayed>;
  /** Actions that ask before every call, since an earlier one may have taken effect. */
  doubted: Set<string>;
  /** Every message that the run owes to a person, in order. */
  notices: Notice[];
  /** What others may want to hear of, in order. */
  milestones: Milestone[];
  /** The provider of each review and each summary. */
  consulted: string[];
  spend: Spend;
  purse?: Purse;
  isWaitingInLine: boolean;
  outcome?: Outcome;
}

/** What may be spent, and what an approval adds to it. */
export interface Allowance {
  limit: Budget;
  refill: Budget;
}

export interface Purse extends Allowance {
  spent: Required<Budget>;
}

export type Outcome = { status: "completed" | "condition_not_met" } | { status: "failed" | "cancelled"; cause: Cause };

export type News =
  | { type: "entered"; activity: Activity }
  | { type: "called" | "returned"; call: Call }
  | { type: "answered"; agent: Agent }
  | { type: "asked" | "settled"; approval: Approval }
  | { type: "relayed"; approval: Relayed }
  | { type: "ended"; outcome: Outcome };

/** `seq` and `at` are those of the entry that brought it about. */
export type Milestone = News & { seq: number; at: number };

export const STATUSES = ["running", "paused", "completed", "failed", "cancelled", "condition_not_met"] as const;
export type Status = (typeof STATUSES)[number];

/** One passage through a flow: the run's own, or a loop's for one item. It is at one step at a time. */
export interface Frame {
  flow: Flow;
  /** What references can see, apart from this frame's own outputs. */
  inherited: JsonObject;
  outputs: JsonObject;
  /** The output of the step that ended last. */
  last: Json;
  activity?: Activity;
  item?: { loop: Loop; index: number };
}

/** A step, begun in a frame. */
export type Activity = Agent | Task | Review | Loop | Branch;

export interface Begun<Of extends { type: string }> {
  type: Of["type"];
  /** The step's id, after those of the loops and items that it is in: `step-2/17/step-2-1`. */
  id: string;
  step: Of;
  frame: Frame;
  scope: JsonObject;
  startedAt: number;
  approvals: Approval[];
  backoff?: Backoff;
  /** It is over: with an output, or given up along with its item. */
  ending?: { output: Json } | { cause: Cause };
}

export interface Agent extends Begun<AgentStep> {
  turns: Turn[];
  /** The conversation of earlier runs, once it has been read. */
  earlier?: Message[];
  /** What comes before the history, written out when it is first needed. */
  opening?: Message[];
  /** What the model is sent after the opening. It only ever grows, by whole turns. */
  history: Message[];
  compaction?: Compaction;
  /** How many turns it may take before it must ask for more. */
  allowance: number;
  /** How often it has granted itself more. */
  renewals: number;
  purse?: Purse;
  /** Turns before this one no longer count towards being stuck. */
  freshFrom: number;
  hintedAt?: number;
  /** The ids that its calls have on the wire. */
  wireIds: Set<string>;
  /** How many calls of each tool were let through. */
  callCounts: Map<string, number>;
  /** Gated calls that a person refused or changed. The same call is not put to them again. */
  overruled: Call[];
  hasLongResult: boolean;
  /** An answer that waits for its review, and how many have had one. */
  proposal?: Answer;
  evaluations: number;
  answer?: Answer;
}

/** The summary that stands for the earlier conversation, and for the history before `upTo`. */
export interface Compaction {
  upTo: number;
  summary: string;
  /** The agent's opening with the summary in it. */
  opening?: Message[];
}

export interface Task extends Begun<CallStep> {
  /** Missing until it is made, and again once a retry has set a failed one aside. */
  call?: Call;
}

export type Review = Begun<ApprovalStep>;
export type Branch = Begun<BranchStep>;

export interface Loop extends Begun<LoopStep> {
  items: Json[];
  /** By item, for as many as have been begun. */
  results: Json[];
  failures: number;
  frames: Set<Frame>;
}

export interface Backoff {
  /** The code of each setback in a row. */
  codes: string[];
  until: number;
  cause: Cause;
  /** The characters that the next request has to make do with, after one that was too long. */
  room?: number;
}

export type Answer = { answer: Json; confidence: Json; summary: Json };

export interface Turn {
  agent: Agent;
  iteration: number;
  /** What of the agent's state the request was made from. */
  asked: Pick<Agent, "compaction" | "hasLongResult"> & { messages: number };
  reply: EntryOf<"reply">;
  calls: Call[];
  evaluation?: Evaluation;
}

export interface Call {
  id: LocalId;
  owner: Agent | Task;
  /** Missing for a built-in tool, and for one that does not exist. */
  tool: Tool | undefined;
  asked: RecordedCall;
  /** A reviewer's arguments, which replace the model's. */
  edited?: string;
  phase: Phase;
  attempts: number;
  /** An attempt may have taken effect. From then on only a success tells what became of the call. */
  isInDoubt?: boolean;
  backoff?: Backoff;
  approvals: Approval[];
  /** What its child run may spend. */
  share?: Allowance;
  /** What its child run has reported, as of that run's entry `seq`. */
  child?: { seq: number; spend: Spend; approvals: Map<string, Relayed> };
}

export type Phase =
  | { is: "held" }
  | { is: "ready" }
  | { is: "running"; deadline: number }
  | { is: "delegated" }
  | { is: "lost"; reason: string; at: number }
  | { is: "done"; observation: Observation };

/** Its reminder and its escalation are taken off it once they have happened. */
export interface Approval extends Request {
  id: LocalId;
  activity: Activity;
  /** The agent's turn that led to it. */
  turn?: Turn;
  askedAt: number;
  notices: Notice[];
  settled?: Settlement;
}

/** An approval of a run below, as the API shows it. It is decided there. */
export type Relayed = JsonObject & { id: string; status: string };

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

export function statusOf(run: Run): Status {
  return run.outcome?.status ?? (run.pending.length > 0 || run.pendingBelow.size > 0 ? "paused" : "running");
}

export function activityOf(run: Run, id: string): Activity {
  const activity = run.activities.get(id);
  if (!activity) throw new Error(`The trace of ${run.id} names a step "${id}" that was never begun`);
  return activity;
}

export function callOf(run: Run, id: LocalId): Call {
  const call = run.calls.get(id);
  if (!call) throw new Error(`The trace of ${run.id} names a call ${id} that was never asked for`);
  return call;
}

/** How a link or a card names a notice. With its time in it, it fits no later run that has a deleted one's id. */
export const referenceTo = (
  runId: string,
  { id, approval }: { id: string; approval: Pick<Approval, "askedAt"> },
): string => `${runId}.${id}.${approval.askedAt.toString(36)}`;

export function noticeOf(run: Run, id: string): Notice | undefined {
  return run.notices.find((notice) => notice.id === id);
}

/** The calls that have no result yet. Of an agent's turns, only the last can have any. */
export function openCalls(activity: Activity): Call[] {
  const calls =
    activity.type === "agent"
      ? activity.turns.at(-1)?.calls
      : activity.type === "call" && activity.call && [activity.call];
  return calls ? calls.filter((call) => call.phase.is !== "done") : [];
}

export function observationOf(call: Call): Observation | undefined {
  return call.phase.is === "done" ? call.phase.observation : undefined;
}

/** The agents outside any loop. */
export function mainAgents(run: Run): Agent[] {
  return [...run.activities.values()].filter(
    (activity): activity is Agent => activity.type === "agent" && !activity.frame.item,
  );
}

/** What a completed run comes to: its last agent's answer, or else its last step's output. */
export function finalAnswerOf(run: Run): Json {
  return mainAgents(run).at(-1)?.answer?.answer ?? run.root.last;
}

/** The milestones of the entries after `seq`. */
export function milestonesAfter(run: Run, seq: number): Milestone[] {
  return run.milestones.slice(run.milestones.findLastIndex((milestone) => milestone.seq <= seq) + 1);
}
