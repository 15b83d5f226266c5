import type {} from "vitest";
import type { TestProject } from "vitest/node";
import { startMongo, startRedis } from "./stores.ts";

declare module "vitest" {
  interface ProvidedContext {
    mongoUrl: string;
    redisUrl: string;
  }
}

/** Starts the pair of stores that the integration tests share. A test that halts or wipes a store starts its own. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const [mongo, redis] = await Promise.all([startMongo(), startRedis()]);
  project.provide("mongoUrl", mongo.url);
  project.provide("redisUrl", redis.url);
  return async () => {
    await Promise.all([mongo.stop(), redis.stop()]);
  };
}
