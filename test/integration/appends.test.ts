import { setTimeout as sleep } from "node:timers/promises";
import mongoose from "mongoose";
import { describe, expect, inject, test } from "vitest";
import { FORMAT } from "../../shared/run/entries.ts";
import { Journal } from "../../shared/runtime/journal.ts";
import { settle } from "../../shared/runtime/settle.ts";
import { byTurn, startInspectedApp } from "../support/durability.ts";
import { appends, entriesIn, startMongoProxy } from "../support/mongo-proxy.ts";
import { asks, callsTool, callsTools, completes, toolCall } from "../support/replies.ts";
import { startMongo } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";
import { latch, type Script, turnOf } from "../support/world.ts";

const chargesOnce = [callsTool("charge"), completes("Charged.")];
const isWrite = (command) => command.insert ?? command.update ?? command.findAndModify ?? command.delete;

async function startBehindProxy(script: Script, mongoUrl = inject("mongoUrl")) {
  const proxy = await startMongoProxy(mongoUrl);
  const app = await startInspectedApp({ ...script, mongoUrl, via: proxy.url });
  const dispose = () => app[Symbol.asyncDispose]().finally(proxy[Symbol.asyncDispose]);
  return { ...app, proxy, [Symbol.asyncDispose]: dispose };
}

describe.concurrent("an append", () => {
  test("is not sent before the run's last one is acknowledged", async () => {
    await using app = await startBehindProxy({
      replies: [callsTools(...[1, 2, 3, 4, 5].map((n) => toolCall("look", { n }))), completes("Seen.")],
    });
    const runId = await app.start({ tools: [await app.action("look", { url: `${app.world.url}/{{n}}` })] });
    await app.until(runId, "completed");

    // Batches leave one after another, so two entries of a run could only overtake each other inside one.
    const batches = app.proxy.commands.map(entriesIn).filter((entries) => entries.length > 0);
    expect(batches).toEqual((await app.traceOf(runId)).map((entry) => [entry]));
    expect(batches).toHaveLength(7);
  });

  const mishaps = {
    "never reaches the server": async () => undefined,
    "is made, but its acknowledgement is lost": async (forward) => void (await forward()),
    "is made, but answered with a write-concern error": async (forward) => ({
      ...(await forward()),
      writeConcernError: { code: 64, errmsg: "waiting for replication timed out" },
    }),
  };

  test.for(Object.keys(mishaps))("that %s is sent again, and counts once as the worker's own", async (mishap) => {
    await using app = await startBehindProxy({ replies: chargesOnce });
    app.proxy.trap(appends("reply"), mishaps[mishap]);
    app.proxy.trap(appends("result"), mishaps[mishap]);

    const runId = await app.start({ tools: [await app.postAction("charge")] });

    expect(await app.until(runId, "completed", "paused")).toMatchObject({ status: "completed" });
    expect(app.world.toolCalls).toHaveLength(1);
    const [reply, result, answer] = await app.traceOf(runId);
    expect(app.proxy.commands.flatMap(entriesIn)).toEqual([reply, reply, result, result, answer]);
    expect(new Set([reply.token, result.token, answer.token]).size).toBe(3);
  });

  test("that arrives long after its time-out changes nothing", async () => {
    await using app = await startBehindProxy({ replies: chargesOnce });
    const stuckOnTheWay = new Promise<() => Promise<unknown>>((resolve) =>
      app.proxy.trap(appends("result"), (forward) => new Promise(() => resolve(forward))),
    );
    const runId = await app.start({ tools: [await app.postAction("charge")] });
    await app.until(runId, "completed");

    expect(await (await stuckOnTheWay)()).toMatchObject({ n: 0 });
    expect(await app.entryTypes(runId)).toEqual(["reply", "result", "reply"]);
  });

  test("that is sent again and finds another's entry in its place starts no call", async () => {
    await using app = await startBehindProxy({ replies: [callsTool("charge")], worker: false });
    const runId = await app.start({ tools: [await app.postAction("charge")] });
    const lost = latch();
    app.proxy.trap(appends("reply"), async () => {
      await app.ok("POST", `/runs/${runId}/cancel`);
      lost.open();
    });

    await app.addWorker();
    await lost.opened;
    await app.stopWorkers();

    expect(app.proxy.commands.filter(appends("reply"))).toHaveLength(2);
    expect(await app.entryTypes(runId)).toEqual(["cancelled"]);
    expect(app.world.toolCalls).toEqual([]);
  });

  test("that is acknowledged after its call's deadline does not start the call: a new entry does", async () => {
    await using app = await startBehindProxy({ replies: chargesOnce });
    app.proxy.trap(appends("reply"), async (forward) => sleep(2_100, await forward()));

    const runId = await app.start({ tools: [await app.postAction("charge", { timeout_ms: 2_000 })] });
    await app.until(runId, "completed");

    const restart = (await app.traceOf(runId)).find(({ type }) => type === "started");
    expect(app.world.toolCalls).toHaveLength(1);
    expect(app.world.toolCalls[0].at).toBeGreaterThanOrEqual(restart.at);
  });

  test("of a result that loses its place is kept, also if the winner cannot be read at first", async () => {
    const charging = latch();
    await using app = await startBehindProxy({ replies: chargesOnce, tool: () => charging.opened.then(() => "paid") });
    const runId = await app.start({ tools: [await app.postAction("charge")] });
    await app.world.until(() => app.world.toolCalls.length === 1);
    await app.ok("POST", `/runs/${runId}/cancel`);
    app.proxy.trap(
      (command) => command.find === "traces" && command.filter.$or,
      async () => ({ ok: 0, code: 50, errmsg: "operation exceeded time limit" }),
    );
    charging.open();

    await eventually(async () => expect(await app.entryTypes(runId)).toEqual(["reply", "cancelled", "result"]));
  });

  test("of a decision whose acknowledgement is lost is not taken for a second decision", async () => {
    await using app = await startBehindProxy({ replies: [asks("Go on?"), completes("Done.")] });
    const { run_id } = await app.run();
    app.proxy.trap(appends("decided"), mishaps["is made, but its acknowledgement is lost"]);

    await app.approve(run_id);

    await app.until(run_id, "completed");
    expect(await app.entryTypes(run_id)).toEqual(["reply", "asked", "decided", "reply"]);
  });
});

