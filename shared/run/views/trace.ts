import { type Json, RawJson, tryParse } from "../../json.ts";
import { PROTOCOLS } from "../../protocols/protocols.ts";
import { isoTime } from "../../text.ts";
import { COMPLETE } from "../../workflow/built-in-tools.ts";
import { answerIn } from "../answers.ts";
import { argumentsOf } from "../arguments.ts";
import type { Cause, Observation } from "../entries.ts";
import { childId } from "../family.ts";
import { describeObservation } from "../history.ts";
import {
  type Activity,
  type Approval,
  type Call,
  type Compaction,
  observationOf,
  type Relayed,
  type Run,
  type Turn,
} from "../state.ts";
import { viewApproval } from "./approval.ts";
import type { ApprovalView, StepRow, TraceRow } from "./schemas.ts";

/** One row per call that a model made, and one for each reply that made none. */
export function viewTrace(run: Run): TraceRow[] {
  const byTurn = run.turns.map((turn) => rowsOf(run, turn));
  // A summary stands on the first row that was asked with it.
  const shown = new Set<Compaction>();
  for (const { iteration, asked } of run.turns) {
    const { compaction } = asked;
    const row = compaction && !shown.has(compaction) && byTurn[iteration - 1]?.[0];
    if (!row) continue;
    shown.add(compaction);
    row.compaction = { summary: compaction.summary };
  }
  // A decision about an agent as a whole stands on the last row before it.
  for (const approval of run.approvals.values()) {
    const row = !approval.call && approval.settled && approval.turn && byTurn[approval.turn.iteration - 1]?.at(-1);
    if (row) row.decisions = [...(row.decisions ?? []), viewApproval(run, approval)];
  }
  return byTurn.flat();
}

export function rowsOf(run: Run, { agent, iteration, reply, calls, evaluation }: Turn): TraceRow[] {
  const reasoning = reasoningOf(reply);
  const row = (thought: string, what: Omit<TraceRow, "iteration" | "step" | "thought" | "timestamp">): TraceRow => ({
    iteration,
    step: agent.id,
    thought: thought || reasoning,
    ...what,
    evaluation,
    timestamp: isoTime(reply.at),
  });

  if (calls.length > 0) return calls.map((call) => row(reply.text, viewCallInFull(run, call)));
  if (reply.answers)
    return [row("", { action: COMPLETE, action_input: { answer: answerIn(reply).answer }, success: true })];
  return [row(reply.text, { action: null, action_input: null, observation: reply.complaint, success: false })];
}

/** One row per step that was begun. An agent's turns are in the reasoning trace. */
export function viewSteps(run: Run): StepRow[] {
  return [...run.activities.values()].map((activity) => viewStep(run, activity));
}

export function viewStep(run: Run, activity: Activity): StepRow {
  const { id, type, ending, startedAt } = activity;
  const error = ending && "cause" in ending ? ending.cause : causeIn(run, activity);
  const status = error ? "failed" : ending ? "completed" : run.outcome ? "interrupted" : "running";
  return { step: id, type, status, ...detailsOf(run, activity), error, timestamp: isoTime(startedAt) };
}

/** Why the run failed, if it did so in this step. */
const causeIn = ({ outcome }: Run, { id }: Activity): Cause | undefined =>
  outcome?.status === "failed" && outcome.cause.step === id ? outcome.cause : undefined;

function detailsOf(run: Run, activity: Activity): Partial<StepRow> {
  // A retry makes the call anew, and what was decided about the one before stays on the row.
  if (activity.type === "call") return activity.call ? viewCallInFull(run, activity.call, activity.approvals) : {};
  if (activity.type === "approval") return { decisions: decisionsAmong(run, activity.approvals, []) };
  if (activity.type === "branch")
    return { observation: activity.ending && "output" in activity.ending ? activity.ending.output : undefined };
  if (activity.type === "agent") return {};
  const { items, results, frames, failures } = activity;
  return { items: { total: items.length, finished: results.length - frames.size, failed: failures } };
}

function viewCallInFull(
  run: Run,
  call: Call,
  approvals: Approval[] = call.approvals,
): Omit<TraceRow, "iteration" | "step" | "thought" | "timestamp"> {
  const observation = observationOf(call);
  return {
    ...viewCall(call),
    observation: observation && viewObservation(observation),
    success: observation?.ok,
    attempts: call.attempts > 1 ? call.attempts : undefined,
    child_run_id: run.children.has(call) && !isInherited(run, call) ? childId(run, call) : undefined,
    decisions: decisionsAmong(run, approvals, [...(call.child?.approvals.values() ?? [])]),
  };
}

/** A fork's source made the call, and any child is the source's. */
const isInherited = ({ forkOf }: Run, { id }: Call): boolean => Number.parseInt(id, 10) <= (forkOf?.seq ?? 0);

function decisionsAmong(run: Run, own: Approval[], below: Relayed[]): ApprovalView[] | undefined {
  const views = [...own.map((approval) => viewApproval(run, approval)), ...(below as ApprovalView[])];
  const settled = views.filter(({ status }) => status !== "pending");
  return settled.length > 0 ? settled : undefined;
}

/** What the provider disclosed of its model's thinking, beside the message. */
export function reasoningOf({ api, native }: Turn["reply"]): string {
  return native ? PROTOCOLS[api].reasoning(native) : "";
}

export function viewCall(call: Call): { action: string; action_input: Json } {
  return { action: call.asked.name, action_input: argumentsOf(call) ?? call.asked.arguments };
}

/** A result that is JSON appears as JSON, in the tool's own spelling, so that no key or digit is lost on the way. */
export function viewObservation(observation: Observation): Json {
  const { output, prose, whole, incomplete } = observation;
  if (whole || incomplete) return describeObservation(observation);
  if (prose || tryParse(output, JSON.parse) === undefined) return output;
  // In valid JSON a line break can only be spacing, and an event's data must stay on one line.
  return new RawJson(output.replace(/[\r\n]/g, " "));
}
