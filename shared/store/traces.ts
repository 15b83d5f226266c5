import { randomBytes } from "node:crypto";
import { batcher } from "../batcher.ts";
import { Refusal } from "../errors.ts";
import { type Entry, FORMAT } from "../run/entries.ts";
import type { Blank, TraceDocument } from "./documents.ts";
import { assertReadable, type Collection, insertEach, persist, startingWith } from "./mongo.ts";

/** An entry's place: `seq` counts from 1. */
export interface Position {
  runId: string;
  seq: number;
}

const traceId = ({ runId, seq }: Position): string => `${runId}:${String(seq).padStart(7, "0")}`;
const rangeFrom = (start: Position): object => ({ ...startingWith(`${start.runId}:`), $gte: traceId(start) });
const runIdOf = (id: string): string => id.slice(0, id.lastIndexOf(":"));

export type Marked<Of> = Of & Pick<TraceDocument, "unsettled">;

type StoredEntry = Exclude<TraceDocument, Blank>;

export class RunDeleted extends Refusal {
  readonly runId: string;

  constructor(runId: string) {
    super("not_found", `The run ${runId} has been deleted.`);
    this.runId = runId;
  }
}

/** Up to so many ranges are read outright, which saves a round trip. */
const FEW = 8;

const TOKEN_PREFIX = randomBytes(6).toString("base64url");
let tokensMade = 0;

/** The append-only log of every run. Appends and reads of different runs share round trips. */
export class Traces {
  readonly #collection: Collection<TraceDocument>;
  readonly #insert = batcher((documents: TraceDocument[]) => insertEach(this.#collection, documents));
  readonly #readFrom = batcher((starts: Position[]) => this.#findRanges(starts));

  constructor(collection: Collection<TraceDocument>) {
    this.#collection = collection;
  }

  /**
   * Inserts the entry at its number, unless someone else has. The caller must not send the next before this returns.
   * Throws if MongoDB is away for longer than `patienceMs`, and then nobody knows whether the entry is there.
   */
  appendAt(position: Position, entry: Marked<Entry | Blank>, patienceMs: number): Promise<"appended" | "superseded"> {
    const token = TOKEN_PREFIX + (tokensMade++).toString(36);
    const document: TraceDocument = {
      ...entry,
      _id: traceId(position),
      format: FORMAT,
      token,
    };

    // After a time-out, finding nothing proves nothing: the write may be on its way. Only sending it again settles it.
    return persist(patienceMs, async () => {
      while (!(await this.#insert(document))) {
        const winner = await this.#collection.findOne({ _id: document._id }, { projection: { token: 1 } });
        if (winner) return winner.token === token ? "appended" : "superseded";
      }
      return "appended";
    });
  }

  /** The number of the run's last entry. */
  async headOf(runId: string): Promise<number> {
    const last = await this.#collection.findOne(
      { _id: rangeFrom({ runId, seq: 1 }) },
      { projection: { _id: 1 }, sort: { _id: -1 } },
    );
    return last ? Number(last._id.slice(runId.length + 1)) : 0;
  }

  /** The entries from this position on. */
  async readFrom(start: Position): Promise<StoredEntry[]> {
    const documents = await this.#readFrom(start);
    documents.forEach(assertReadable);
    if (!documents.every((document) => document.type !== "blank")) throw new RunDeleted(start.runId);
    // A read that spans a write can miss an entry and see its successor. The rest will come with the next read.
    const gap = documents.findIndex(({ _id }, index) => _id !== traceId({ ...start, seq: start.seq + index }));
    return gap < 0 ? documents : documents.slice(0, gap);
  }

  /** Of many, nearly all are empty, which the index alone can tell at a fraction of the cost. */
  async #withEntries(starts: Position[]): Promise<Position[]> {
    const ids = starts.map(traceId);
    const options = { projection: { _id: 1 }, batchSize: ids.length + 1 };
    const found = await this.#collection.find({ _id: { $in: ids } }, options).toArray();
    const existing = new Set(found.map(({ _id }) => _id));
    return starts.filter((start) => existing.has(traceId(start)));
  }

  async #findRanges(starts: Position[]): Promise<TraceDocument[][]> {
    const ranges = (starts.length > FEW ? await this.#withEntries(starts) : starts).map((start) => ({
      _id: rangeFrom(start),
    }));
    if (ranges.length === 0) return starts.map(() => []);
    const found = await this.#collection.find({ $or: ranges }, { sort: { _id: 1 }, batchSize: 10_000 }).toArray();
    const byRun = new Map(starts.map(({ runId }) => [runId, [] as TraceDocument[]]));
    for (const document of found) byRun.get(runIdOf(document._id))?.push(document);
    return starts.map((start) => {
      const first = traceId(start);
      return byRun.get(start.runId)?.filter(({ _id }) => _id >= first) ?? [];
    });
  }

  /** Takes the run's next number for a blank, which nobody can read past. Its mark has a worker finish the deletion. */
  sealAt(position: Position): Promise<"appended" | "superseded"> {
    return this.appendAt(position, { type: "blank", at: Date.now(), unsettled: true }, 0);
  }

  /** Seals the trace, and leaves nothing of its entries but their ids. */
  async blank(runId: string): Promise<void> {
    while ((await this.sealAt({ runId, seq: (await this.headOf(runId)) + 1 })) === "superseded");
    const blank = { _id: "$_id", format: FORMAT, type: "blank" };
    await this.#collection.updateMany({ _id: rangeFrom({ runId, seq: 1 }) }, [{ $replaceWith: blank }]);
  }

  async removeAll(runId: string): Promise<void> {
    await this.#collection.deleteMany({ _id: rangeFrom({ runId, seq: 1 }) });
  }

  /** Only to be called once the projection has been written at these entries or later. */
  clearUnsettled(runId: string, entries: Pick<Position, "seq">[]): Promise<void> {
    return this.#clear(entries.map(({ seq }) => traceId({ runId, seq })));
  }

  readonly #clear = batcher(async (ids: string[][]): Promise<undefined[]> => {
    await this.#collection.updateMany({ _id: { $in: ids.flat() } }, { $unset: { unsettled: "" } });
    return [];
  });

  /** A page of the runs with an unsettled entry from before `time`. `last` is where the next page starts. */
  async unsettledRuns(
    time: number,
    after: string | undefined,
    limit: number,
  ): Promise<{ runIds: string[]; last?: string }> {
    const found = await this.#collection
      .find({ unsettled: true, _id: { $gt: after ?? "" } }, { projection: { at: 1 }, sort: { _id: 1 }, limit })
      .toArray();
    const runIds = found.filter(({ at }) => at <= time).map(({ _id }) => runIdOf(_id));
    return { runIds, last: found[limit - 1]?._id };
  }
}