describe.concurrent("what is stored", () => {
  test("is journalled and read by majority, and outlives a crash of a replica set", async () => {
    await using mongo = await startMongo({ replicaSet: true });
    await using app = await startBehindProxy({ replies: [asks("Charge?"), ...chargesOnce] }, mongo.url);
    await app.ok("POST", "/org-config", { key: "shop:token", value: "a token for the shop" });
    const { run_id } = await app.run({ tools: [await app.postAction("charge")] });

    await mongo.halt();
    await mongo.resume();
    await app.until(run_id, "paused");
    await app.approve(run_id);
    await app.until(run_id, "completed");

    const writes = app.proxy.commands.filter(isWrite);
    const reads = app.proxy.commands.filter((command) => command.find ?? command.aggregate);
    expect(writes.map(isWrite)).toEqual(expect.arrayContaining(["definitions", "plans", "runs", "traces"]));
    expect(reads.map(({ find }) => find)).toEqual(expect.arrayContaining(["definitions", "plans", "runs", "traces"]));
    for (const write of writes) expect(write).toMatchObject({ writeConcern: { w: "majority", j: true } });
    for (const read of reads) expect(read).toMatchObject({ readConcern: { level: "majority" } });
  });

  test("per iteration is two appends of a steady size, however long the run is", async () => {
    const iterations = 100;
    await using app = await startBehindProxy({
      replies: (request) => {
        const turn = turnOf(request);
        return turn < iterations ? callsTool("read", { page: turn }) : completes("Read.");
      },
      tool: () => ({ text: "x".repeat(1_000) }),
    });
    const read = await app.action("read", { url: `${app.world.url}/{{page}}` });
    const workflow = await app.workflow({ tools: [read], max_iterations: iterations + 1 });
    app.proxy.commands.length = 0;
    const began = Date.now();

    const { run_id, status } = await app.ok("POST", `/workflows/${workflow}/execute?wait=60`, {});
    await app.stopWorkers();

    expect(status).toBe("completed");
    // A worker looks for batches by the clock, whatever its runs do.
    const writes = app.proxy.commands.filter(isWrite).filter(({ findAndModify }) => findAndModify !== "batches");
    expect(writes.filter(({ insert }) => insert === "traces")).toHaveLength(2 * iterations + 1);
    expect(writes.filter(({ insert }) => insert === "runs")).toHaveLength(1);
    // The plan is pinned, and the end is projected by each job that sees it.
    const others = writes.filter(({ insert }) => !insert).map(isWrite);
    expect(others.filter((collection) => collection !== "tallies").length).toBeLessThanOrEqual(3);
    // Tallies go by the clock: one from the ingress, and from the worker one every two seconds and one as it stops.
    const tallies = others.filter((collection) => collection === "tallies");
    expect(tallies.length).toBeLessThanOrEqual(2 + (Date.now() - began) / 2_000);

    const bytes = (documents) => mongoose.mongo.BSON.calculateObjectSize({ documents });
    const trace = await app.traceOf(run_id);
    expect(bytes(trace.slice(-21, -1))).toBeLessThan(bytes(trace.slice(0, 20)) * 1.02);
    expect(bytes(trace)).toBeLessThan(iterations * 2_000);
    expect(bytes(await app.db.collection("runs").findOne())).toBeLessThan(1_000);
  });

  test.for(["runs", "traces"])("in %s in a newer format is left to a newer worker", async (collection) => {
    await using app = await startInspectedApp({ replies: [asks("Go on?"), completes("Done.")] });
    const { run_id } = await app.run();
    await app.stopWorkers();
    await app.approve(run_id);
    const before = await app.traceOf(run_id);
    const stamp = (format: number) => app.db.collection(collection).updateMany({}, { $set: { format } });

    await stamp(FORMAT + 1);
    await app.addWorker();
    await eventually(() => expect(app.logs.filter((line) => line.includes(run_id)).join()).toContain("upgrade"));

    const refusal = await app.send("POST", `/runs/${run_id}/cancel`);
    expect(refusal).toMatchObject({ status: 503, body: { error: { message: expect.stringContaining("upgrade") } } });
    expect(await app.traceOf(run_id)).toHaveLength(before.length);
    expect(app.world.modelRequests).toHaveLength(1);

    await stamp(FORMAT);
    await app.until(run_id, "completed");
  });

  test("as a run's projection never moves back", async () => {
    await using app = await startInspectedApp({ replies: byTurn(asks("Go on?"), completes("Done.")) });
    const { run_id } = await app.run();
    const sleeper = await Journal.open(app.runtime, run_id, undefined);
    await app.approve(run_id);
    await eventually(async () => expect(await app.listed("completed")).toEqual([run_id]));

    expect(sleeper?.run.pending).toHaveLength(1);
    await settle(app.runtime, sleeper);

    expect(await app.listed("completed")).toEqual([run_id]);
    expect((await app.ok("GET", "/approvals")).data).toEqual([]);
  });
});
