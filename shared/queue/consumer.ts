import { type Job, Worker } from "bullmq";
import { type JobData, QUEUE_NAME } from "./jobs.ts";
import type { StepQueue } from "./queue.ts";
import { connect, PATIENT, type RedisPlace } from "./redis.ts";

export interface StepJob {
  runId: string;
  /** How often a worker died or froze while it held this job. */
  stalls: number;
  timesAlone: number;
  /** Counts one more time alone, in a way that outlives this worker. */
  noteAlone(): Promise<void>;
}

export interface Consumer {
  /** Takes no more jobs, and resolves when those in hand are done. */
  drain(): Promise<void>;
  disconnect(): void;
}

/** Hands each step job to `step`, `concurrency` at a time. */
export function consume(
  place: RedisPlace,
  queue: StepQueue,
  concurrency: number,
  step: (job: StepJob) => Promise<void>,
): Consumer {
  async function process(job: Job<JobData>): Promise<void> {
    const { run: runId, timesAlone = 0 } = job.data;
    if (job.name === "timer") return void (await queue.wake(runId, 0));
    const noteAlone = (): Promise<void> => job.updateData({ run: runId, timesAlone: timesAlone + 1 });
    return step({ runId, stalls: job.stalledCounter, timesAlone, noteAlone });
  }

  const connection = connect(place, PATIENT);
  const worker = new Worker(QUEUE_NAME, process, {
    connection,
    prefix: place.prefix,
    concurrency,
    // Short enough to recover from a kill in about five seconds, long enough to sit out a brief freeze.
    lockDuration: 5_000,
    stalledInterval: 1_000,
    // A stall says nothing about the run, whose neighbour may have been the cause.
    maxStalledCount: Number.MAX_SAFE_INTEGER,
    runRetryDelay: 500,
    removeOnComplete: { count: 0 },
    removeOnFail: { count: 0 },
  });
  // A lost lock or a vanished job is routine after a wipe, and the trace fences whatever follows from it.
  worker.on("error", (error) => place.log.debug({ err: error }, "queue error"));

  return { drain: () => worker.close(), disconnect: () => connection.disconnect() };
}
