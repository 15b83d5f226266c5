import { scopeOf } from "../workflow/references.ts";
import { noSpend, purseOf } from "./budget.ts";
import type { Entry, EntryOf } from "./entries.ts";
import { applyCompacted, applyEvaluated, applyForked, applyHinted, applyRenewed } from "./fold-agents.ts";
import {
  applyAsked,
  applyDecided,
  applyEscalated,
  applyExpired,
  applyReminded,
  whilePending,
} from "./fold-approvals.ts";
import {
  applyCalled,
  applyHeld,
  applyLost,
  applyReply,
  applyResult,
  applySetback,
  applyStarted,
} from "./fold-calls.ts";
import { applyDelegated, applyReported } from "./fold-children.ts";
import { applyBranched, applyEquipped, applyLooped, enter, fail, newFrame } from "./fold-steps.ts";
import { type Activity, activityOf, type Frame, openCalls, type Run, type RunStart } from "./state.ts";
import { end, startAfresh } from "./transitions.ts";

/** A run before its first entry: at its first step. */
export function startRun(start: RunStart): Run {
  const run: Run = {
    ...start,
    head: 0,
    updatedAt: start.createdAt,
    root: newFrame(start.plan, scopeOf(start)),
    activities: new Map(),
    active: new Set(),
    turns: [],
    calls: new Map(),
    approvals: new Map(),
    pending: [],
    children: new Set(),
    pendingBelow: new Map(),
    doubted: new Set(),
    notices: [],
    milestones: [],
    consulted: [],
    isWaitingInLine: start.line !== undefined,
    spend: noSpend(),
    purse: start.allowance && purseOf(start.allowance),
  };
  enter(run, run.root, start.plan.steps[0]);
  return run;
}

/**
 * Folds the run's next entry into it, in place, so that an iteration costs the same however long the run is.
 * Once a run has ended, a late entry can add to the record, but only a retry changes its outcome.
 */
export function apply(run: Run, entry: Entry): void {
  run.head++;
  run.updatedAt = entry.at;
  (APPLY[entry.type] as (run: Run, entry: Entry) => void)(run, entry);
}

const APPLY: { [Type in Entry["type"]]: (run: Run, entry: EntryOf<Type>) => void } = {
  reply: applyReply,
  called: applyCalled,
  started: applyStarted,
  result: applyResult,
  lost: applyLost,
  setback: applySetback,
  held: applyHeld,
  delegated: applyDelegated,
  reported: applyReported,
  branched: applyBranched,
  looped: applyLooped,
  hinted: applyHinted,
  renewed: applyRenewed,
  compacted: applyCompacted,
  evaluated: applyEvaluated,
  equipped: applyEquipped,
  admitted: (run) => {
    run.isWaitingInLine = false;
  },
  forked: applyForked,
  asked: applyAsked,
  reminded: whilePending(applyReminded),
  escalated: whilePending(applyEscalated),
  decided: whilePending(applyDecided),
  expired: whilePending(applyExpired),
  failed: (run, { step, cause }) =>
    step ? fail(run, activityOf(run, step), "failed", cause) : end(run, { status: "failed", cause }),
  cancelled: (run, { by }) =>
    end(run, { status: "cancelled", cause: { code: "cancelled", message: `Cancelled by ${by}.` } }),
  retried: applyRetried,
};

function applyRetried(run: Run): void {
  if (run.outcome?.status !== "failed") return;
  const { code, step } = run.outcome.cause;
  run.outcome = undefined;
  run.isWaitingInLine = run.line !== undefined;
  for (const activity of run.active) reopen(run, activity, code === "stuck" && activity.id === step);
  reachEnds(run, run.root);
}

/** A late result may have brought a flow to its end, or to an end card, while the run stood failed. That counts now. */
function reachEnds(run: Run, frame: Frame): void {
  const { activity, flow } = frame;
  if (activity?.type === "foreach") for (const inner of [...activity.frames]) reachEnds(run, inner);
  if (activity) return;
  const last = [...run.activities.values()].findLast((begun) => begun.frame === frame);
  enter(run, frame, last ? flow.steps.find(({ id }) => id === last.step.next) : flow.steps[0]);
}

function reopen(run: Run, activity: Activity, wasStuck: boolean): void {
  for (const call of openCalls(activity)) call.backoff = undefined;
  activity.backoff = undefined;
  if (activity.type === "agent" && wasStuck) startAfresh(activity);
  if (activity.type !== "call" || activity.call?.phase.is !== "done") return;
  if (activity.call.isInDoubt) run.doubted.add(activity.call.asked.name);
  // A failed child goes on from where it stopped, since a new one would repeat all that it did.
  if (activity.call.child) activity.call.phase = { is: "ready" };
  else activity.call = undefined;
}
