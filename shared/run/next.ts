import { resolveText } from "../workflow/references.ts";
import { fateOf, timeoutOf, toolOf } from "./calls.ts";
import type { ApprovalKind, Happening, LocalId, Request } from "./entries.ts";
import { type Agent, type Call, currentAgent, openCalls, type Run } from "./state.ts";
import { howStuck } from "./stuck.ts";

export type Move =
  | { kind: "think"; agent: Agent }
  /** Append this. If it starts calls, whoever appended it runs them. */
  | { kind: "record"; happening: Happening }
  | { kind: "park"; until: number }
  | { kind: "finish" };

const DEFAULT_HINT =
  "You are repeating yourself without getting further. Try another approach, or finish with what you have.";

/** What the run needs now, from a worker that has none of its calls in flight. */
export function next(run: Run, now: number): Move {
  const agent = currentAgent(run);
  if (run.outcome || !agent) return { kind: "finish" };

  const overdue = run.pending.find((approval) => approval.expiresAt <= now);
  if (overdue) return record({ type: "expired", approval: overdue.id });

  const calls = openCalls(agent);
  if (calls.length > 0 || run.pending.length > 0) return tendCalls(run, agent, calls, now);
  if (agent.backoff && agent.backoff.until > now) return { kind: "park", until: agent.backoff.until };

  const stuck = howStuck(agent);
  if (stuck) return record(reactToStuck(run, agent, stuck, now));
  if (agent.turns.length >= agent.allowance) {
    const question = `The agent has used its ${agent.allowance} iterations. Approve to grant ${agent.step.maxIterations} more.`;
    return record(ask(agent, [request(agent, "budget", question, now)]));
  }
  return { kind: "think", agent };
}

const record = (happening: Happening): Move => ({ kind: "record", happening });
const ask = (agent: Agent, requests: Request[]): Happening => ({ type: "asked", step: agent.step.id, requests });

function request({ step }: Agent, kind: ApprovalKind, question: string, now: number, call?: LocalId): Request {
  // Silence must never tell the model that a call which may have gone through is finished with.
  const onTimeout = kind === "unknown_outcome" ? "fail" : step.pause.onTimeout;
  return { kind, question, call, expiresAt: now + step.pause.timeoutMs, onTimeout };
}

function tendCalls(run: Run, agent: Agent, calls: Call[], now: number): Move {
  const starts: { call: LocalId; deadline: number }[] = [];
  const requests: Request[] = [];
  const deadlines = run.pending.map((approval) => approval.expiresAt);

  for (const call of calls) {
    if (run.pending.some((approval) => approval.call === call.id)) continue;
    const fate = fateOf(run, call, now);
    if (fate.is === "report") return record({ type: "result", call: call.id, ok: false, output: fate.output });
    if (fate.is === "start") starts.push({ call: call.id, deadline: now + timeoutOf(toolOf(call)) });
    if (fate.is === "ask") requests.push(request(agent, fate.kind, fate.question, now, call.id));
    if (fate.is === "wait") deadlines.push(fate.until);
  }

  if (requests.length > 0) return record(ask(agent, requests));
  if (starts.length > 0) return record({ type: "started", calls: starts });
  return { kind: "park", until: Math.min(...deadlines) };
}

function reactToStuck(run: Run, agent: Agent, how: string, now: number): Happening {
  const { after, reaction, hint } = agent.step.stuck;
  const message = `The agent is stuck: ${how}.`;
  if (reaction === "escalate") {
    return ask(agent, [request(agent, "stuck", `${message} Approve to let it go on; a comment guides it.`, now)]);
  }
  const hintDidNotHelp = agent.hintedAt !== undefined && agent.turns.length - agent.hintedAt <= 2 * after;
  if (reaction === "fail" || hintDidNotHelp) return { type: "failed", cause: { code: "stuck", message } };
  return { type: "hinted", step: agent.step.id, hint: hint ? resolveText(hint, run.scope) : DEFAULT_HINT };
}

/** When the run next needs a worker: at once, at its next deadline, or never. */
export function dueAt(run: Run, now: number): number | undefined {
  const move = next(run, now);
  return move.kind === "finish" ? undefined : move.kind === "park" ? move.until : now;
}
