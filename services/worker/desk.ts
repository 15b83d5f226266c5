import { LRUCache } from "lru-cache";
import { Refusal } from "../../shared/errors.ts";
import type { StepEnd, StepJob } from "../../shared/queue/consumer.ts";
import { partOfHeap, Room, Stay } from "../../shared/room.ts";
import type { Cause } from "../../shared/run/entries.ts";
import { Journal } from "../../shared/runtime/journal.ts";
import { settle } from "../../shared/runtime/settle.ts";
import { isStoreError } from "../../shared/store/mongo.ts";
import { RunDeleted } from "../../shared/store/traces.ts";
import { messageOf } from "../../shared/text.ts";
import { PATIENCE_MS, type WorkerContext } from "./context.ts";
import { step } from "./step.ts";

/** After this many stalls a job is suspected of killing its worker, and steps alone. */
const STALLS_BEFORE_SUSPICION = 3;
const CRASHES_ALONE_BEFORE_FAILING = 2;

const KILLS_ITS_WORKER: Cause = {
  code: "worker_crash",
  message: "A worker died or froze each time it stepped this run, also with no other run beside it. Look in its logs.",
};

/** No one run counts for more than half, since one that did not fit would be read again whole at every step. */
const CACHE = { maxSize: 64 * 1024 * 1024, ttl: 30_000 };

/** What a run counts for by itself. A `max` would do that too, but the cache wipes that many slots each time it runs empty. */
const RUN_SIZE = 3_000;

const MOMENT_MS = 100;

interface HandedOn {
  journal: Journal;
  job: StepJob;
  at: number;
}

/**
 * The same job, which nobody has taken in between, a moment later: no other worker can have stepped the run, so its
 * trace need not be read. A cancel in that moment still stops every tool, since the next append loses to it.
 */
function comesStraightBack({ id, timesTaken }: StepJob, { job, at }: HandedOn): boolean {
  return id === job.id && timesTaken === job.timesTaken + 1 && Date.now() - at < MOMENT_MS;
}

/** Takes a worker's jobs: one step of a run at a time, on a cached fold where there is one. */
export class Desk {
  readonly #context: WorkerContext;
  /** Runs between two steps. Only an optimisation: any worker can take any step. */
  readonly #cache = new LRUCache<string, HandedOn>({
    ...CACHE,
    sizeCalculation: ({ journal }) => Math.min(journal.size + RUN_SIZE, CACHE.maxSize / 2),
  });
  /** A run whose next step went to another worker would otherwise stay here until it was crowded out. */
  readonly #purging = setInterval(() => this.#cache.purgeStale(), CACHE.ttl);
  readonly #inHand = new Map<string, Promise<StepEnd>>();
  readonly #heavyInputs = new Room(partOfHeap(1 / 8));
  #suspect: Promise<StepEnd> | undefined;

  constructor(context: WorkerContext) {
    this.#context = context;
  }

  take(job: StepJob): Promise<StepEnd> {
    const isSuspect = job.stalls >= STALLS_BEFORE_SUSPICION;
    // After a wipe of Redis, a run's new job can arrive while its old one is still at work here.
    const ahead = isSuspect ? [...this.#inHand.values()] : [this.#inHand.get(job.runId), this.#suspect];
    const work = Promise.all(ahead)
      .then(() => (isSuspect ? this.#stepAlone(job) : this.#step(job)))
      .catch((error) => this.#recover(job.runId, error).then(() => undefined))
      .then((end) => {
        if (this.#inHand.get(job.runId) === work) this.#inHand.delete(job.runId);
        return end;
      });
    this.#inHand.set(job.runId, work);
    this.#context.observer?.stepping(work);
    if (isSuspect) this.#suspect = work;
    return work;
  }

  /** Resolves when no step is in hand. */
  async close(): Promise<void> {
    clearInterval(this.#purging);
    while (this.#inHand.size > 0) await Promise.all(this.#inHand.values());
  }

  #step(job: StepJob): Promise<StepEnd> {
    const stay = new Stay(this.#heavyInputs);
    return this.#stepWithRoom(job, stay).finally(() => stay.end());
  }

  async #stepWithRoom(job: StepJob, stay: Stay): Promise<StepEnd> {
    // It waits in the cache, which may let go of it meanwhile.
    const load = this.#cache.peek(job.runId)?.journal.heavyInput;
    if (load) await stay.begin(load);
    const cached = this.#cache.get(job.runId);
    this.#cache.delete(job.runId);
    if (cached && !comesStraightBack(job, cached)) await cached.journal.catchUp();
    const journal = cached?.journal ?? (await this.#open(job.runId, stay));
    if (!journal && (await this.#context.store.tombstones.has(job.runId))) throw new RunDeleted(job.runId);
    if (!journal || (await step(this.#context, journal, job)) === "at rest") return undefined;
    this.#cache.set(job.runId, { journal, job, at: Date.now() });
    return journal.run;
  }

  /** Its neighbours stall as often as a run that kills its worker does. Only alone can it be told from them. */
  async #stepAlone(job: StepJob): Promise<StepEnd> {
    if (job.timesAlone >= CRASHES_ALONE_BEFORE_FAILING) {
      await this.#fail(job.runId, KILLS_ITS_WORKER);
      return undefined;
    }
    this.#context.log.warn(
      { run_id: job.runId, stalls: job.stalls },
      "stepping a run alone, since its job keeps stalling",
    );
    await job.noteAlone().catch(() => {});
    return this.#step(job);
  }

  /** The run stays due in MongoDB, so after an outage the sweeper brings it back. A bug would only come back with it. */
  async #recover(runId: string, error: unknown): Promise<void> {
    const { log, store } = this.#context;
    // This worker, or whoever woke the run, may have written something since it was erased.
    if (error instanceof RunDeleted) return void (await store.tombstones.set(error.runId, Date.now()).catch(() => {}));
    if (isStoreError(error) || error instanceof Refusal) {
      return log.warn({ run_id: runId }, `A step was put off: ${messageOf(error)}`);
    }
    log.error({ run_id: runId, err: error }, "a step threw");
    const cause = { code: "internal_error", message: "Pawl hit a fault of its own. The worker's log has the details." };
    await this.#fail(runId, cause).catch((err) =>
      log.error({ run_id: runId, err }, "the run could not be marked as failed"),
    );
  }

  async #fail(runId: string, cause: Cause): Promise<void> {
    const journal = await this.#open(runId);
    if (!journal) return;
    if (!journal.run.outcome) await journal.append({ type: "failed", cause }, Date.now());
    await settle(this.#context, journal);
  }

  #open(runId: string, stay?: Stay): Promise<Journal | undefined> {
    return Journal.open(this.#context, runId, undefined, { patienceMs: PATIENCE_MS, stay });
  }
}
