import type { StepJob } from "../../shared/queue/consumer.ts";
import { Stay } from "../../shared/room.ts";
import { startedBy, startsCalls } from "../../shared/run/calls.ts";
import type { Happening } from "../../shared/run/entries.ts";
import type { Move } from "../../shared/run/moves.ts";
import type { Activity } from "../../shared/run/state.ts";
import type { Journal } from "../../shared/runtime/journal.ts";
import { act } from "./act.ts";
import type { Draft, WorkerContext } from "./context.ts";
import { equip } from "./equip.ts";
import { think } from "./think.ts";

/** A job that keeps a loop's items going side by side hands on after this many, so that other runs get their turn. */
const MAX_WORKS = 500;
/** Likewise for a loop whose filter lets nothing through. */
const MAX_ENTRIES = 2_000;
/** Work that takes longer than this must not hold up a loop's other items. */
const SLOW_MS = 500;

/** A piece of work that is still to be recorded. A heavy reply keeps its room until then. */
interface Ended {
  activity: Activity;
  draft: Draft;
  stay: Stay;
}

/** One job's work on a run: the model calls and tools that it has in flight, and the one line through which it appends. */
export class Shift {
  readonly #context: WorkerContext;
  readonly #journal: Journal;
  readonly #job: StepJob;
  readonly #firstHead: number;
  /** The steps with work that is in flight, or has ended and is not yet recorded. The oldest comes first. */
  readonly busy = new Map<Activity, { count: number; since: number }>();
  /** The steps that a limit keeps waiting. Whoever holds them wakes the run. */
  readonly held = new Set<Activity>();
  readonly #ended: Ended[] = [];
  #wake: (() => void) | undefined;
  #works = 0;

  constructor(context: WorkerContext, journal: Journal, job: StepJob) {
    this.#context = context;
    this.#journal = journal;
    this.#job = job;
    this.#firstHead = journal.run.head;
  }

  /** Whether this job has nothing more to do for the step now. */
  has(activity: Activity): boolean {
    return this.busy.has(activity) || this.held.has(activity);
  }

  /** A job does one iteration or one plain step. It takes on more only to keep up the pace of a loop that it is in. */
  mayMake(move: Move, now: number): boolean {
    // Once another worker has moved the run, or may have its job, this one only records what it holds.
    const hasRival = this.#journal.rivalAt > this.#firstHead || this.#job.isLost();
    if (hasRival || move.kind === "park" || move.kind === "finish") return false;
    const isBookkeeping = move.kind === "record" && !startsCalls(move.happening);
    if (this.#works === 0 || isBookkeeping)
      return this.busy.size > 0 || this.#journal.run.head - this.#firstHead < MAX_ENTRIES;
    const [oldest] = this.busy.values();
    if (!oldest || this.#context.draining.aborted) return false;
    return this.#works < MAX_WORKS || now - oldest.since > SLOW_MS;
  }

  async make(move: Move, now: number): Promise<void> {
    if (move.kind === "think")
      this.#launch(move.agent, (stay) => think(this.#context, this.#journal.run, move.agent, stay));
    if (move.kind === "equip") this.#launch(move.first, () => equip(this.#context, this.#journal.run, move.first));
    if (move.kind === "record") await this.#append(move.happening, now);
  }

  /** Waits for a piece of work to end and records it, unless another item's decision or timer may be due first. */
  async attend(): Promise<void> {
    const othersWait = this.#journal.run.active.size > this.busy.size;
    if (othersWait && !(await this.#hasEnded(SLOW_MS))) await this.#journal.catchUp();
    else await this.recordNext();
  }

  /** Waits for a piece of work to end, and records it even if the run has moved on: it has been paid for. */
  async recordNext(): Promise<void> {
    await this.#hasEnded(undefined);
    const [{ activity, draft, stay }] = this.#ended.splice(0, 1) as [Ended];
    try {
      for (let isRecorded = false; !isRecorded; ) {
        const now = Date.now();
        const happening = draft(now);
        if (happening?.type === "held") this.held.add(activity);
        isRecorded = !happening || (happening.type === "held" && !happening.of) || (await this.#append(happening, now));
      }
    } finally {
      stay.end();
      const work = this.busy.get(activity);
      if (work && --work.count === 0) this.busy.delete(activity);
    }
  }

  async #hasEnded(withinMs: number | undefined): Promise<boolean> {
    if (this.#ended.length > 0) return true;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      if (withinMs) timer = setTimeout(resolve, withinMs);
    });
    clearTimeout(timer);
    return this.#ended.length > 0;
  }

  async #append(happening: Happening, now: number): Promise<boolean> {
    const { run } = this.#journal;
    if ((await this.#journal.append(happening, now)) === "superseded") return false;
    // Only the worker that has just appended the entry that starts a call may run it.
    for (const call of startedBy(run, happening))
      this.#launch(call.owner, (stay) => act(this.#context, run, call, stay));
    return true;
  }

  #launch(activity: Activity, work: (stay: Stay) => Promise<Draft>): void {
    const stay = new Stay(this.#context.heavyReplies);
    this.#works++;
    const { count = 0, since = Date.now() } = this.busy.get(activity) ?? {};
    this.busy.set(activity, { count: count + 1, since });
    const end = (draft: Draft): void => {
      this.#ended.push({ activity, draft, stay });
      this.#wake?.();
    };
    work(stay).then(end, (error) =>
      end(() => {
        throw error;
      }),
    );
  }
}
