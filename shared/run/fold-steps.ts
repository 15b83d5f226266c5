// How a run moves from one step to the next.

import type { Json, JsonObject } from "../json.ts";
import { isoTime } from "../text.ts";
import { type EndStep, type Flow, type Step, stepsById } from "../workflow/plan.ts";
import { resolve } from "../workflow/references.ts";
import { purseOf } from "./budget.ts";
import type { Cause, EntryOf } from "./entries.ts";
import { type Activity, activityOf, type Branch, type Frame, type Loop, type Run } from "./state.ts";
import { announce, end, withdraw } from "./transitions.ts";

export const newFrame = (flow: Flow, inherited: JsonObject): Frame => ({ flow, inherited, outputs: {}, last: null });

/** Begins a step, which then waits for its first entry. With no step, the frame is at its end. */
export function enter(run: Run, frame: Frame, step: Step | undefined): void {
  const before = frame.activity;
  frame.activity = undefined;
  if (!step) frame.item ? finishItem(run, frame, frame.last) : end(run, { status: "completed" });
  else if (step.type === "end") reachEnd(run, frame, step, before?.id);
  else {
    const activity = begin(step, frame, run.updatedAt);
    frame.activity = activity;
    run.activities.set(activity.id, activity);
    run.active.add(activity);
    announce(run, { type: "entered", activity });
  }
}

function begin(step: Exclude<Step, EndStep>, frame: Frame, now: number): Activity {
  const { item, inherited, outputs } = frame;
  const id = item ? `${item.loop.id}/${item.index}/${step.id}` : step.id;
  const begun = { id, frame, scope: { ...inherited, ...outputs, now: isoTime(now) }, startedAt: now, approvals: [] };
  if (step.type === "foreach")
    return { type: step.type, step, ...begun, items: [], results: [], failures: 0, frames: new Set() };
  if (step.type !== "agent") return { type: step.type, step: step satisfies Activity["step"], ...begun } as Activity;
  return {
    type: step.type,
    step,
    ...begun,
    turns: [],
    history: [],
    allowance: step.maxIterations,
    renewals: 0,
    evaluations: 0,
    purse: step.budget && purseOf({ limit: step.budget, refill: step.budget }),
    freshFrom: 0,
    wireIds: new Set(),
    callCounts: new Map(),
    overruled: [],
    hasLongResult: false,
  };
}

/** `card` is the id in the run of the branch that led here, which stands for the end card. */
function reachEnd(run: Run, frame: Frame, { status, message }: EndStep, card: string | undefined): void {
  if (status === "condition_not_met") end(run, { status });
  else
    failFrame(run, frame, status, {
      code: "ended_in_error",
      message: message || "The flow reached an error.",
      step: card,
    });
}

/** Ends a step with its output, and goes on. `names` are further outputs. Nothing happens if it was given up. */
export function complete(run: Run, activity: Activity, output: Json, names?: JsonObject): void {
  if (activity.ending) return;
  const { frame, step } = activity;
  frame.last = output;
  frame.outputs = { ...frame.outputs, ...names, ...(step.outputKey && { [step.outputKey]: output }) };
  leave(run, activity, output, step.next);
}

function leave(run: Run, activity: Activity, output: Json, next: string | undefined): void {
  activity.ending = { output };
  run.active.delete(activity);
  enter(run, activity.frame, next === undefined ? undefined : stepsById(activity.frame.flow).get(next));
}

/** Fails the step's item if a loop around it goes on after errors, and otherwise ends the run where it stands. */
export function fail(run: Run, activity: Activity, status: "failed" | "cancelled", cause: Cause): void {
  if (!activity.ending) failFrame(run, activity.frame, status, { ...cause, step: activity.id });
}

function failFrame(run: Run, from: Frame, status: "failed" | "cancelled", cause: Cause): void {
  let frame = from;
  while (frame.item && frame.item.loop.step.onError === "stop") frame = frame.item.loop.frame;
  if (frame.item) {
    giveUp(run, frame, cause);
    frame.item.loop.failures++;
    finishItem(run, frame, { error: { ...cause } });
  } else end(run, { status, cause });
}

function giveUp(run: Run, { activity }: Frame, cause: Cause): void {
  if (!activity) return;
  activity.ending = { cause };
  run.active.delete(activity);
  withdraw(run, activity.approvals);
  if (activity.type === "foreach") for (const frame of activity.frames) giveUp(run, frame, cause);
}

/** Nothing has happened yet, so only the first step has to be found again. */
export function applyEquipped(run: Run, { plan = run.plan }: EntryOf<"equipped">): void {
  run.plan = run.root.flow = plan;
  for (const activity of run.active)
    Object.assign(activity, { step: stepsById(plan).get(activity.id), backoff: undefined });
}

export function applyBranched(run: Run, { step, holds }: EntryOf<"branched">): void {
  const branch = activityOf(run, step) as Branch;
  leave(run, branch, holds, holds ? branch.step.next : branch.step.otherwise);
}

export function applyLooped(run: Run, { step }: EntryOf<"looped">): void {
  const loop = activityOf(run, step) as Loop;
  loop.items = resolve(loop.step.items, loop.scope) as Json[];
  run.active.delete(loop);
  fill(run, loop);
}

function finishItem(run: Run, frame: Frame, result: Json): void {
  if (!frame.item) return;
  const { loop, index } = frame.item;
  loop.results[index] = result;
  loop.frames.delete(frame);
  fill(run, loop);
}

/** Begins items, in order, until the loop is as busy as it may be. It ends when none is left. */
function fill(run: Run, loop: Loop): void {
  const { step, items, results, frames } = loop;
  while (frames.size < step.concurrency && results.length < items.length) {
    const index = results.push(null) - 1;
    const frame = newFrame(step.body, { ...loop.scope, [step.variable]: items[index] ?? null, __index: index });
    frame.item = { loop, index };
    frames.add(frame);
    enter(run, frame, step.body.steps[0]);
  }
  if (frames.size > 0) return;
  const counts = { total: items.length, succeeded: items.length - loop.failures, failed: loop.failures };
  complete(run, loop, step.collects ? results : counts);
}
