import mongoose from "mongoose";
import { expect, inject, test } from "vitest";
import { openStore } from "../../shared/store/store.ts";
import { startTestApp } from "../support/app.ts";
import { makeCertificates, startReplicaSet, startSentinel } from "../support/clusters.ts";
import { byTurn } from "../support/durability.ts";
import { asks, callsTool, completes } from "../support/replies.ts";
import { eventually } from "../support/waiting.ts";
import { latch, objectiveOf } from "../support/world.ts";

const certificates = await makeCertificates();
const RUNS = 10;

/** One run is paused, and the others are each in a call that must not be repeated, until `release`. */
async function startBusyApp(env: Record<string, string>) {
  const held = latch();
  const scripts = {
    charge: byTurn(callsTool("charge"), completes("Done.")),
    ask: byTurn(asks("Go on?"), completes("Done.")),
  };
  const app = await startTestApp({
    env,
    replies: (request, response) => scripts[objectiveOf(request)](request, response),
    tool: () => held.opened.then(() => ({ charged: true })),
  });
  const tools = [await app.action("charge", { http_method: "POST" })];
  const workflow = await app.workflow({ objective: "charge", tools });
  const paused = (await app.run({ objective: "ask" })).run_id;
  const runIds = await Promise.all(Array.from({ length: RUNS }, () => app.submit(workflow)));
  await app.world.until(() => app.world.toolCalls.length === RUNS);

  return {
    ...app,
    release: held.open,
    submitAnother: async () => void runIds.push(await app.submit(workflow)),
    async expectAllToFinishOnce() {
      await app.ok("POST", `/agents/${paused}/resume`, { approved: true });
      await Promise.all([paused, ...runIds].map((runId) => app.until(runId, "completed")));
      expect(app.world.toolCalls).toHaveLength(runIds.length);
      expect(app.world.modelRequests).toHaveLength(2 * (runIds.length + 1));
    },
  };
}

test.concurrent("a replica set over TLS loses its primary in mid-run, and nothing is lost or repeated", async () => {
  await using mongo = await startReplicaSet(certificates);
  await using app = await startBusyApp({ MONGODB_URI: mongo.url });

  await mongo.killPrimary();
  app.release();
  expect(await app.send("GET", "/health/ready")).toMatchObject({ status: 503 });
  await mongo.electAnother();
  await eventually(() => app.ok("GET", "/health/ready"));
  await app.submitAnother();

  await app.expectAllToFinishOnce();
});

test.concurrent.for(["SIGKILL", "SIGSTOP"])(
  "Redis's primary gets %s in mid-run, and Pawl follows Sentinel to the replica, over TLS",
  async (signal) => {
    await using redis = await startSentinel(certificates);
    await using app = await startBusyApp({ REDIS_URL: redis.url });
    const { signals, redis: place } = app.runtime;
    const heard: string[] = [];
    signals.listen("catalogs", (org) => heard.push(org));
    const noted = () => redis.atReplica.get(`${place.prefix}:sweeper:whole`);
    await eventually(async () => expect(await noted()).not.toBeNull());

    process.kill(redis.primary.pid as number, signal);
    app.release();
    // No Redis hears of this one.
    await app.submitAnother();

    await eventually(async () => expect(await redis.atReplica.info("server")).toContain(`run_id:${await noted()}`));
    await app.expectAllToFinishOnce();
    await eventually(() => signals.tell("catalogs", ["after"]).then(() => expect(heard).toContain("after")));
  },
);

test.concurrent("one Redis over TLS serves, but not under a certificate that the given CA did not sign", async () => {
  await using redis = await startSentinel(certificates);
  await using trusting = await startTestApp({ env: { REDIS_URL: redis.plainUrl }, replies: [completes("Done.")] });
  expect(await trusting.run()).toMatchObject({ status: "completed" });

  const url = new URL(redis.plainUrl);
  url.searchParams.delete("tlsCAFile");
  await using wary = await startTestApp({ env: { REDIS_URL: url.href }, worker: false });
  expect(await wary.ok("GET", "/health/ready")).toMatchObject({ redis: "down" });
  expect(wary.logs.join()).toMatch(/REDIS_URL.*certificate/);
});

test("a URI cannot weaken what a failover relies on", async () => {
  const weak = "w=1&journal=false&readConcernLevel=local&readPreference=secondaryPreferred";
  const store = await openStore(inject("mongoUrl").replace("/?", `/weakened?${weak}&`));
  const client = mongoose.connections.find(({ name }) => name === "weakened")?.getClient();
  const { writeConcern, readConcern, readPreference } = client?.db().collection("traces") ?? {};
  await store.close();

  expect([writeConcern, readConcern, readPreference]).toMatchObject([
    { w: "majority", j: true },
    { level: "majority" },
    { mode: "primary" },
  ]);
});
