import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { batcher } from "../batcher.ts";
import type { Logger } from "../log.ts";
import type { Whereabouts } from "../run/views/status.ts";
import { messageOf } from "../text.ts";
import { type JobData, QUEUE_NAME, type TimerJob, timerId, timerJob } from "./jobs.ts";
import type { RedisPlace } from "./redis.ts";
import { heldKey, isBudgetLine } from "./side-lines.ts";
import { addInTurn, type Entrant, type Ticket, ticketFor } from "./turns.ts";

/**
 * Adds and drops jobs. Nothing here throws when Redis is away: whatever a job would have said, MongoDB says too, and
 * the sweeper reads it there. The methods that add tell whether they did.
 */
export class StepQueue {
  readonly #redis: Redis;
  readonly #queue: Queue<JobData>;
  readonly #log: Logger;
  readonly #prefix: string;

  constructor(redis: Redis, { prefix, log }: RedisPlace) {
    this.#redis = redis;
    this.#log = log;
    this.#prefix = prefix;
    this.#queue = new Queue(QUEUE_NAME, { connection: redis, prefix, skipVersionCheck: true, skipMetasUpdate: true });
    this.#queue.on("error", (error) => log.debug({ err: error }, "queue error"));
  }

  readonly #addTimer = this.#adder((jobs: TimerJob[]) => this.#queue.addBulk(jobs));
  readonly #addStep = this.#adder((runs: Ticket[]) => addInTurn({ redis: this.#redis, prefix: this.#prefix }, runs));

  /** Puts a run in line, at its organisation's next turn. */
  enqueue(run: Entrant): Promise<boolean> {
    return this.#addStep(ticketFor(run));
  }

  /** Likewise, for an overdue run that is most likely in line already. */
  remind(run: Entrant): Promise<boolean> {
    return this.enqueue({ ...run, isReminder: true });
  }

  /** For a run that has waited already: after a decision, a timer or a child's report, it goes ahead of the line. */
  wake(runId: string): Promise<boolean> {
    return this.#addStep({ id: runId });
  }

  park(runId: string, until: number): Promise<boolean> {
    return this.#addTimer(timerJob(runId, until));
  }

  async dropTimer(runId: string, dueAt: number): Promise<void> {
    await this.#ifReachable(() => this.#queue.remove(timerId(runId, dueAt)));
  }

  /** Whether a side line holds the run at this moment, or a worker its step job. */
  async whereIs(runId: string): Promise<Whereabouts> {
    const found = await this.#ifReachable(async () => {
      const [jobId, line] = await Promise.all([
        this.#queue.getDeduplicationJobId(runId),
        this.#redis.hget(heldKey(this.#prefix), runId),
      ]);
      if (line) return isBudgetLine(line) ? "budget" : "rate_limit";
      return jobId && (await this.#queue.getJobState(jobId)) === "active" ? "model" : undefined;
    });
    return found ?? "queue";
  }

  async isReachable(): Promise<boolean> {
    return (await this.#ifReachable(() => this.#redis.ping())) !== undefined;
  }

  #adder<Item>(addAll: (items: Item[]) => Promise<unknown>): (item: Item) => Promise<boolean> {
    return batcher(async (items) => {
      const wereAdded = await this.#ifReachable(() => addAll(items).then(() => true));
      return items.map(() => wereAdded ?? false);
    });
  }

  async #ifReachable<T>(command: () => Promise<T>): Promise<T | undefined> {
    // BullMQ would wait for a first connection, however long that takes.
    if (this.#redis.status !== "ready") return undefined;
    try {
      return await command();
    } catch (error) {
      this.#log.warn(`A Redis command failed, and the sweeper will make up for it: ${messageOf(error)}`);
      return undefined;
    }
  }
}
