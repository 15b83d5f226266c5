import { expect, inject, test } from "vitest";
import { type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { asStep, callsTo, cast, childrenOf, publish } from "../support/family.ts";
import { appends, startMongoProxy } from "../support/mongo-proxy.ts";
import { spawnPawl } from "../support/processes.ts";
import { answers, callsTool } from "../support/replies.ts";
import { eventually } from "../support/waiting.ts";
import { latch } from "../support/world.ts";

const { replies, agent } = cast();

/** Deletes every key of this app, the sweeper's sentinel included, and leaves other tests' alone. */
async function wipeRedis({ redis, runtime }: InspectedApp) {
  await redis.del(await redis.keys(`${runtime.redis.prefix}:*`));
}

test.concurrent.for([
  { moment: "between a child's start and its `delegated` entry", entry: "delegated", lands: false },
  { moment: "between a child's end and its report", entry: "reported", lands: false },
  { moment: "between a child's report and its parent's wake-up", entry: "reported", lands: true },
])("kill -9 and a wipe of Redis $moment lose nothing and double nothing", async ({ entry, lands }) => {
  await using network = await startMongoProxy(inject("mongoUrl"));
  await using app = await startInspectedApp({ via: network.url, worker: false, replies });
  const tools = [await app.postAction("charge")];
  await publish(app, "child", agent("payer", [callsTool("charge"), answers("Paid.")], { tools }));
  const runId = await app.submit(await publish(app, "parent", asStep("child")));

  const killed = latch();
  // With one slot, the child is not in the middle of a call of its own when the worker dies.
  await using worker = spawnPawl(["worker"], { ...app.env, PAWL_CONCURRENCY: "1" });
  network.trap(appends(entry), async (forward) => {
    if (lands) await forward();
    await worker.kill().then(killed.open);
  });
  await killed.opened;
  expect((await app.entryTypes(runId)).includes(entry)).toBe(lands);
  await wipeRedis(app);
  await app.addWorker();

  const run = await app.until(runId, "completed");
  expect(run).toMatchObject({ final_answer: "Paid.", total_tokens: 240 });
  expect([callsTo(app, "charge").length, app.world.modelRequests.length]).toEqual([1, 2]);
  await eventually(async () => expect(await app.listed("completed")).toEqual([...childrenOf(run), runId]));
  await eventually(async () => expect(await app.db.collection("traces").countDocuments({ unsettled: true })).toBe(0));
});

test.concurrent("a cancel that comes before the child is stored still reaches it", async () => {
  await using network = await startMongoProxy(inject("mongoUrl"));
  await using app = await startInspectedApp({ via: network.url, worker: false, replies: () => undefined });
  await publish(app, "child", agent("thinker", []));
  const runId = await app.submit(await publish(app, "parent", asStep("child")));

  const stored = latch();
  network.trap(
    (command) => command.insert === "runs",
    (forward) => app.ok("POST", `/runs/${runId}/cancel`).then(forward).finally(stored.open),
  );
  await app.addWorker();
  await stored.opened;
  await app.until(childrenOf(await app.status(runId))[0], "cancelled");
});
