import { Queue } from "bullmq";
import { Redis } from "ioredis";
import mongoose from "mongoose";
import { inject } from "vitest";
import { QUEUE_NAME } from "../../shared/queue/jobs.ts";
import { startTestApp } from "./app.ts";
import { databaseOn, newDatabaseName } from "./databases.ts";
import type { Wire } from "./valid-history.ts";
import { type Responder, type Script, turnOf } from "./world.ts";

/** A model that goes by the conversation, so it serves any number of runs and may be asked the same thing again. */
export function byTurn(...replies: (object | Responder)[]): Responder {
  return (request, response) => {
    const reply = replies[turnOf(request)];
    return typeof reply === "function" ? reply(request, response) : reply;
  };
}

/** Answers the first request in one way, and all later ones in another. */
export function firstThen(first: Responder, later: object): Responder {
  let requests = 0;
  return (request, response) => (requests++ === 0 ? first(request, response) : later);
}

export const hangs: Responder = () => {};

interface Options extends Script {
  mongoUrl?: string;
  redisUrl?: string;
  /** The address of a proxy through which Pawl reaches MongoDB. The test itself looks past it. */
  via?: string;
  worker?: boolean;
  env?: Record<string, string>;
}

/** A test app with a view into its stores. */
export async function startInspectedApp(options: Options = {}) {
  const { mongoUrl, redisUrl, via = mongoUrl, env, ...rest } = options;
  const stores = {
    ...(via && { MONGODB_URI: databaseOn(via, newDatabaseName()) }),
    ...(redisUrl && { REDIS_URL: redisUrl }),
  };
  const app = await startTestApp({ ...rest, env: { ...stores, ...env } });
  const mongo = new mongoose.mongo.MongoClient(mongoUrl ?? inject("mongoUrl"));
  const db = mongo.db(app.runtime.store.name);
  const redis = new Redis(redisUrl ?? inject("redisUrl"), { maxRetriesPerRequest: null, retryStrategy: () => 100 }).on(
    "error",
    () => {},
  );
  const queue = new Queue(QUEUE_NAME, { connection: redis, prefix: app.runtime.redis.prefix }).on("error", () => {});

  const traceOf = (runId: string): Promise<Wire[]> =>
    db
      .collection<Wire>("traces")
      .find({ _id: { $regex: `^${runId}:` } }, { sort: { _id: 1 } })
      .toArray();

  return {
    ...app,
    db,
    redis,
    traceOf,
    entryTypes: async (runId: string) => (await traceOf(runId)).map(({ type }) => type),

    /** Starts a run of one ReAct step, and gives its id. */
    start: async (properties = {}) => app.submit(await app.workflow(properties)),

    /** An action that is not safe to repeat. */
    postAction: (action: string, fields = {}) => app.action(action, { http_method: "POST", ...fields }),

    approve: (runId: string) => app.ok("POST", `/agents/${runId}/resume`, { approved: true }),

    /** The runs that the projection has under this status. */
    listed: async (status: string): Promise<string[]> =>
      (await app.ok("GET", `/runs?status=${status}&limit=500`)).data.map(({ run_id }: Wire) => run_id),

    /** Every job in Redis. */
    async jobs() {
      const states = ["active", "waiting", "prioritized", "delayed", "completed", "failed"] as const;
      const found = await Promise.all(states.map((state) => queue.getJobs(state)));
      return states.flatMap((state, index) =>
        found[index].filter(Boolean).map(({ id, name, data, priority }) => ({ id, name, state, data, priority })),
      );
    },

    async [Symbol.asyncDispose]() {
      redis.disconnect();
      await mongo.close();
      await app[Symbol.asyncDispose]();
    },
  };
}

export type InspectedApp = Awaited<ReturnType<typeof startInspectedApp>>;
