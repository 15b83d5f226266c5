import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, test } from "vitest";
import { isStoreError } from "../../shared/store/mongo.ts";
import { apiClient } from "../support/api.ts";
import { ORG } from "../support/app.ts";
import { byTurn, startInspectedApp } from "../support/durability.ts";
import { startMongoProxy } from "../support/mongo-proxy.ts";
import { spawnIngress, spawnPawl, spawnWorker } from "../support/processes.ts";
import { asks, callsTool, completes } from "../support/replies.ts";
import { startMongo, startRedis } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";
import { latch, objectiveOf, turnOf } from "../support/world.ts";

async function behindProxy(fault: "cut" | "freeze") {
  const proxy = await startMongoProxy(inject("mongoUrl"));
  return { ...proxy, halt: proxy[fault], resume: proxy.mend, place: { via: proxy.url } };
}

const MONGO_FAULTS = {
  killed: () => startMongo().then((mongo) => ({ ...mongo, place: { mongoUrl: mongo.url } })),
  "cut off": () => behindProxy("cut"),
  frozen: () => behindProxy("freeze"),
};

/** Runs that an outage catches in each state. Those that think and call are let go by `release`. */
async function startBusyApp(place: object) {
  const held = latch();
  const scripts = {
    thinking: byTurn(() => held.opened.then(() => completes("Done."))),
    calling: byTurn(callsTool("charge"), completes("Done.")),
    asking: byTurn(asks("Go on?"), completes("Done.")),
    new: byTurn(completes("Done.")),
  };
  const app = await startInspectedApp({
    ...place,
    worker: false,
    replies: (request, response) => scripts[objectiveOf(request)](request, response),
    tool: () => held.opened.then(() => ({ charged: true })),
  });
  const worker = await spawnWorker(app.env);
  const asking = (await app.run({ objective: "asking" })).run_id;
  const thinking = await app.start({ objective: "thinking" });
  const calling = await app.start({ objective: "calling", tools: [await app.postAction("charge")] });
  await app.world.until(() => app.world.modelRequests.length === 3 && app.world.toolCalls.length === 1);

  function expectNothingRedone() {
    const turns = (objective: string) =>
      app.world.modelRequests.filter((request) => objectiveOf(request) === objective).map(turnOf);
    expect([turns("thinking"), turns("calling"), turns("new")]).toEqual([[0], [0, 1], [0]]);
    expect(app.world.toolCalls).toHaveLength(1);
  }
  const dispose = () => worker.kill().then(app[Symbol.asyncDispose]);
  return { ...app, asking, thinking, calling, release: held.open, expectNothingRedone, [Symbol.asyncDispose]: dispose };
}

describe.concurrent("with MongoDB", () => {
  test.for(Object.keys(MONGO_FAULTS))("%s, the ingress answers 503 and a worker keeps what it holds", async (fault) => {
    await using mongo = await MONGO_FAULTS[fault]();
    await using app = await startBusyApp(mongo.place);
    const execute = `/workflows/${await app.workflow({ objective: "new" })}/execute`;
    const sameKey = { "idempotency-key": "order-17" };

    await mongo.halt();
    app.release();
    const sentAt = Date.now();
    const replies = await Promise.all([
      app.send("POST", execute, {}, sameKey),
      app.send("POST", `/agents/${app.asking}/resume`, { approved: true }),
      app.send("POST", "/org-config", { key: "shop:token", value: "a token for the shop" }),
      app.send("GET", `/runs/${app.calling}/status`),
      app.send("GET", "/runs"),
      app.send("GET", "/health/ready"),
    ]);
    const waited = Date.now() - sentAt;
    const health = await app.send("GET", "/health");
    // Longer than any one try of the driver's.
    await sleep(5_000 - waited);
    await mongo.resume();

    expect(waited).toBeLessThan(10_000);
    expect(health.status).toBe(200);
    for (const reply of replies) {
      expect(reply).toMatchObject({ status: 503, body: { error: { message: expect.stringContaining("MongoDB") } } });
    }
    await app.until(app.asking, "paused");
    const { run_id } = await app.ok("POST", execute, {}, sameKey);
    await Promise.all([app.thinking, app.calling, run_id].map((runId) => app.until(runId, "completed")));
    app.expectNothingRedone();
  });

  // The driver waits for ever on a socket that is closed already, or lets its EPIPE through, which counts as a bug.
  test("closing a connection just as a query is written to it, the query ends or counts as an outage", async () => {
    await using mongo = await behindProxy("cut");
    await using app = await startInspectedApp({ ...mongo.place, worker: false });
    const { store } = app.runtime;

    for (const turnsLater of [0, 1, 2]) {
      for (const query of [() => store.runs.get("run_unknown"), () => store.ping()]) {
        await eventually(store.ping);
        await nextTurn();
        mongo.hangUp();
        for (let turn = 0; turn < turnsLater; turn++) await nextTurn();
        const ending = query().catch((error) => (isStoreError(error) ? undefined : error));
        expect(await Promise.race([ending, sleep(10_000, "no end")])).toBeUndefined();
      }
    }
  });

  test("away at the start, a worker says so and waits for it", async () => {
    await using mongo = await behindProxy("cut");
    await using app = await startInspectedApp({ ...mongo.place, worker: false, replies: [completes("Done.")] });
    const runId = await app.start();

    mongo.halt();
    await using worker = spawnPawl(["worker"], app.env);
    await worker.says(/MONGODB_URI/).finally(mongo.resume);

    await app.until(runId, "completed");
  });
});

describe.concurrent("with Redis", () => {
  test("stopped for ten seconds and back empty, every run goes on, is decided or expires", async () => {
    await using redis = await startRedis();
    await using app = await startBusyApp({ redisUrl: redis.url });
    const pause = async (approval = {}) => (await app.run({ objective: "asking", approval })).run_id;
    const decidedLater = await pause();
    const expiringAfter = await pause({ timeout_seconds: 13, on_timeout: "fail" });
    const expiringDuring = await pause({ timeout_seconds: 5, on_timeout: "fail" });

    await redis.halt();
    app.release();
    await app.approve(app.asking);
    const accepted = await app.start({ objective: "new" });
    expect(await app.status(accepted)).toMatchObject({ status: "running", waiting_on: "queue" });
    await sleep(10_000);
    await redis.resume();
    await app.approve(decidedLater);

    for (const runId of [app.thinking, app.calling, app.asking, decidedLater, accepted]) {
      await app.until(runId, "completed");
    }
    for (const runId of [expiringDuring, expiringAfter]) {
      expect(await app.until(runId, "failed")).toMatchObject({ error: { code: "approval_expired" } });
    }
    app.expectNothingRedone();
  });

  test("away from the start, a run is accepted, outlives its ingress, and starts when Redis comes", async () => {
    await using redis = await startRedis();
    await using app = await startInspectedApp({ redisUrl: redis.url, worker: false, replies: [completes("Done.")] });
    const workflow = await app.workflow();
    const key = await app.runtime.store.keys.create(ORG, ["run"]);
    await redis.halt();

    await using _worker = await spawnWorker(app.env);
    await using ingress = await spawnIngress(app.env);
    const api = apiClient(ingress.url, { authorization: `Bearer ${key}` });
    expect(await api.ok("GET", "/health/ready")).toMatchObject({ redis: "down" });
    const runId = await api.submit(workflow);
    await ingress.kill();
    await redis.resume();

    await app.until(runId, "completed");
    await eventually(async () => expect(await app.jobs()).toEqual([]));
  });
});
