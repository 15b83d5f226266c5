import { once } from "node:events";
import { Redis, type RedisOptions } from "ioredis";
import type { Logger } from "../log.ts";
import { messageOf } from "../text.ts";

/** Where an installation keeps its jobs. */
export interface RedisPlace {
  url: string;
  prefix: string;
  log: Logger;
}

/** For commands that must fail at once while Redis is away, since MongoDB already holds what they say. */
export const IMPATIENT: RedisOptions = { enableOfflineQueue: false, maxRetriesPerRequest: 0, commandTimeout: 2_000 };
export const PATIENT: RedisOptions = { maxRetriesPerRequest: null };

/** A connection that reconnects for ever, and logs each outage once. */
export function connect({ url, log }: RedisPlace, options: RedisOptions): Redis {
  const redis = new Redis(url, { ...options, retryStrategy: (tries) => Math.min(tries * 50, 500) });
  let isDown = false;
  redis.on("error", (error) => {
    if (!isDown) log.warn(`Redis is unreachable (REDIS_URL): ${messageOf(error)}`);
    isDown = true;
  });
  redis.on("ready", () => {
    isDown = false;
  });
  return redis;
}

/** Resolves once the first try at connecting has gone either way. */
export async function firstTry(redis: Redis): Promise<void> {
  if (redis.status !== "ready") await once(redis, "ready", { signal: AbortSignal.timeout(2_000) }).catch(() => {});
}
