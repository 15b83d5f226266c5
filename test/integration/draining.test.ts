import { describe, expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { ORG } from "../support/app.ts";
import { byTurn, hangs, startInspectedApp } from "../support/durability.ts";
import { spawnIngress, spawnWorker } from "../support/processes.ts";
import { callsTool, completes } from "../support/replies.ts";
import { startRedis } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";
import { latch } from "../support/world.ts";

const chargesOnce = byTurn(callsTool("charge"), completes("Charged."));
/** A process that only gave up at this limit would time the test out. */
const UNHURRIED = { PAWL_DRAIN_SECONDS: "600" };

describe.concurrent("on SIGTERM", () => {
  test.for(["up", "down"])(
    "with Redis %s, a worker records the call in hand and begins nothing more",
    async (state) => {
      const charged = latch();
      await using redis = await startRedis();
      await using app = await startInspectedApp({
        redisUrl: redis.url,
        worker: false,
        replies: chargesOnce,
        tool: () => charged.opened.then(() => ({ charged: true })),
      });
      await using worker = await spawnWorker({ ...app.env, ...UNHURRIED });
      const runId = await app.start({ tools: [await app.postAction("charge")] });
      await app.world.until(() => app.world.toolCalls.length === 1);

      if (state === "down") await redis.halt();
      worker.signal("SIGTERM");
      await worker.says(/draining/);
      charged.open();

      expect(await worker.ended).toMatchObject({ code: 0 });
      expect(await app.entryTypes(runId)).toEqual(["reply", "result"]);
      expect(app.world.modelRequests).toHaveLength(1);

      if (state === "down") await redis.resume();
      await app.addWorker();
      await app.until(runId, "completed");
      expect(app.world.toolCalls).toHaveLength(1);
    },
  );

  test("a worker leaves a step that outlasts PAWL_DRAIN_SECONDS, and says so", async () => {
    await using app = await startInspectedApp({ worker: false, replies: hangs });
    await using worker = await spawnWorker({ ...app.env, PAWL_DRAIN_SECONDS: "1" });
    const runId = await app.start();
    await app.world.until(() => app.world.modelRequests.length === 1);

    expect(await worker.drain()).toMatchObject({ code: 0, stderr: expect.stringContaining("PAWL_DRAIN_SECONDS") });
    expect(await app.status(runId)).toMatchObject({ status: "running" });
  });

  test("an ingress answers those who wait on a run, and ends their streams", async () => {
    await using app = await startInspectedApp({ worker: false });
    await using ingress = await spawnIngress({ ...app.env, ...UNHURRIED });
    const key = await app.runtime.store.keys.create(ORG, ["run", "read"]);
    const api = apiClient(ingress.url, { authorization: `Bearer ${key}` });
    const waiting = api.ok("POST", `/workflows/${await app.workflow()}/execute?wait=600`, {});
    await eventually(async () => expect(await app.listed("running")).toHaveLength(1));
    const [runId] = await app.listed("running");
    const stream = api.events(runId);
    await stream.next();

    expect(await ingress.drain()).toMatchObject({ code: 0 });

    expect(await waiting).toMatchObject({ run_id: runId, status: "running" });
    expect(await stream.next()).toMatchObject({ done: true });
  });
});
