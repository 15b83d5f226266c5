import { setTimeout as sleep } from "node:timers/promises";
import { type MinimalJob, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { QUEUE_NAME } from "./jobs.ts";
import type { StepQueue } from "./queue.ts";
import { connect, PATIENT, type RedisPlace } from "./redis.ts";
import { type Hold, LOCK_MS, type TakenJob, trade } from "./trade.ts";
import type { Entrant } from "./turns.ts";

export interface StepJob extends Pick<TakenJob, "timesTaken" | "stalls"> {
  runId: string;
  id: string;
  timesAlone: number;
  /** Its lock could not be renewed, as after a wipe of Redis, so another worker may be stepping the run too. */
  isLost(): boolean;
  /** Counts one more time alone, in a way that outlives this worker. */
  noteAlone(): Promise<void>;
}

/** The run, if it needs another step at once. */
export type StepEnd = Entrant | undefined;

/** A run keeps the front of the line for this many steps. Then, if others wait, it takes its turn like a new one. */
const HEAD_START = 8;
/** A worker grows by no more jobs than this in one trade, which leaves the others their share of a burst. */
const GROWTH = 32;
const LOOK_EVERY_MS = 1_000;
const RETRY_MS = 500;

/** Hands each step job to `step`, `concurrency` at a time, and queues the next step of a run that is handed on. */
export class Consumer {
  readonly #place: RedisPlace;
  readonly #queue: StepQueue;
  readonly #step: (job: StepJob) => Promise<StepEnd>;
  readonly #redis: Redis;
  /** It takes no job itself. It finds stalled ones, and has the connection that waits. */
  readonly #worker: Worker;
  readonly #inHand = new Set<Hold>();
  readonly #lost = new WeakSet<Hold>();
  readonly #renewing = setInterval(() => this.#renewLocks().catch(this.#note), LOCK_MS / 3);
  #putBack: { hold: Hold; run: Entrant }[] = [];
  #finished: Hold[] = [];
  #concurrency: number;
  #trades = 0;
  #isTradeDue = false;
  #isTrading = false;
  #isWatching = false;
  #isLineEmpty = false;
  #onDrained: (() => void) | undefined;

  constructor(place: RedisPlace, queue: StepQueue, concurrency: number, step: (job: StepJob) => Promise<StepEnd>) {
    this.#place = place;
    this.#queue = queue;
    this.#concurrency = concurrency;
    this.#step = step;
    this.#redis = connect(place, PATIENT);
    this.#worker = new Worker(QUEUE_NAME, null, {
      connection: this.#redis,
      prefix: place.prefix,
      stalledInterval: 1_000,
      // A stall says nothing about the run, whose neighbour may have been the cause.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    }).on("error", this.#note);
    void this.#worker.startStalledCheckTimer();
    this.#tradeSoon();
  }

  /** Takes no more jobs, and resolves when those in hand have been given back. */
  drain(): Promise<void> {
    this.#concurrency = 0;
    return new Promise((resolve) => {
      this.#onDrained = resolve;
      this.#tradeSoon();
    });
  }

  disconnect(): void {
    clearInterval(this.#renewing);
    this.#worker.close(true).catch(this.#note);
    this.#redis.disconnect();
  }

  /** A lost lock or a vanished job is routine after a wipe, and the trace fences whatever follows from it. */
  readonly #note = (err: unknown): void => this.#place.log.debug({ err }, "queue error");

  /** One trade serves all the steps that end in one turn of the event loop, or while the trade before is on its way. */
  #tradeSoon(): void {
    this.#isTradeDue = true;
    if (this.#isTrading) return;
    this.#isTrading = true;
    setImmediate(async () => {
      this.#isTradeDue = false;
      await this.#trade().catch(this.#startOver);
      this.#isTrading = false;
      if (this.#isTradeDue) this.#tradeSoon();
      else if (this.#inHand.size === 0) this.#onDrained?.();
    });
  }

  /** Jobs that were not given back stall, and come round again. */
  readonly #startOver = async (error: unknown): Promise<void> => {
    this.#note(error);
    if (this.#concurrency === 0) return;
    await sleep(RETRY_MS);
    this.#isTradeDue = true;
  };

  async #trade(): Promise<void> {
    const [putBack, finished] = [this.#putBack, this.#finished];
    [this.#putBack, this.#finished] = [[], []];
    const free = this.#concurrency - this.#inHand.size;
    const wanted = Math.min(free, putBack.length + finished.length + GROWTH);
    const token = `${this.#worker.id}:${this.#trades++}`;
    const offer = { putBack: putBack.map(({ hold }) => hold), finished, wanted, token };
    const { taken, lost, emptyUntil } = await trade({ redis: this.#redis, prefix: this.#place.prefix }, offer);

    for (const job of taken) void this.#work(job, [job.id, token]);
    for (const { hold, run } of putBack) if (lost.includes(hold[0])) void this.#requeue(run);
    this.#isLineEmpty = emptyUntil !== undefined;
    if (emptyUntil !== undefined) void this.#watch(emptyUntil);
    else if (wanted < free) this.#isTradeDue = true;
  }

  async #work(job: TakenJob, hold: Hold): Promise<void> {
    this.#inHand.add(hold);
    const { name, data, timesTaken, stalls } = job;
    const run =
      name === "timer" ? void (await this.#queue.wake(data.run)) : await this.#step(this.#asStepJob(job, hold));
    // Putting the job back at the front costs Redis half of what a new one does.
    if (run && (timesTaken < HEAD_START || this.#isLineEmpty) && stalls === 0) this.#putBack.push({ hold, run });
    else {
      if (run) await this.#requeue(run);
      this.#finished.push(hold);
    }
    this.#inHand.delete(hold);
    this.#tradeSoon();
  }

  #asStepJob({ id, data: { run, timesAlone = 0 }, addedAt, timesTaken, stalls }: TakenJob, hold: Hold): StepJob {
    const noteAlone = (): Promise<void> =>
      this.#worker.getBackend().updateData({ id } as MinimalJob, { run, timesAlone: timesAlone + 1 });
    const isLost = (): boolean => this.#lost.has(hold);
    return { runId: run, id: `${id}@${addedAt}`, timesTaken, stalls, timesAlone, isLost, noteAlone };
  }

  #requeue({ id, org, priority }: Entrant): Promise<boolean> {
    return this.#queue.enqueue({ id, org, priority, isStarted: true });
  }

  /** Waits for a job to be added or a timer to fall due. */
  async #watch(nextTimer: number): Promise<void> {
    if (this.#isWatching || this.#concurrency === 0) return;
    this.#isWatching = true;
    const waitMs = Math.min(Math.max((nextTimer || Infinity) - Date.now(), 2), LOOK_EVERY_MS);
    await this.#worker
      .getBackend()
      .waitForJob(waitMs / 1000)
      .catch(this.#startOver);
    this.#isWatching = false;
    // Also while draining, since the marker that it may have taken must be put back for the others.
    this.#tradeSoon();
  }

  async #renewLocks(): Promise<void> {
    const holds = [...this.#inHand];
    if (holds.length === 0 || this.#redis.status !== "ready") return;
    const [ids, tokens] = [holds.map(([id]) => id), holds.map(([, token]) => token)];
    const failed = new Set(await this.#worker.getBackend().extendLocks(ids, tokens, LOCK_MS));
    for (const hold of holds) if (failed.has(hold[0])) this.#lost.add(hold);
  }
}
