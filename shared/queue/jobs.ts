import type { JobsOptions } from "bullmq";

export const QUEUE_NAME = "steps";

/** A job only says "look at this run", so a duplicate or a stale one does no harm. */
export interface JobData {
  run: string;
  /** How often a worker has begun this job with no other beside it. */
  timesAlone?: number;
}

export interface NewJob {
  name: "step" | "timer";
  data: JobData;
  opts: JobsOptions;
}

/**
 * One per run at a time: an add is dropped while one waits, and held back while one is active. Without a `turn` it goes
 * ahead of all that have one.
 */
export function stepJob(run: string, turn?: number): NewJob {
  return { name: "step", data: { run }, opts: { priority: turn, deduplication: { id: run, keepLastIfActive: true } } };
}

export const timerId = (run: string, dueAt: number): string => `${run}-${dueAt}`;

/** A job of its own, since delaying the step job would overwrite a wake-up that is waiting behind it. */
export function timerJob(run: string, dueAt: number): NewJob {
  return { name: "timer", data: { run }, opts: { jobId: timerId(run, dueAt), delay: Math.max(1, dueAt - Date.now()) } };
}
