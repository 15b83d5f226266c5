import { weightOf } from "../json.ts";
import type { Load } from "../room.ts";
import { alarmsOf } from "../run/asking.ts";
import type { Command } from "../run/commands.ts";
import type { Entry, EntryOf, Happening } from "../run/entries.ts";
import { apply, startRun } from "../run/fold.ts";
import { dueAt } from "../run/next.ts";
import { milestonesAfter, type Run } from "../run/state.ts";
import { fitsInDocument, persist } from "../store/mongo.ts";
import { type Reader, startOf } from "../store/runs.ts";
import type { Marked } from "../store/traces.ts";
import type { Runtime } from "./runtime.ts";

/** The entries that come from people and from other runs, and not from a worker that is stepping this one. */
const FROM_OUTSIDE = new Set<Entry["type"]>(["decided", "cancelled", "retried", "reported", "admitted"]);

export interface Manner extends Pick<Reader, "stay"> {
  /** Applies each entry that is read, for a caller that wants to see them go by. */
  fold?: (run: Run, entry: Entry) => void;
  /** How long an append outlasts an outage of MongoDB. */
  patienceMs?: number;
  /** Opens the run as it stood at this entry, only to read it. */
  upTo?: number;
}

/** An entry that is marked as unsettled, and the timer that the run was parked on before it. */
interface Mark {
  seq: number;
  timer: number | undefined;
}

/** One run's trace, folded, with the means to follow it and add to it. Its methods must not overlap, nor with `settle`. */
export class Journal {
  readonly run: Run;
  readonly patienceMs: number;
  /** Roughly how many characters of the run are in memory. */
  size = 0;
  heavyInput: Load | undefined;
  /** The last entry that catching up found a worker to have appended. */
  rivalAt = 0;
  /** The entry at which a projection is known to have been written, and with it every notice so far. */
  settledAt = 0;
  marks: Mark[] = [];
  /** The last entry that opened or closed an approval. */
  #newsAt = 0;
  readonly #runtime: Runtime;
  readonly #fold: NonNullable<Manner["fold"]>;

  private constructor(runtime: Runtime, run: Run, { fold = apply, patienceMs = 0 }: Manner) {
    this.#runtime = runtime;
    this.run = run;
    this.#fold = fold;
    this.patienceMs = patienceMs;
  }

  /** Undefined if there is no such run, or if `org` is given and the run is another's. */
  static async open(
    runtime: Runtime,
    id: string,
    org: string | undefined,
    manner: Manner = {},
  ): Promise<Journal | undefined> {
    const { runs, traces, plans } = runtime.store;
    const reading = traces.readFrom({ runId: id, seq: 1 });
    // What is wrong with a trace counts only if there is such a run for the caller.
    reading.catch(() => {});
    const stored = await runs.get(id, { org, stay: manner.stay });
    if (!stored) return undefined;
    // It may have waited long for room.
    const entries = await (stored.weight ? traces.readFrom({ runId: id, seq: 1 }) : reading);

    const journal = new Journal(runtime, startRun(startOf(stored, await plans.get(stored.plan))), manner);
    journal.size = stored.weight ?? weightOf(stored.input);
    if (stored.weight) journal.heavyInput = { org: stored.org, weight: stored.weight };
    journal.settledAt = stored.seq;
    await journal.#take(entries.slice(0, manner.upTo));
    return journal;
  }

  /** Folds what others have appended. */
  async catchUp(): Promise<void> {
    const { id: runId, head } = this.run;
    const entries = await this.#runtime.store.traces.readFrom({ runId, seq: head + 1 });
    const rival = entries.findLastIndex(({ type }) => !FROM_OUTSIDE.has(type));
    if (rival >= 0) this.rivalAt = head + 1 + rival;
    await this.#take(entries);
  }

  /** Appends what was decided from the run as it stands. If someone else moved first, it folds their move instead. */
  async append(happening: Happening, at: number, fromOutside: boolean = false): Promise<"appended" | "superseded"> {
    const { store, signals, observer } = this.#runtime;
    const { run } = this;
    const { id: runId, head, outcome } = run;
    // The sweeper is not looking at a run that is at rest, so a crash before `settle` must leave a mark to find.
    const entry = { ...happening, at, unsettled: fromOutside || mayBeAtRest(run, at) || undefined };
    // MongoDB's own refusal would look like an outage, and take the rest of its batch with it.
    if (mayBeHuge(entry) && !fitsInDocument(entry))
      throw new Error(`Entry ${head + 1} of ${runId} is too large to store`);

    const result = await store.traces.appendAt({ runId, seq: head + 1 }, entry, this.patienceMs);
    if (result === "superseded") {
      // The caller may hold the only copy of a result, which an outage here must not make it drop.
      await persist(this.patienceMs, () => this.catchUp());
      return result;
    }
    await this.#take([entry]);
    store.tallies.countEntry(run, entry, outcome);
    signals.runChanged(runId);
    observer?.appended(run);
    return result;
  }

  /** Appends what `command` makes of the run, from outside its steps. Whenever someone else gets in first, it is asked again. */
  async change(command: Command): Promise<Happening | undefined> {
    for (;;) {
      const now = Date.now();
      const happening = command(this.run, now);
      if (!happening || (await this.append(happening, now, true)) === "appended") return happening;
    }
  }

  /** An approval has opened or closed, and nobody may have been told. */
  get hasNews(): boolean {
    return this.#newsAt > this.settledAt;
  }

  async #take(entries: Marked<Entry>[]): Promise<void> {
    const { run } = this;
    for (const entry of entries) {
      const whole = entry.type === "equipped" ? await this.#withPlan(entry) : entry;
      if (entry.unsettled) this.marks.push({ seq: run.head + 1, timer: timerOf(run) });
      this.size += sizeOf(entry);
      this.#fold(run, whole);
      if (milestonesAfter(run, run.head - 1).some((news) => "approval" in news)) this.#newsAt = run.head;
    }
  }

  async #withPlan(entry: EntryOf<"equipped">): Promise<Entry> {
    return { ...entry, plan: await persist(this.patienceMs, () => this.#runtime.store.plans.get(entry.planId)) };
  }
}

function mayBeAtRest(run: Run, now: number): boolean {
  return run.outcome !== undefined || run.pending.length > 0 || (run.children.size > 0 && dueAt(run, now) !== now);
}

/** The timer of a paused run, which may be days away. One for a back-off is left to fire. */
function timerOf({ pending }: Run): number | undefined {
  return pending.length > 0 ? Math.min(...pending.flatMap(alarmsOf).map(({ at }) => at)) : undefined;
}

const mayBeHuge = (entry: Entry): boolean => entry.type === "asked" || sizeOf(entry) > 1_000_000;

function sizeOf(entry: Entry): number {
  const overhead = 500;
  if (entry.type === "result") return overhead + entry.output.length;
  if (entry.type === "called") return overhead + entry.call.arguments.length;
  if (entry.type === "reported") return overhead + entry.approvals.length + (entry.result?.output.length ?? 0);
  if (entry.type !== "reply") return overhead;
  const own = overhead + entry.text.length + (entry.native?.length ?? 0);
  return entry.calls.reduce((sum, call) => sum + overhead + call.arguments.length, own);
}
