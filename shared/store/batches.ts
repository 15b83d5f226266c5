import type { mongo } from "mongoose";
import type { Batch, Chore } from "../batch/batch.ts";
import type { Tally } from "../batch/tally.ts";
import type { RunStart } from "../run/state.ts";
import { type Collection, insertEach, startingWith } from "./mongo.ts";
import { type Bookmark, findPage } from "./page.ts";

/** A request's rows. They are accepted whole, by one write, and kept on the batch until each has its run. */
export interface Addition {
  offset: number;
  from: number;
  /** A JSON array. */
  inputs: string;
  planId: string;
  workflow: RunStart["workflow"];
  receipt?: ReceiptDocument;
}

export interface BatchDocument extends Batch {
  /** How many rows the request that made it had. */
  firstRows: number;
  /** Goes up when rows or a chore come or go. */
  revision: number;
  /** How often its ledger was written. */
  ledgerVersion?: number;
  /** The tallies that `tally` is the sum of, by the block's number, and how often they were saved. */
  blocks: Record<string, Tally>;
  countings: number;
  /** None of its rows has a run, any more or as yet. */
  emptied: boolean;
  /** When a worker should look at it. Whoever is working on it keeps this a little ahead. */
  dueAt?: number;
  /** A `batch.completed` that may not be on the delivery queue yet. */
  owed?: { id: string; body: string };
}

/** Where the rows of a request with an Idempotency-Key went. */
export interface ReceiptDocument {
  _id: string;
  offset: number;
  rows: number;
  /** The batch's, before the rows were added. */
  revision: number;
}

type Filter = mongo.Filter<BatchDocument>;
type Update = mongo.UpdateFilter<BatchDocument>;

/** Whoever works on a batch is taken for dead after this long without progress. */
const LEASE_MS = 5_000;
const WITHOUT_INPUTS = { "adding.inputs": 0 };

export const newLease = (): number => Date.now() + LEASE_MS;

/** A method that changes a batch gives it as it then stands, or null if someone else moved first. */
export class Batches {
  readonly #collection: Collection<BatchDocument>;
  readonly #receipts: Collection<ReceiptDocument>;

  constructor(collection: Collection<BatchDocument>, receipts: Collection<ReceiptDocument>) {
    this.#collection = collection;
    this.#receipts = receipts;
  }

