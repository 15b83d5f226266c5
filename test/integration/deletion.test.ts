import mongoose from "mongoose";
import { expect, test } from "vitest";
import { retireRuns, tendTombstones } from "../../services/worker/rounds/janitor.ts";
import { bury, GRACE_MS } from "../../shared/runtime/erasure.ts";
import { Journal } from "../../shared/runtime/journal.ts";
import { post } from "../../shared/runtime/outbox.ts";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool } from "../support/replies.ts";
import { expectRefusal, withKey } from "../support/scenes.ts";
import { forEach, onlyIf, react, review, step, workshop } from "../support/workflows.ts";
import { fails, latch } from "../support/world.ts";

const { app, script, service, play, publish } = workshop();

async function everythingStored() {
  const connection = await mongoose.createConnection(app.env.MONGODB_URI).asPromise();
  const collections = await connection.db.collections();
  const documents = await Promise.all(collections.map((collection) => collection.find().toArray()));
  await connection.close();
  return JSON.stringify(documents);
}
const exists = async (runId: string) => (await app.send("GET", `/runs/${runId}/status`)).status === 200;

test("deleting a paused run leaves nothing of it or of its child, and after the grace period not even its id", async () => {
  const fetch = await service(({ body }) => body.value.repeat(5_000));
  script("MARKER", callsTool(fetch.name, { value: "MARKER MARKER" }), asks("Is MARKER right?"));
  await app.ok("POST", "/workflows", {
    name: "inner",
    definition: { actions: [react("{{input.word}}", { tools: [fetch.name] })] },
  });
  const id = await publish([step("workflow", { name: "inner", input: "@input" })]);
  const execute = () =>
    app.send("POST", `/workflows/${id}/execute?wait=30&tag=MARKER`, { word: "MARKER" }, { "idempotency-key": "once" });
  const {
    run_id,
    pending_approvals: [approval],
  } = (await execute()).body;
  expect(await everythingStored()).toContain("MARKER");

  expectRefusal(await (await withKey(app, "globex")).send("DELETE", `/runs/${run_id}`), 404, "no run");
  expect(await app.ok("DELETE", `/runs/${run_id}`)).toEqual({ run_id, deleted: true });
  await expect.poll(everythingStored).not.toContain("MARKER");
  expect([await exists(run_id), await exists(approval.run_id)]).toEqual([false, false]);
  expect([(await app.ok("GET", "/runs")).data, (await app.ok("GET", "/approvals")).data]).toEqual([[], []]);
  expectRefusal(await app.send("POST", `/approvals/${approval.id}`, { approved: true }), 404, "no such approval");
  expectRefusal(await execute(), 409, "has been deleted");

  await expect
    .poll(async () => tendTombstones(app.runtime, Date.now() + GRACE_MS + 1).then(everythingStored))
    .not.toContain("run_");
  expect((await execute()).body).toMatchObject({ run_id, status: "paused" });
  await app.ok("DELETE", `/runs/${run_id}`);
});

test("a worker that holds a deleted run starts no tool, and what it brings back is erased too", async () => {
  const [thinking, fetching] = [latch(), latch()];
  const pay = await service();
  const fetch = await service(() => fetching.opened.then(() => "LATE ".repeat(10_000)));
  script(
    "think",
    thinking.opened.then(() => callsTool(pay.name, { value: "LATE" })),
  );
  script("fetch", callsTool(fetch.name), callsTool(pay.name));
  const asked = app.world.modelRequests.length;
  const runIds = [];
  for (const objective of ["think", "fetch"])
    runIds.push(await app.submit(await publish([react(objective, { tools: [pay.name, fetch.name] })])));
  await app.world.until(() => fetch.calls().length === 1 && app.world.modelRequests.length === asked + 2);

  for (const runId of runIds) await app.ok("DELETE", `/runs/${runId}`);
  thinking.open();
  fetching.open();
  await app.stopWorkers();
  await app.addWorker();
  await expect.poll(everythingStored).not.toContain("LATE");
  expect([pay.calls(), app.world.modelRequests.length]).toEqual([[], asked + 2]);
});

test("a message that a worker posts just after its run was erased is erased too", async () => {
  await using own = await startTestApp({ showLink: () => {} });
  const actions = [review("Go?", { notify: [{ type: "email", to: ["desk@example.com"] }] })];
  await own.ok("POST", "/workflows", { name: "asks", definition: { actions } });
  const { run_id } = await own.ok("POST", "/workflows/asks/execute?wait=30", {});
  const { run } = await Journal.open(own.runtime, run_id, undefined);
  const deliveries = () => own.runtime.store.deliveries.ofRun(run_id);
  await expect.poll(deliveries).toHaveLength(1);
  await own.ok("DELETE", `/runs/${run_id}`);
  await expect.poll(deliveries).toEqual([]);
  await post(own.runtime, run, 0);
  await expect.poll(deliveries).toEqual([]);
});

