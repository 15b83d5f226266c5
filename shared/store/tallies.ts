import type { Entry } from "../run/entries.ts";
import type { Outcome, Run } from "../run/state.ts";
import { DAY_MS } from "../time.ts";
import type { Counts, TallyDocument } from "./documents.ts";
import type { Collection } from "./mongo.ts";

const SLOT_MS = 300_000;
const FLUSH_MS = 2_000;
const KEPT_MS = 35 * DAY_MS;

export const noCounts = (): Counts => ({
  started: 0,
  retried: 0,
  completed: 0,
  failed: 0,
  cancelled: 0,
  condition_not_met: 0,
  tokens: 0,
  unpriced_tokens: 0,
  cost_usd: 0,
});

/**
 * What happened in each five minutes, for charts. A process counts only what it has itself written, and one writer wins
 * each run and each entry, so nothing counts twice. It writes every two seconds, which a crash or an outage can lose.
 */
export class Tallies {
  readonly #collection: Collection<TallyDocument>;
  /** By slot, then by organisation. */
  readonly #unwritten = new Map<number, Map<string, Counts>>();
  #timer: NodeJS.Timeout | undefined;

  constructor(collection: Collection<TallyDocument>) {
    this.#collection = collection;
  }

  countStart(org: string, at: number): void {
    this.#countsAt(org, at).started++;
  }

  /** `entry` has just been folded, and `before` is the outcome that it found. */
  countEntry({ org, outcome }: Run, entry: Entry, before: Outcome | undefined): void {
    if (outcome && !before) this.#countsAt(org, entry.at)[outcome.status]++;
    if (before && !outcome) this.#countsAt(org, entry.at).retried++;
    // A child's report repeats what the child has counted.
    const spend = "spend" in entry && entry.type !== "reported" && entry.spend;
    if (!spend) return;
    const counts = this.#countsAt(org, entry.at);
    counts.tokens += spend.input + spend.output;
    if (spend.usd === null) counts.unpriced_tokens += spend.input + spend.output;
    else counts.cost_usd += spend.usd;
  }

  #countsAt(org: string, at: number): Counts {
    const slot = Math.floor(at / SLOT_MS);
    const known = this.#unwritten.get(slot)?.get(org);
    if (known) return known;
    const counts = noCounts();
    this.#unwritten.set(slot, (this.#unwritten.get(slot) ?? new Map()).set(org, counts));
    this.#timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref();
    return counts;
  }

  /** A write that fails may still have been made, so it is not sent again. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const updates = [...this.#unwritten].flatMap(([slot, byOrg]) =>
      [...byOrg].map(([org, counts]) => {
        const update = { $inc: { ...counts }, $setOnInsert: { slot, expiresAt: new Date(slot * SLOT_MS + KEPT_MS) } };
        return { updateOne: { filter: { _id: idOf(org, slot) }, update, upsert: true } };
      }),
    );
    this.#unwritten.clear();
    if (updates.length > 0) await this.#collection.bulkWrite(updates, { ordered: false }).catch(() => {});
  }

  /** The counts from `since` on, summed by the start of each step. Both are multiples of a slot. */
  async sums(org: string, since: number, stepMs: number): Promise<Map<number, Counts>> {
    const first = since / SLOT_MS;
    const step = { $floor: { $divide: [{ $subtract: ["$slot", first] }, stepMs / SLOT_MS] } };
    const sums = Object.keys(noCounts()).map((name) => [name, { $sum: `$${name}` }]);
    const rows = await this.#collection
      .aggregate<Counts & { _id: number }>([
        { $match: { _id: { $gte: idOf(org, first), $lte: idOf(org, 999_999_999) } } },
        { $group: { _id: step, ...Object.fromEntries(sums) } },
      ])
      .toArray();
    return new Map(rows.map(({ _id, ...counts }) => [since + _id * stepMs, counts]));
  }
}

/** Sorts by time within an organisation, so no other index is needed. */
const idOf = (org: string, slot: number): string => `${org}/${`${slot}`.padStart(9, "0")}`;
