// To create a database's collections and indexes costs more than most tests do, so one that is done with is emptied and used again.
import { randomUUID } from "node:crypto";
import { Redis } from "ioredis";
import mongoose from "mongoose";
import { inject } from "vitest";

const spare: string[] = [];
let shared: { mongo: mongoose.mongo.MongoClient; redis: Redis } | undefined;

export const newDatabaseName = () => `test_${randomUUID().slice(0, 8)}`;

export function databaseOn(serverUrl: string, name: string) {
  return Object.assign(new URL(serverUrl), { pathname: `/${name}` }).href;
}

/** A database on the shared MongoDB with no document in it, and no key in the shared Redis. */
export async function borrowDatabase() {
  const used = spare.shift();
  const name = used && (await empty(used)) ? used : newDatabaseName();
  return { uri: databaseOn(inject("mongoUrl"), name), giveBack: () => void spare.push(name) };
}

/** False if some Pawl is still at work on it, which its subscriptions tell. */
async function empty(name: string): Promise<boolean> {
  shared ??= { mongo: new mongoose.mongo.MongoClient(inject("mongoUrl")), redis: new Redis(inject("redisUrl")) };
  const { mongo, redis } = shared;
  const its = `pawl:${name}:*`;
  if ((await redis.pubsub("CHANNELS", its)).length > 0) return false;
  const [keys, collections] = await Promise.all([redis.keys(its), mongo.db(name).collections()]);
  if (keys.length > 0) await redis.del(keys);
  await Promise.all(
    collections.map((one) => (one.collectionName === "system.profile" ? one.drop() : one.deleteMany())),
  );
  return true;
}
