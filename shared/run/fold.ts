import { COMPLETE } from "../workflow/built-in-tools.ts";
import { answerIn } from "./arguments.ts";
import { type Attempt, type Entry, type EntryOf, localId, type RecordedCall, type Spend } from "./entries.ts";
import {
  applyAsked,
  applyDecided,
  applyEscalated,
  applyExpired,
  applyReminded,
  whilePending,
} from "./fold-approvals.ts";
import {
  agentOf,
  type Call,
  callOf,
  currentAgent,
  openCalls,
  type Phase,
  type Run,
  type RunStart,
  startRun,
} from "./state.ts";
import { closeTurnIfDone, end, finishCall, startAfresh } from "./transitions.ts";

/**
 * Folds the run's next entry into it, in place, so that an iteration costs the same however long the run is.
 * Once a run has ended, a late entry can add to the record, but only a retry changes its outcome.
 */
export function apply(run: Run, entry: Entry): void {
  run.head++;
  run.updatedAt = entry.at;
  (APPLY[entry.type] as (run: Run, entry: Entry) => void)(run, entry);
}

export function fold(start: RunStart, entries: Iterable<Entry>): Run {
  const run = startRun(start);
  for (const entry of entries) apply(run, entry);
  return run;
}

const APPLY: { [Type in Entry["type"]]: (run: Run, entry: EntryOf<Type>) => void } = {
  reply: applyReply,
  started: applyStarted,
  result: applyResult,
  lost: applyLost,
  setback: applySetback,
  hinted: applyHinted,
  asked: applyAsked,
  reminded: whilePending(applyReminded),
  escalated: whilePending(applyEscalated),
  decided: whilePending(applyDecided),
  expired: whilePending(applyExpired),
  failed: (run, { cause }) => end(run, { status: "failed", cause }),
  cancelled: (run, { by }) =>
    end(run, { status: "cancelled", cause: { code: "cancelled", message: `Cancelled by ${by}.` } }),
  retried: applyRetried,
};

function applyReply(run: Run, reply: EntryOf<"reply">): void {
  const agent = agentOf(run, reply.step);
  const calls = reply.calls.map((asked, position): Call => {
    const id = localId(run.head, position);
    return { id, agent, asked, phase: firstPhase(asked), attempts: asked.deadline ? 1 : 0, approvals: [] };
  });
  for (const call of calls) {
    const { id, name, rejection } = call.asked;
    run.calls.set(call.id, call);
    agent.wireIds.add(id);
    if (!rejection) agent.callCounts.set(name, (agent.callCounts.get(name) ?? 0) + 1);
  }
  agent.turns.push({ reply, calls });
  agent.backoff = undefined;
  addSpend(run, reply.spend);
  closeTurnIfDone(agent);

  if (reply.failure) end(run, { status: "failed", cause: reply.failure });
  if (reply.answers) agent.answer = answerIn(reply);
  if (!currentAgent(run)) end(run, { status: "completed" });
}

function firstPhase({ name, deadline, rejection }: RecordedCall): Phase {
  if (deadline) return { is: "running", deadline };
  if (rejection) return { is: "done", observation: { ok: false, output: rejection, prose: true } };
  return name === COMPLETE ? { is: "done", observation: { ok: true, output: "Completed." } } : { is: "held" };
}

function applyStarted(run: Run, { calls }: EntryOf<"started">): void {
  for (const { call: id, deadline } of calls) {
    const call = callOf(run, id);
    call.phase = { is: "running", deadline };
    call.attempts++;
  }
}

function applyResult(run: Run, result: EntryOf<"result">): void {
  if (result.spend) addSpend(run, result.spend);
  finishCall(run, callOf(run, result.call), result);
}

/** The call, if this is still the attempt that it is waiting for. */
function runningCall(run: Run, { call: id, attempt }: Attempt): Call | undefined {
  const call = callOf(run, id);
  return call.phase.is === "running" && call.attempts === attempt ? call : undefined;
}

function applyLost(run: Run, entry: EntryOf<"lost">): void {
  const call = runningCall(run, entry);
  if (call) call.phase = { is: "lost", reason: entry.reason, at: entry.at };
}

function applySetback(run: Run, { step, of, cause, retryAt }: EntryOf<"setback">): void {
  const call = of && runningCall(run, of);
  if (of && !call) return;
  if (call) call.phase = { is: "ready" };
  const delayed = call ?? agentOf(run, step);
  if (retryAt === undefined) end(run, { status: "failed", cause });
  else delayed.backoff = { codes: [...(delayed.backoff?.codes ?? []), cause.code], until: retryAt, cause };
}

function applyHinted(run: Run, { step, hint }: EntryOf<"hinted">): void {
  const agent = agentOf(run, step);
  agent.hintedAt = agent.turns.length;
  startAfresh(agent, hint);
}

function applyRetried(run: Run): void {
  const agent = currentAgent(run);
  if (run.outcome?.status !== "failed" || !agent) return;
  if (run.outcome.cause.code === "stuck") startAfresh(agent);
  run.outcome = undefined;
  for (const delayed of [agent, ...openCalls(agent)]) delayed.backoff = undefined;
}

function addSpend({ spend: total }: Run, { input, output, usd }: Spend): void {
  total.input += input;
  total.output += output;
  total.usd = total.usd === null || usd === null ? null : total.usd + usd;
}