test("a deletion that a crash cut short is finished by a worker", async () => {
  const { run_id, steps } = await play([react("{{input.word}}")], { word: "CRASHED" });
  expect(steps).toHaveLength(1);
  await app.runtime.store.tombstones.set(run_id, Date.now());
  await expect.poll(everythingStored).not.toContain("CRASHED");
});

async function failedFamily(name: string) {
  const [pay, broken] = [await service(), await service(fails(400))];
  await app.ok("POST", "/workflows", { name, definition: { actions: [pay.step(1), broken.step(1)] } });
  const { run_id: parent } = await play([step("workflow", { name })]);
  const [{ _id: child }] = await app.runtime.store.runs.childrenOf(parent);
  return { pay, parent, child };
}

test("a retry does not make a deleted child again, even once its id is free", async () => {
  const { pay, parent, child } = await failedFamily("pays");
  await app.ok("DELETE", `/runs/${child}`);
  await expect
    .poll(() =>
      tendTombstones(app.runtime, Date.now() + GRACE_MS + 1).then(() => app.runtime.store.tombstones.has(child)),
    )
    .toBe(false);
  await app.ok("POST", `/runs/${parent}/retry`);
  expect((await app.until(parent, "failed")).error.message).toContain("has been deleted");
  expect(pay.calls()).toHaveLength(1);
});

test("a child that is retried while it is being deleted is cancelled first, so its parent hears of it", async () => {
  const { parent, child } = await failedFamily("races");
  await app.stopWorkers();
  const journal = await Journal.open(app.runtime, child, undefined);
  await app.ok("POST", `/runs/${child}/retry`);
  await bury(app.runtime, journal, { by: "someone", channel: "api" });
  const reports = await app.runtime.store.traces.readFrom({ runId: parent, seq: 1 });
  await app.addWorker();
  expect(reports.at(-1)).toMatchObject({ result: { output: expect.stringContaining("was cancelled") } });
});

test("retention takes finished runs, and none that waits or whose child does", async () => {
  const broken = await service(fails(400));
  await app.ok("POST", "/workflows", { name: "waits", definition: { actions: [review("Wait?")] } });
  const either = onlyIf({ equal: ["@item", 0] }, step("workflow", { name: "waits" }), broken.step(1));
  const done = await play([react("done")]);
  const paused = await play([review("Go?")]);
  const failed = await play([forEach([either], { max_concurrency: 2 })], { items: [0, 1] });
  await app.until(failed.run_id, "failed");
  await expect.poll(async () => (await app.ok("GET", "/runs?status=running")).data).toEqual([]);

  await retireRuns(app.runtime, Date.parse(done.created_at));
  expect(await exists(done.run_id)).toBe(true);
  await retireRuns(app.runtime, Date.now() + 1);
  expect(await Promise.all([done, paused, failed].map(({ run_id }) => exists(run_id)))).toEqual([false, true, true]);
});

test("PAWL_RETENTION_DAYS has workers do so", async () => {
  await using own = await startTestApp({ env: { PAWL_RETENTION_DAYS: "0.000001" }, replies: [answers("Done.")] });
  const runId = await own.submit(await own.workflow());
  await expect.poll(async () => (await own.send("GET", `/runs/${runId}/status`)).status).toBe(404);
  expect(own.world.modelRequests).toHaveLength(1);
});

test("a conversation goes on without a run that was deleted", async () => {
  const id = await publish([react("{{input.word}}")]);
  const say = (word: string, after?: string) =>
    app.ok("POST", `/workflows/${id}/execute?wait=30${after ? `&previous_run_id=${after}` : ""}`, { word });
  const first = await say("FORGOTTEN");
  const second = await say("KEPT", first.run_id);
  await app.ok("DELETE", `/runs/${first.run_id}`);
  expect(await say("NEW", second.run_id)).toMatchObject({ status: "completed" });
  const said = app.world.modelRequests.at(-1).body.messages.filter(({ role }) => role === "user");
  expect(said.map(({ content }) => content)).toEqual(["KEPT", "NEW"]);
});

test("the link of a deleted run decides nothing in a later one with its id", async () => {
  const links: string[] = [];
  await using own = await startTestApp({ showLink: (_, link) => links.push(link) });
  const actions = [review("Go?", { notify: [{ type: "email", to: ["desk@example.com"] }] })];
  await own.ok("POST", "/workflows", { name: "asks", definition: { actions } });
  const start = () => own.ok("POST", "/workflows/asks/execute?wait=30", {}, { "idempotency-key": "same" });
  const { run_id } = await start();
  await expect.poll(() => links).toHaveLength(1);
  await own.ok("DELETE", `/runs/${run_id}`);
  await expect
    .poll(() =>
      tendTombstones(own.runtime, Date.now() + GRACE_MS + 1).then(() => own.runtime.store.tombstones.has(run_id)),
    )
    .toBe(false);

  expect(await start()).toMatchObject({ run_id, status: "paused" });
  await expect.poll(() => links).toHaveLength(2);
  expect(await Promise.all(links.map(async (link) => (await fetch(link)).status))).toEqual([404, 200]);
});
