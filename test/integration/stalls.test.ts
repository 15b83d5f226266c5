import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, test, vi } from "vitest";
import { Desk } from "../../services/worker/desk.ts";
import { Runs } from "../../shared/store/runs.ts";
import { databaseOn } from "../support/databases.ts";
import { byTurn, firstThen, startInspectedApp } from "../support/durability.ts";
import { startMongoProxy } from "../support/mongo-proxy.ts";
import { spawnWorker } from "../support/processes.ts";
import { callsTool, completes } from "../support/replies.ts";
import { startRedis } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";
import { latch } from "../support/world.ts";

const chargesOnce = byTurn(callsTool("charge"), completes("Charged."));
const AN_HOUR = { timeout_ms: 3_600_000 };

test.concurrent("a healthy tool that outlasts the job's lock is not started a second time", async () => {
  await using app = await startInspectedApp({
    replies: [callsTool("report"), completes("Reported.")],
    tool: () => sleep(11_000, { pages: 900 }),
  });
  await app.addWorker();

  // A GET, since a worker that took it for abandoned would repeat it at once.
  const runId = await app.start({ tools: [await app.action("report")] });

  await app.until(runId, "completed");
  expect(app.world.toolCalls).toHaveLength(1);
  expect(await app.entryTypes(runId)).toEqual(["reply", "result", "reply"]);
});

describe.concurrent("a worker that freezes past its lock and wakes", () => {
  test("with a model's reply in hand loses: nothing of it is stored or run", async () => {
    await using app = await startInspectedApp({
      worker: false,
      replies: firstThen(() => {
        sleeper.signal("SIGSTOP");
        return callsTool("charge");
      }, completes("Nothing to charge.")),
    });
    await using sleeper = await spawnWorker(app.env);
    const runId = await app.start({ tools: [await app.postAction("charge")] });
    await app.world.until(() => app.world.modelRequests.length === 1);
    await app.addWorker();
    const completed = await app.until(runId, "completed");

    sleeper.signal("SIGCONT");
    expect(await sleeper.drain()).toMatchObject({ code: 0 });

    expect(await app.status(runId)).toEqual(completed);
    expect(await app.entryTypes(runId)).toEqual(["reply"]);
    expect(await app.listed("completed")).toEqual([runId]);
    expect(app.world.toolCalls).toEqual([]);
  });

  test("with the result of a call that was since repeated only adds a note", async () => {
    await using app = await startInspectedApp({
      worker: false,
      replies: chargesOnce,
      tool: firstThen(
        () => {
          sleeper.signal("SIGSTOP");
          return { from: "the sleeper" };
        },
        { from: "its successor" },
      ),
    });
    await using sleeper = await spawnWorker(app.env);
    const runId = await app.start({ tools: [await app.postAction("charge", { idempotent: true, ...AN_HOUR })] });
    await app.world.until(() => app.world.toolCalls.length === 1);
    await app.addWorker();
    const { updated_at, ...completed } = await app.until(runId, "completed");

    sleeper.signal("SIGCONT");
    await sleeper.drain();

    expect((await app.traceOf(runId)).at(-1)).toMatchObject({ type: "result", output: '{"from":"the sleeper"}' });
    expect(await app.status(runId)).toMatchObject(completed);
    expect(completed.reasoning_trace[0].observation).toEqual({ from: "its successor" });
    expect(app.world.modelRequests).toHaveLength(2);
  });

  // Its successor job was added before the call, and the other worker has used it up. Nothing wakes the run.
  test("with the result that another is waiting out sends the run on, well before the call's deadline", async () => {
    await using app = await startInspectedApp({
      worker: false,
      replies: chargesOnce,
      async tool() {
        // By now the worker has done whatever it does beside a call.
        await sleep(1_000);
        sleeper.signal("SIGSTOP");
        return { charged: true };
      },
    });
    await using sleeper = await spawnWorker(app.env);
    const runId = await app.start({ tools: [await app.postAction("charge", AN_HOUR)] });
    await app.world.until(() => app.world.toolCalls.length === 1);
    await app.addWorker();
    await eventually(async () => expect(await app.jobs()).toMatchObject([{ state: "delayed" }]));

    sleeper.signal("SIGCONT");

    await vi.waitUntil(() => app.world.modelRequests.length === 2, 10_000);
    await app.until(runId, "completed");
    expect(app.world.toolCalls).toHaveLength(1);
  });
});

