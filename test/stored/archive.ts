// A database as a folder: a file for each collection, with a document of canonical Extended JSON on each line.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import mongoose from "mongoose";
import type { Wire } from "../support/valid-history.ts";

const { MongoClient, BSON } = mongoose.mongo;
const CANONICAL = { relaxed: false };

const folderOf = (format: number) => join(import.meta.dirname, `format-${format}`);

export const storedFormats = (): number[] =>
  readdirSync(import.meta.dirname).flatMap((name) => /^format-(\d+)$/.exec(name)?.slice(1).map(Number) ?? []);

/** What the database's users held and saw on the day that it was written, and its indexes. */
export const readDay = (format: number): Wire => JSON.parse(readFileSync(join(folderOf(format), "day.json"), "utf8"));

/** Throws if the format has a folder already. */
export async function dump(uri: string, format: number, day: object): Promise<void> {
  const folder = folderOf(format);
  mkdirSync(folder);
  await using client = new MongoClient(uri, { promoteValues: false });
  const indexes: Record<string, object[]> = {};
  for (const collection of await client.db().collections()) {
    const documents = await collection.find({}, { sort: { _id: 1 } }).toArray();
    const lines = documents.map((document) => `${BSON.EJSON.stringify(document, CANONICAL)}\n`);
    if (lines.length > 0) writeFileSync(join(folder, `${collection.collectionName}.jsonl`), lines.join(""));
    indexes[collection.collectionName] = await collection.indexes();
  }
  writeFileSync(join(folder, "day.json"), `${JSON.stringify({ ...day, indexes }, null, 2)}\n`);
}

/** With the indexes of that day, which a later release's own must not conflict with. */
export async function restore(uri: string, format: number): Promise<void> {
  const folder = folderOf(format);
  await using client = new MongoClient(uri);
  const indexing = Object.entries<Wire>(readDay(format).indexes).map(([name, indexes]) =>
    client.db().collection(name).createIndexes(indexes),
  );
  await Promise.all(indexing);
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".jsonl"))) {
    const lines = readFileSync(join(folder, file), "utf8").trimEnd().split("\n");
    const documents = lines.map((line) => BSON.EJSON.parse(line, CANONICAL));
    await client.db().collection(basename(file, ".jsonl")).insertMany(documents);
  }
}