  /** False if there already is a batch with its id. */
  async insert(batch: BatchDocument): Promise<boolean> {
    return (await insertEach(this.#collection, [batch])).includes(true);
  }

  get(id: string): Promise<BatchDocument | null> {
    return this.#collection.findOne({ _id: id }, { projection: WITHOUT_INPUTS });
  }

  /** Newest first. */
  list(org: string, after: Bookmark | undefined, limit: number): Promise<Batch[]> {
    return findPage(this.#collection, { org }, { key: "createdAt", order: -1, after, limit })
      .project<Batch>({ ...WITHOUT_INPUTS, blocks: 0 })
      .toArray();
  }

  /** Takes the batch that has been due longest. */
  claimDue(now: number): Promise<BatchDocument | null> {
    return this.#collection.findOneAndUpdate(
      { dueAt: { $lte: now } },
      { $set: { dueAt: newLease() } },
      { sort: { dueAt: 1 }, projection: WITHOUT_INPUTS, returnDocument: "after" },
    );
  }

  async restIfUnchanged({ _id, revision }: BatchDocument): Promise<void> {
    await this.#collection.updateOne({ _id, revision, owed: { $exists: false } }, { $unset: { dueAt: "" } });
  }

  /** Leaves the rest of its work to the next worker that looks. */
  async handOn({ _id }: Batch): Promise<void> {
    await this.#collection.updateOne({ _id }, { $set: { dueAt: Date.now() } });
  }

  expectRows({ _id }: Batch, expectedRows: number): Promise<BatchDocument | null> {
    return this.#revise({ _id }, { $max: { expectedRows } });
  }

  addIfUnchanged({ _id, revision }: BatchDocument, adding: Addition, rows: number): Promise<BatchDocument | null> {
    return this.#revise(
      { _id, revision },
      { $set: { adding, rows: adding.offset + rows, emptied: false, dueAt: newLease() }, $unset: { completedAt: "" } },
    );
  }

  /** Undefined once the batch is through with these rows. */
  async additionOf({ _id, adding }: Batch): Promise<Addition | undefined> {
    const filter = { _id, "adding.offset": adding?.offset };
    return (await this.#collection.findOne<{ adding: Addition }>(filter, { projection: { adding: 1 } }))?.adding;
  }

  async advanceAddition({ _id }: Batch, { offset }: Addition, from: number): Promise<void> {
    const progress = { $max: { "adding.from": from }, $set: { dueAt: newLease() } };
    await this.#collection.updateOne({ _id, "adding.offset": offset }, progress);
  }

  async endAddition({ _id }: Batch, { offset, receipt }: Addition): Promise<void> {
    if (receipt) await insertEach(this.#receipts, [receipt]);
    await this.#revise({ _id, "adding.offset": offset }, { $set: { dueAt: Date.now() }, $unset: { adding: "" } });
  }

  receipt(id: string): Promise<ReceiptDocument | null> {
    return this.#receipts.findOne({ _id: id });
  }

  async choreOf(id: string): Promise<Chore | undefined> {
    return (await this.#collection.findOne({ _id: id }, { projection: { chore: 1 } }))?.chore;
  }

  /** It takes the place of any other chore. */
  beginChoreUnlessCancelled({ _id }: Pick<Batch, "_id">, chore: Chore): Promise<BatchDocument | null> {
    const cancelledAt = chore.kind === "cancel" ? chore.at : undefined;
    return this.#revise(
      { _id, cancelledAt: { $exists: false } },
      { $set: { chore, cancelledAt, dueAt: newLease() }, $unset: { completedAt: "" } },
    );
  }

  /** Ends the chore if `from` is past the last row. */
  advanceChore({ _id, rows, chore }: Batch, from: number): Promise<BatchDocument | null> {
    const filter = { _id, "chore.id": chore?.id };
    if (from >= rows) return this.#revise(filter, { $set: { dueAt: Date.now() }, $unset: { chore: "" } });
    return this.#change(filter, { $max: { "chore.from": from }, $set: { dueAt: newLease() } });
  }

  /** `reopens`: it had completed, and its rows are at work again. */
  saveCountIfLatest(
    { _id, rows, countings, blocks, tally }: BatchDocument,
    reopens: boolean,
  ): Promise<BatchDocument | null> {
    const emptied = tally.counts.deleted === rows;
    const update = { $set: { blocks, tally, emptied }, $inc: { countings: 1 } };
    const filter = { _id, countings, ...(emptied && { rows }) };
    return this.#change(filter, reopens ? { ...update, $unset: { completedAt: "" } } : update);
  }

  completeIfUnchanged(
    { _id, revision, countings, completedAt }: BatchDocument,
    owed: BatchDocument["owed"],
  ): Promise<BatchDocument | null> {
    return this.#revise({ _id, revision, countings }, { $set: { completedAt, owed, dueAt: Date.now() } });
  }

  async clearOwed({ _id, owed }: BatchDocument): Promise<void> {
    await this.#collection.updateOne({ _id, "owed.id": owed?.id }, { $unset: { owed: "" } });
  }

  /** The batches from before `time` that have no runs left. */
  emptiedBy(time: number, limit: number): Promise<BatchDocument[]> {
    const filter = { emptied: true, createdAt: { $lt: time }, dueAt: { $exists: false } };
    return this.#collection.find(filter, { limit }).toArray();
  }

  async removeIfUnchanged({ _id, revision }: BatchDocument): Promise<void> {
    await this.#receipts.deleteMany({ _id: startingWith(`${_id}.`), revision: { $lt: revision } });
    await this.#collection.deleteOne({ _id, revision });
  }

  #revise(filter: Filter, update: Update): Promise<BatchDocument | null> {
    return this.#change(filter, { ...update, $inc: { revision: 1 } });
  }

  #change(filter: Filter, update: Update): Promise<BatchDocument | null> {
    return this.#collection.findOneAndUpdate(filter, update, { projection: WITHOUT_INPUTS, returnDocument: "after" });
  }
}
