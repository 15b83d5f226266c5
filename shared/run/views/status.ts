import { isoTime } from "../../text.ts";
import type { Cause, Spend } from "../entries.ts";
import { finalAnswerOf, openCalls, type Run, type RunStart, type Status, statusOf } from "../state.ts";
import { viewApproval } from "./approval.ts";
import type { ApprovalView, RunSummary, StatusView } from "./schemas.ts";
import { viewSteps, viewTrace } from "./trace.ts";

/** The little that lists need to know of a run's trace. */
export interface Progress {
  status: Status;
  iterations: number;
  spend: Spend;
  error?: Cause;
  updatedAt: number;
}

export function progressOf(run: Run): Progress {
  const { outcome, spend, updatedAt } = run;
  const error = outcome && "cause" in outcome ? outcome.cause : undefined;
  return { status: statusOf(run), iterations: run.turns.length, spend: { ...spend }, error, updatedAt };
}

/** Sums of prices pick up binary noise, far below a billionth of a dollar. */
export const viewCost = (usd: number | null): number | null => (usd === null ? null : Math.round(usd * 1e12) / 1e12);

export function viewSummary(run: Omit<RunStart, "plan" | "input">, progress: Progress): RunSummary {
  return {
    run_id: run.id,
    agent_run_id: run.id,
    status: progress.status,
    workflow_id: run.workflow?.id ?? null,
    workflow_version: run.workflow?.version ?? null,
    tag: run.tags?.[0],
    tags: run.tags,
    parent_run_id: run.parent?.runId,
    batch_id: run.batch?.id,
    batch_row: run.batch?.row,
    forked_from: run.forkOf?.runId,
    previous_run_id: run.earlier?.at(-1)?.runId,
    iterations_used: progress.iterations,
    total_tokens: progress.spend.input + progress.spend.output,
    cost_usd: viewCost(progress.spend.usd),
    error: progress.error,
    created_at: isoTime(run.createdAt),
    updated_at: isoTime(progress.updatedAt),
  };
}

/** Where a run is that could go on: in line, with a worker, or held by a limit. Only the queue knows that. */
export type Whereabouts = "queue" | "model" | "rate_limit" | "budget";

export function viewStatus(run: Run, now: number, where: Whereabouts): Omit<StatusView, "deliveries"> {
  return {
    ...viewStanding(run, now, where),
    context: run.root.outputs,
    reasoning_trace: viewTrace(run),
    steps: viewSteps(run),
  };
}

/** The status, less what grows with the run's length. */
export function viewStanding(
  run: Run,
  now: number,
  where: Whereabouts,
): Omit<StatusView, "deliveries" | "context" | "reasoning_trace" | "steps"> {
  const success = run.outcome?.status === "completed";
  const below = run.outcome ? [] : ([...run.pendingBelow.values()] as ApprovalView[]);
  return {
    ...viewSummary(run, progressOf(run)),
    ...viewWait(run, now, where),
    input: run.input,
    pending_approvals: [...run.pending.map((approval) => viewApproval(run, approval)), ...below],
    final_answer: success ? finalAnswerOf(run) : null,
    success,
  };
}

function viewWait(run: Run, now: number, where: Whereabouts): Pick<StatusView, "waiting_on" | "backoff"> {
  if (run.outcome) return {};
  if (run.isWaitingInLine) return { waiting_on: "concurrency" };
  if (statusOf(run) === "paused") return { waiting_on: "approval" };
  const calls = [...run.active].flatMap(openCalls);
  const phases = calls.map((call) => call.phase.is);
  if (phases.includes("running") || phases.includes("lost")) return { waiting_on: "tool" };
  if (phases.includes("delegated")) return { waiting_on: "child" };
  const delayed = [...run.active, ...calls];
  const backoff = delayed.map((each) => each.backoff).find((found) => found && found.until > now);
  if (!backoff) return { waiting_on: where };
  return {
    waiting_on: "backoff",
    backoff: { until: isoTime(backoff.until), tries: backoff.codes.length, cause: backoff.cause },
  };
}
