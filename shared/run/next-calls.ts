// What becomes of the calls that have no result yet.
import { ask, type Question } from "./asking.ts";
import { spendsOnModels } from "./budget.ts";
import { fateOf, timeoutOf } from "./calls.ts";
import type { LocalId } from "./entries.ts";
import { isAsking, type Move, record } from "./moves.ts";
import { budgetMove } from "./next-agents.ts";
import type { Activity, Call, Run } from "./state.ts";

export function tendCalls(run: Run, activity: Activity, calls: Call[], now: number): Move {
  const starts: { call: LocalId; deadline: number }[] = [];
  const questions: Question[] = [];
  let until = Number.POSITIVE_INFINITY;

  for (const call of calls) {
    if (isAsking(call)) continue;
    const fate = fateOf(run, call, now);
    if (fate.is === "report")
      return record({ type: "result", call: call.id, ok: false, output: fate.output, isUnknown: true });
    // A child that has reported is only being revisited, which costs nothing that its own share does not cover.
    const brake = fate.is === "start" && spendsOnModels(call) && !call.child && budgetMove(run, activity, now);
    if (brake && brake.kind === "record") return brake;
    if (fate.is === "start" && !brake) starts.push({ call: call.id, deadline: now + timeoutOf(call.tool) });
    if (fate.is === "ask") questions.push({ kind: fate.kind, question: fate.question, call });
    if (fate.is === "wait") until = Math.min(until, fate.until);
  }

  if (questions.length > 0) return record(ask(run, activity, questions, now));
  return starts.length > 0 ? record({ type: "started", calls: starts }) : { kind: "park", until };
}
