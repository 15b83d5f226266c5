import { resolveText } from "../workflow/references.ts";
import { alarmsOf, ask, type Question } from "./asking.ts";
import { fateOf, timeoutOf, toolOf } from "./calls.ts";
import type { Happening, LocalId } from "./entries.ts";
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

  const overdue = run.pending.flatMap(alarmsOf).find((alarm) => alarm.at <= now);
  if (overdue) return record(overdue.happening);

  const calls = openCalls(agent);
  if (calls.length > 0 || run.pending.length > 0) return tendCalls(run, agent, calls, now);
  if (agent.backoff && agent.backoff.until > now) return { kind: "park", until: agent.backoff.until };

  const stuck = howStuck(agent);
  if (stuck) return record(reactToStuck(run, agent, stuck, now));
  if (agent.turns.length >= agent.allowance) {
    const question = `The agent has used its ${agent.allowance} iterations. Approve to grant ${agent.step.maxIterations} more.`;
    return record(ask(run, agent, [{ kind: "budget", question }], now));
  }
  return { kind: "think", agent };
}

const record = (happening: Happening): Move => ({ kind: "record", happening });

function tendCalls(run: Run, agent: Agent, calls: Call[], now: number): Move {
  const starts: { call: LocalId; deadline: number }[] = [];
  const questions: Question[] = [];
  const deadlines = run.pending.flatMap(alarmsOf).map((alarm) => alarm.at);

  for (const call of calls) {
    if (run.pending.some((approval) => approval.call === call.id)) continue;
    const fate = fateOf(run, call, now);
    if (fate.is === "report") return record({ type: "result", call: call.id, ok: false, output: fate.output });
    if (fate.is === "start") starts.push({ call: call.id, deadline: now + timeoutOf(toolOf(call)) });
    if (fate.is === "ask") questions.push({ kind: fate.kind, question: fate.question, call });
    if (fate.is === "wait") deadlines.push(fate.until);
  }

  if (questions.length > 0) return record(ask(run, agent, questions, now));
  if (starts.length > 0) return record({ type: "started", calls: starts });
  return { kind: "park", until: Math.min(...deadlines) };
}

function reactToStuck(run: Run, agent: Agent, how: string, now: number): Happening {
  const { after, reaction, hint } = agent.step.stuck;
  const message = `The agent is stuck: ${how}.`;
  if (reaction === "escalate") {
    return ask(
      run,
      agent,
      [{ kind: "stuck", question: `${message} Approve to let it go on; a comment guides it.` }],
      now,
    );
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
