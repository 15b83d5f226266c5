import { COMPLETE, PAUSE } from "../../workflow/built-in-tools.ts";
import type { Entry } from "../entries.ts";
import { apply } from "../fold.ts";
import { type Call, currentAgent, iterationsOf, observationOf, openCalls, type Run } from "../state.ts";
import { viewApproval } from "./approval.ts";
import { progressOf } from "./status.ts";
import { viewCall, viewObservation } from "./trace.ts";

export interface RunEvent {
  event:
    | "workflow_node_start"
    | "tool_use"
    | "tool_result"
    | "agent_message"
    | "approval_requested"
    | "approval_resolved"
    | "done";
  data: object;
}

/** What a run has to say before its first entry. */
export function openingEvents({ plan }: Run): RunEvent[] {
  return plan.steps.slice(0, 1).map((step) => ({ event: "workflow_node_start", data: { node_id: step.id } }));
}

/** Folds an entry and tells what changed. Comparing states keeps the events true to the fold, whatever the entry. */
export function applyAndTell(run: Run, entry: Entry): RunEvent[] {
  const agent = currentAgent(run);
  const before = { pending: [...run.pending], open: openCalls(agent), outcome: run.outcome };
  apply(run, entry);

  const events: RunEvent[] = [];
  const tell = (event: RunEvent["event"], data: object): number => events.push({ event, data });
  const where = (call: Call): object => ({ call_id: call.id, iteration: iterationsOf(run) });
  const asked = entry.type === "reply" ? (agent?.turns.at(-1)?.calls ?? []) : [];

  for (const call of asked.filter(isTool)) tell("tool_use", { ...viewCall(run, call), ...where(call) });
  for (const approval of before.pending) if (approval.settled) tell("approval_resolved", viewApproval(run, approval));
  for (const call of [...before.open, ...asked].filter(isTool)) {
    const result = observationOf(call);
    if (!result) continue;
    tell("tool_result", {
      action: call.asked.name,
      observation: viewObservation(result),
      success: result.ok,
      ...where(call),
    });
  }
  for (const approval of run.pending) {
    if (!before.pending.includes(approval)) tell("approval_requested", viewApproval(run, approval));
  }
  if (agent?.answer) tell("agent_message", { content: agent.answer.answer });
  if (run.outcome && !before.outcome) tell("done", { status: run.outcome.status, error: progressOf(run).error });
  return events;
}

/** Finishing and pausing have events of their own. */
const isTool = ({ asked }: Call): boolean => asked.name !== COMPLETE && asked.name !== PAUSE;
