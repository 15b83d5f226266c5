import { startedBy, startsCalls } from "../../shared/run/calls.ts";
import type { Happening } from "../../shared/run/entries.ts";
import type { Move } from "../../shared/run/next.ts";
import type { Activity } from "../../shared/run/state.ts";
import type { Journal } from "../../shared/runtime/journal.ts";
import { act } from "./act.ts";
import type { Draft, WorkerContext } from "./context.ts";
import { think } from "./think.ts";

/** A job that keeps a loop's items going side by side hands on after this many, so that other runs get their turn. */
const MAX_WORKS = 500;

/** One job's work on a run: the model calls and tools that it has in flight, and the one line through which it appends. */
export class Shift {
  readonly #context: WorkerContext;
  readonly #journal: Journal;
  /** How much of each step's work is in flight, or has ended and is not yet recorded. */
  readonly busy = new Map<Activity, number>();
  readonly #ended: { activity: Activity; draft: Draft }[] = [];
  #wake: (() => void) | undefined;
  #works = 0;
  #isSuperseded = false;

  constructor(context: WorkerContext, journal: Journal) {
    this.#context = context;
    this.#journal = journal;
  }

  /** A job does one iteration or one plain step. It takes on more only to keep up the pace of a loop that it is in the middle of. */
  mayMake(move: Move): boolean {
    if (this.#isSuperseded || move.kind === "park" || move.kind === "finish") return false;
    if (this.#works === 0 || (move.kind === "record" && !startsCalls(move.happening))) return true;
    return this.busy.size > 0 && this.#works < MAX_WORKS && !this.#context.draining.aborted;
  }

  async make(move: Move, now: number): Promise<void> {
    if (move.kind === "think") this.#launch(move.agent, think(this.#context, this.#journal.run, move.agent));
    if (move.kind === "record") await this.#append(move.happening, now);
  }

  /** Waits for a piece of work to end, and records it even if the run has moved on: it has been paid for. */
  async recordNext(): Promise<void> {
    if (this.#ended.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
    const [{ activity, draft }] = this.#ended.splice(0, 1) as [{ activity: Activity; draft: Draft }];
    try {
      for (let isRecorded = false; !isRecorded; ) {
        const now = Date.now();
        const happening = draft(now);
        isRecorded = !happening || (await this.#append(happening, now));
      }
    } finally {
      this.#count(activity, -1);
    }
  }

  async #append(happening: Happening, now: number): Promise<boolean> {
    const { run } = this.#journal;
    if ((await this.#journal.append(happening, now)) === "superseded") {
      this.#isSuperseded = true;
      return false;
    }
    // Only the worker that has just appended the entry that starts a call may run it.
    for (const call of startedBy(run, happening)) this.#launch(call.owner, act(this.#context, run, call));
    return true;
  }

  #launch(activity: Activity, work: Promise<Draft>): void {
    this.#works++;
    this.#count(activity, 1);
    const end = (draft: Draft): void => {
      this.#ended.push({ activity, draft });
      this.#wake?.();
    };
    work.then(end, (error) =>
      end(() => {
        throw error;
      }),
    );
  }

  #count(activity: Activity, change: number): void {
    const count = (this.busy.get(activity) ?? 0) + change;
    if (count > 0) this.busy.set(activity, count);
    else this.busy.delete(activity);
  }
}
