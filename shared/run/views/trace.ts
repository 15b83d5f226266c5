import { type Json, RawJson, tryParse } from "../../json.ts";
import { PROTOCOLS } from "../../protocols/protocols.ts";
import { isoTime } from "../../text.ts";
import { COMPLETE } from "../../workflow/built-in-tools.ts";
import { answerIn, argumentsOf } from "../arguments.ts";
import type { Observation } from "../entries.ts";
import { describeObservation } from "../history.ts";
import { type Agent, type Call, observationOf, type Run, type Turn } from "../state.ts";
import { viewApproval } from "./approval.ts";
import type { TraceRow } from "./schemas.ts";

/** One row per call, and one for each reply that made none. */
export function viewTrace(run: Run): TraceRow[] {
  return run.agents.flatMap((agent) => rowsOf(run, agent));
}

function rowsOf(run: Run, agent: Agent): TraceRow[] {
  const byTurn = agent.turns.map((turn, index) => rowsOfTurn(run, turn, index + 1));
  for (const approval of run.approvals.values()) {
    if (approval.agent !== agent || !approval.settled) continue;
    // A decision about the agent as a whole stands on the last row before it.
    const position = agent.turns[approval.iteration - 1]?.calls.findIndex(({ id }) => id === approval.call) ?? -1;
    const row = byTurn[approval.iteration - 1]?.at(position);
    if (row) row.decisions = [...(row.decisions ?? []), viewApproval(run, approval)];
  }
  return byTurn.flat();
}

function rowsOfTurn(run: Run, { reply, calls }: Turn, iteration: number): TraceRow[] {
  const reasoning = reasoningOf(reply);
  const row = (thought: string, what: Omit<TraceRow, "iteration" | "thought" | "timestamp">): TraceRow => ({
    iteration,
    thought: thought || reasoning,
    ...what,
    timestamp: isoTime(reply.at),
  });

  if (calls.length > 0) {
    return calls.map((call) => {
      const observation = observationOf(call);
      return row(reply.text, {
        ...viewCall(run, call),
        observation: observation && viewObservation(observation),
        success: observation?.ok,
        attempts: call.attempts > 1 ? call.attempts : undefined,
      });
    });
  }
  if (reply.answers)
    return [row("", { action: COMPLETE, action_input: { answer: answerIn(reply).answer }, success: true })];
  return [row(reply.text, { action: null, action_input: null, observation: reply.complaint, success: false })];
}

/** What the provider disclosed of its model's thinking, beside the message. */
export function reasoningOf({ api, native }: Turn["reply"]): string {
  return native ? PROTOCOLS[api].reasoning(native) : "";
}

export function viewCall(run: Run, call: Call): { action: string; action_input: Json } {
  return { action: call.asked.name, action_input: argumentsOf(run, call) ?? call.asked.arguments };
}

/** A result that is JSON appears as JSON, in the tool's own spelling, so that no key or digit is lost on the way. */
export function viewObservation(observation: Observation): Json {
  const { output, prose, whole, incomplete } = observation;
  if (whole || incomplete) return describeObservation(observation);
  if (prose || tryParse(output, JSON.parse) === undefined) return output;
  // In valid JSON a line break can only be spacing, and an event's data must stay on one line.
  return new RawJson(output.replace(/[\r\n]/g, " "));
}
