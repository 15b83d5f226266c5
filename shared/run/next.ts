import { describeProblems } from "../errors.ts";
import { checkScope } from "../workflow/needs.ts";
import { alarmsOf } from "./asking.ts";
import { failure, isAsking, type Move, record, WAIT } from "./moves.ts";
import { agentsMove } from "./next-agents.ts";
import { tendCalls } from "./next-calls.ts";
import { askReviewer, makeCall, openLoop, takeBranch } from "./next-steps.ts";
import { type Activity, openCalls, type Run } from "./state.ts";

const NONE: Pick<Set<Activity>, "has"> = new Set();

/** What the run needs now. `busy` are the steps whose model or calls the asking worker has in flight. */
export function next(run: Run, now: number, busy: typeof NONE = NONE): Move {
  if (run.outcome) return { kind: "finish" };
  if (run.isWaitingInLine) return WAIT;

  let until = Number.POSITIVE_INFINITY;
  for (const alarm of run.pending.flatMap(alarmsOf)) {
    if (alarm.at <= now) return record(alarm.happening);
    until = Math.min(until, alarm.at);
  }
  for (const activity of run.active) {
    const move = busy.has(activity) ? WAIT : moveOf(run, activity, now);
    if (move.kind !== "park") return move;
    until = Math.min(until, move.until);
  }
  return { kind: "park", until };
}

/** When the run next needs a worker: at once, at its next deadline, or never by itself. */
export function dueAt(run: Run, now: number): number | undefined {
  const move = next(run, now);
  if (move.kind === "park") return Number.isFinite(move.until) ? move.until : undefined;
  return move.kind === "finish" ? undefined : now;
}

function moveOf(run: Run, activity: Activity, now: number): Move {
  if (activity.backoff && activity.backoff.until > now) return { kind: "park", until: activity.backoff.until };
  if (run.plan.isOpen) return { kind: "equip", first: activity };
  const calls = openCalls(activity);
  if (calls.length > 0) return tendCalls(run, activity, calls, now);
  if (isAsking(activity)) return WAIT;

  const hasBegun = activity.type === "agent" && activity.turns.length > 0;
  const problems = hasBegun ? [] : checkScope(activity.step, activity.scope);
  if (problems.length > 0) return failure(activity, "unresolved_reference", describeProblems(problems));

  switch (activity.type) {
    case "agent":
      return agentsMove(run, activity, now);
    case "call":
      return makeCall(run, activity, now);
    case "approval":
      return askReviewer(run, activity, now);
    case "branch":
      return takeBranch(activity);
    case "foreach":
      return openLoop(run, activity);
  }
}
