import { setTimeout as sleep } from "node:timers/promises";
import mongoose, { type Model } from "mongoose";
import { Refusal } from "../errors.ts";
import { FORMAT } from "../run/entries.ts";

const { MongoError, MongoBulkWriteError, MongoServerError } = mongoose.mongo;
const DUPLICATE_KEY = 11_000;
const RESEND_AFTER_MS = 200;

export type Collection<Document extends { _id: string }> = mongoose.mongo.Collection<Document>;

/** The driver's collection behind a model. The hot path uses it, since hydrating documents costs more than the I/O. */
export function collectionOf<Document extends { _id: string }>(model: Model<Document>): Collection<Document> {
  return model.db.getClient().db(model.db.name).collection<Document>(model.collection.collectionName);
}

/** The range of the ids that start with `prefix`. */
export function startingWith(prefix: string): { $gte: string; $lt: string } {
  return { $gte: prefix, $lt: prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1) };
}

/** In one command, where Mongoose would send one an index. A collection with none is made by its first write. */
export async function createIndexes(model: Model<{ _id: string }>): Promise<void> {
  const indexes = model.schema
    .indexes()
    .map(([key, options]) => ({ ...options, key }) as mongoose.mongo.IndexDescription);
  if (indexes.length > 0) await collectionOf(model).createIndexes(indexes);
}

/** MongoDB could not be reached, or could not serve. A write that ends so may still have been made. */
export function isStoreError(error: unknown): boolean {
  return error instanceof MongoError || error instanceof mongoose.Error;
}

const NO_ANSWER = /^Mongo(ose)?(ServerSelection|WaitQueueTimeout)Error$/;
/** A member that is shutting down, or is not the primary any more. */
const IN_FAILOVER = new Set<unknown>([91, 189, 10_107, 11_600, 11_602, 13_435, 13_436]);

/** No primary answered in time, as opposed to one that turned the connection down. */
export function isUnreachable(error: unknown): boolean {
  if (error instanceof MongoServerError) return IN_FAILOVER.has(error.code);
  return error instanceof mongoose.mongo.MongoNetworkError || (error instanceof Error && NO_ANSWER.test(error.name));
}

const MAX_DOCUMENT_BYTES = 16_000_000;

export function fitsInDocument(document: object): boolean {
  return mongoose.mongo.BSON.calculateObjectSize(document) <= MAX_DOCUMENT_BYTES;
}

export function isDuplicateKey(error: unknown): boolean {
  return error instanceof MongoServerError && error.code === DUPLICATE_KEY;
}

/** For each document, whether it went in; false means that its id is taken. Throws if any outcome is unknown. */
export async function insertEach<Document extends { _id: string }>(
  collection: Collection<Document>,
  documents: Document[],
): Promise<boolean[]> {
  const inserted = documents.map(() => true);
  try {
    await collection.insertMany(documents as mongoose.mongo.OptionalUnlessRequiredId<Document>[], { ordered: false });
  } catch (error) {
    if (!(error instanceof MongoBulkWriteError) || error.result.getWriteConcernError()) throw error;
    const duplicates = [error.writeErrors].flat().filter(({ code }) => code === DUPLICATE_KEY);
    if (duplicates.length + error.result.insertedCount !== documents.length) throw error;
    for (const { index } of duplicates) inserted[index] = false;
  }
  return inserted;
}

/** Repeats an idempotent operation through an outage, for as long as `patienceMs`. */
export async function persist<T>(patienceMs: number, operation: () => Promise<T>): Promise<T> {
  const giveUpAt = Date.now() + patienceMs;
  for (;;) {
    try {
      return await operation();
    } catch (error) {
      if (!isStoreError(error) || Date.now() >= giveUpAt) throw error;
      await sleep(RESEND_AFTER_MS);
    }
  }
}

class NewerFormat extends Refusal {
  constructor(id: string, format: number) {
    super("unavailable", `${id} is stored in format ${format}, and this Pawl reads up to ${FORMAT}: upgrade it.`);
  }
}

/** For work that goes by a query and opens no run, such as deleting for age. */
export const READABLE = { format: { $lte: FORMAT } };

export function assertReadable({ _id, format }: { _id: string; format: number }): void {
  if (format > FORMAT) throw new NewerFormat(_id, format);
}
