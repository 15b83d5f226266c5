// The life of a call, whether a model asked for it or a plain step makes it.

import { type Json, tryParse } from "../json.ts";
import { quote } from "../text.ts";
import { COMPLETE } from "../workflow/built-in-tools.ts";
import { counterOf, findTool } from "../workflow/plan.ts";
import { answerIn } from "./answers.ts";
import { addSpend, shareFor } from "./budget.ts";
import { isRepeatable } from "./calls.ts";
import { type Attempt, type EntryOf, localId, type Observation, type RecordedCall } from "./entries.ts";
import { agentAt, giveAnswer } from "./fold-agents.ts";
import { complete, fail } from "./fold-steps.ts";
import { askedNow, messagesOf } from "./history.ts";
import { carriedBy } from "./hub.ts";
import { type Agent, activityOf, type Call, callOf, openCalls, type Run, type Task } from "./state.ts";
import { announce, end, withdraw } from "./transitions.ts";

export function applyReply(run: Run, reply: EntryOf<"reply">): void {
  const agent = agentAt(run, reply.step);
  const calls = reply.calls.map((asked, position) =>
    addCall(run, agent, asked.viaHub ? carriedBy(asked) : asked, position),
  );
  const turn = { agent, iteration: run.turns.length + 1, asked: askedNow(agent), reply, calls };
  run.turns.push(turn);
  agent.turns.push(turn);
  agent.backoff = undefined;
  addSpend(run, agent, reply.spend);

  for (const call of calls) {
    const { id, name, rejection } = call.asked;
    agent.wireIds.add(id);
    if (!rejection) countCall(agent, call, 1);
    if (rejection) finishCall(run, call, { ok: false, output: rejection, prose: true });
    else if (name === COMPLETE)
      finishCall(run, call, { ok: true, output: reply.isProposal ? "Sent for review." : "Completed." });
  }
  if (calls.length === 0) closeTurnIfDone(agent);

  if (reply.failure) fail(run, agent, "failed", reply.failure);
  if (reply.isProposal) agent.proposal = answerIn(reply);
  else if (reply.answers) giveAnswer(run, agent, answerIn(reply));
}

function countCall({ callCounts }: Agent, { tool }: Call, change: number): void {
  if (tool?.maxCalls) callCounts.set(counterOf(tool), (callCounts.get(counterOf(tool)) ?? 0) + change);
}

export function applyCalled(run: Run, { step, call: asked }: EntryOf<"called">): void {
  const task = activityOf(run, step) as Task;
  task.call = addCall(run, task, asked, 0);
}

function addCall(run: Run, owner: Agent | Task, asked: RecordedCall, position: number): Call {
  const tool = findTool(owner.step, asked.name);
  const call: Call = {
    id: localId(run.head, position),
    owner,
    tool,
    asked,
    phase: { is: asked.hold ? "held" : "ready" },
    attempts: 0,
    approvals: [],
  };
  run.calls.set(call.id, call);
  announce(run, { type: "called", call });
  if (asked.deadline) start(run, call, asked.deadline);
  return call;
}

function start(run: Run, call: Call, deadline: number): void {
  // It is only started over an attempt that never ended, or ended with no word of its effect.
  const isUnanswered = call.phase.is === "running" || call.phase.is === "lost";
  if (isUnanswered && !isRepeatable(call)) call.isInDoubt = true;
  call.phase = { is: "running", deadline };
  call.attempts++;
  if (call.tool?.action.kind !== "workflow") return;
  call.share ??= shareFor(run, call);
  run.children.add(call);
}

export function applyStarted(run: Run, { calls }: EntryOf<"started">): void {
  for (const { call, deadline } of calls) start(run, callOf(run, call), deadline);
}

export function applyResult(run: Run, result: EntryOf<"result">): void {
  const call = callOf(run, result.call);
  if (result.spend) addSpend(run, call.owner, result.spend);
  if (result.isUnknown) call.isInDoubt = true;
  finishCall(run, call, result);
}

/** A call's first result wins, and answers any open question about it. Later ones stay in the trace as notes. */
export function finishCall(run: Run, call: Call, observation: Observation): void {
  const { owner } = call;
  if (call.phase.is === "done") return;
  call.phase = { is: "done", observation };
  withdraw(run, call.approvals);
  announce(run, { type: "returned", call });

  if (owner.type === "agent") {
    // A call that was held and never sent has used up nothing.
    if (call.asked.hold && call.attempts === 0) countCall(owner, call, -1);
    if (observation.whole) owner.hasLongResult = true;
    closeTurnIfDone(owner);
  } else if (observation.ok) complete(run, owner, outputOf(observation));
  else
    fail(run, owner, "failed", {
      code: "step_failed",
      message: `${call.asked.name} failed: ${quote(observation.output)}`,
    });
}

function outputOf({ output, prose }: Observation): Json {
  const parsed = prose ? undefined : tryParse(output);
  return parsed === undefined ? output : parsed;
}

/** A turn joins the history only when each of its calls has a result, so the history is valid at every moment. */
function closeTurnIfDone(agent: Agent): void {
  const turn = agent.turns.at(-1);
  if (turn && openCalls(agent).length === 0) agent.history.push(...messagesOf(turn));
}

/** The call, if this is still the attempt that it is waiting for. */
export function runningCall(run: Run, { call: id, attempt }: Attempt): Call | undefined {
  const call = callOf(run, id);
  return call.phase.is === "running" && call.attempts === attempt ? call : undefined;
}

export function applyLost(run: Run, entry: EntryOf<"lost">): void {
  const call = runningCall(run, entry);
  if (call) call.phase = { is: "lost", reason: entry.reason, at: entry.at };
}

export function applySetback(run: Run, { step, of, cause, retryAt, spend, room }: EntryOf<"setback">): void {
  const activity = activityOf(run, step);
  if (spend) addSpend(run, activity, spend);
  const call = of && runningCall(run, of);
  if (of && !call) return;
  if (call) call.phase = { is: "ready" };
  const delayed = call ?? activity;
  const { codes = [], room: earlierRoom } = delayed.backoff ?? {};
  // It fails the run even in a loop that goes on after errors: a missing key would fail every item alike.
  if (retryAt === undefined) end(run, { status: "failed", cause: { ...cause, step } });
  else delayed.backoff = { codes: [...codes, cause.code], until: retryAt, cause, room: room ?? earlierRoom };
}

export function applyHeld(run: Run, { of }: EntryOf<"held">): void {
  const call = of && runningCall(run, of);
  if (call) call.phase = { is: "ready" };
}