describe.concurrent("when Redis is wiped during an unsafe call", () => {
  test("the worker that makes it goes on with its result", async () => {
    const charged = latch();
    await using redis = await startRedis();
    await using app = await startInspectedApp({
      redisUrl: redis.url,
      replies: chargesOnce,
      tool: () => charged.opened.then(() => ({ charged: true })),
    });
    const runId = await app.start({ tools: [await app.postAction("charge", AN_HOUR)] });
    await app.world.until(() => app.world.toolCalls.length === 1);

    await app.redis.flushall();
    await eventually(async () => expect(await app.jobs()).not.toEqual([]));
    charged.open();

    await app.until(runId, "completed");
    expect(await app.entryTypes(runId)).toEqual(["reply", "result", "reply"]);
  });

  test("and another worker has since asked about it, the late result settles the question", async () => {
    await using redis = await startRedis();
    await using proxy = await startMongoProxy(inject("mongoUrl"));
    await using app = await startInspectedApp({
      redisUrl: redis.url,
      worker: false,
      replies: chargesOnce,
      tool() {
        proxy.cut();
        return { charged: true };
      },
    });
    const cutOff = { MONGODB_URI: databaseOn(proxy.url, app.db.databaseName), PAWL_CONCURRENCY: "1" };
    await using _holder = await spawnWorker({ ...app.env, ...cutOff });
    const runId = await app.start({ tools: [await app.postAction("charge", { timeout_ms: 6_000 })] });
    await app.world.until(() => app.world.toolCalls.length === 1);
    await app.redis.flushall();
    await app.addWorker();
    const [approval] = (await app.until(runId, "paused")).pending_approvals;
    expect(approval.kind).toBe("unknown_outcome");

    proxy.mend();

    expect((await app.until(runId, "completed")).reasoning_trace[0].observation).toEqual({ charged: true });
    expect(await app.send("POST", `/approvals/${approval.id}`, { approved: true })).toMatchObject({ status: 409 });
    await eventually(async () => expect((await app.ok("GET", "/approvals")).data).toEqual([]));
    expect(app.world.toolCalls).toHaveLength(1);
  });
});

test("a step that MongoDB held up while Redis lost its job leaves the model to the job's successor", async () => {
  const [mongoIsBack, modelMayAnswer] = [latch(), latch()];
  await using app = await startInspectedApp({
    env: { PAWL_CONCURRENCY: "1" },
    replies: firstThen(() => modelMayAnswer.opened.then(() => completes("Once.")), completes("Twice.")),
  });
  const { get } = Runs.prototype;
  using steps = vi.spyOn(Desk.prototype, "take");
  using reads = vi.spyOn(Runs.prototype, "get").mockImplementationOnce(function (...args) {
    return mongoIsBack.opened.then(() => get.apply(this, args));
  });
  const runId = await app.start();
  await eventually(async () => expect(reads).toHaveBeenCalled());

  await app.redis.del(await app.redis.keys(`${app.runtime.redis.prefix}:*`));
  await app.addWorker();
  await app.world.until(() => app.world.modelRequests.length === 1);
  await eventually(async () => expect(steps.mock.calls[0][0].isLost()).toBe(true));
  mongoIsBack.open();
  await steps.mock.results[0].value;
  modelMayAnswer.open();

  expect(await app.until(runId, "completed")).toMatchObject({ final_answer: "Once." });
  expect(app.world.modelRequests).toHaveLength(1);
});
