import { mongo } from "mongoose";
import { expect, test, vi } from "vitest";
import { ORG } from "../support/app.ts";
import { answers, asks, callsTool, says, toolCall } from "../support/replies.ts";
import { expectRefusal, withKey } from "../support/scenes.ts";
import { forEach, react, review, workshop } from "../support/workflows.ts";

const { app, script, service, play } = workshop();
const fork = async ({ run_id }, body: object) => (await app.ok("POST", `/runs/${run_id}/fork`, body)).run_id;
const approve = (runId: string) => app.ok("POST", `/agents/${runId}/resume`, { approved: true });

test("a fork repeats no earlier call, asks afresh for later ones, tells nobody twice, and survives its source", async () => {
  const [before, fetch, pay] = [
    await service(),
    await service(() => "x".repeat(40_000), { approval: true }),
    await service(undefined, { approval: true }),
  ];
  const readOn = callsTool("__read_result__", { result_id: "3.0.1", offset: 39_990 });
  script("settle", callsTool(fetch.name, { value: 1 }), callsTool(pay.name, { value: 2 }), readOn, answers("Settled."));
  const source = await play([before.step(0), react("settle", { tools: [fetch.name, pay.name] })]);
  await approve(source.run_id);
  await app.until(source.run_id, "paused");
  await approve(source.run_id);
  await app.until(source.run_id, "completed");

  await app.stopWorkers();
  await app.ok("POST", "/webhooks", { url: `${app.world.url}/hook`, events: ["approval.requested"] });
  const id = await fork(source, { iteration: 2, model: "other", guidance: "Pay {{input.less}}." });
  await app.ok("DELETE", `/runs/${source.run_id}`);
  await app.addWorker();

  const paused = await app.until(id, "paused");
  expect(paused).toMatchObject({
    forked_from: source.run_id,
    iterations_used: 2,
    total_tokens: 120,
    pending_approvals: [{ action: pay.name }],
  });
  const { model, messages } = app.world.modelRequests.at(-1).body;
  expect([model, messages.length, messages.at(-1).content]).toEqual([
    "other",
    5,
    expect.stringContaining("Pay {{input.less}}."),
  ]);
  await expect.poll(async () => (await app.status(id)).deliveries.length).toBe(1);

  await approve(id);
  const run = await app.until(id, "completed");
  expect(run.reasoning_trace[2]).toMatchObject({
    success: true,
    observation: expect.stringContaining("39990 to 40002"),
  });
  expect([before.got(), fetch.got(), pay.got()]).toEqual([[0], [1], [2, 2]]);
  expect(new Set(pay.calls().map(({ headers }) => headers["idempotency-key"])).size).toBe(2);
  await app.ok("DELETE", `/webhooks/${(await app.ok("GET", "/webhooks")).data[0].id}`);
});

test("a failed run is forked from the iteration that it could not make, and another provider gets no sealed reasoning", async () => {
  const look = await service();
  await app.ok("POST", "/providers", { name: "second", base_url: `${app.world.url}/v1` });
  const thinks = says({ content: null, reasoning_content: "Sealed.", tool_calls: [toolCall(look.name, { value: 1 })] });
  script("look", thinks, { error: { code: "insufficient_quota", message: "No quota." } });
  const source = await play([react("look", { tools: [look.name] })]);
  expect(source.status).toBe("failed");

  script("look", thinks, answers("Seen."));
  expect(await app.until(await fork(source, { iteration: 2, model: "second::m" }), "completed")).toMatchObject({
    final_answer: "Seen.",
  });
  expect(app.world.modelRequests.at(-1).text).not.toContain("Sealed.");
  expect(look.calls()).toHaveLength(1);

  expectRefusal(
    await app.send("POST", `/runs/${source.run_id}/fork`, { iteration: 3 }),
    400,
    /iteration: .* has made 1/,
  );
  expectRefusal(
    await app.send("POST", `/runs/${source.run_id}/fork`, { iteration: 1, model: "nobody::m" }),
    400,
    'model: there is no provider "nobody"',
  );
  expectRefusal(
    await (await withKey(app, "globex")).send("POST", `/runs/${source.run_id}/fork`, { iteration: 1 }),
    404,
    "no run",
  );
});

test("nor does it from an earlier run of the conversation, or in a fork of a fork", async () => {
  const look = await service();
  await app.ok("POST", "/providers", { name: "third", base_url: `${app.world.url}/v1` });
  const thinks = () =>
    says({ content: null, reasoning_content: "Sealed.", tool_calls: [toolCall(look.name, { value: 0 })] });
  script("peek", thinks(), callsTool(look.name, { value: 1 }), answers("Seen."));
  const source = await play([react("peek", { tools: [look.name] })]);
  const later = await app.ok(
    "POST",
    `/workflows/${source.workflow_id}/execute?wait=30&previous_run_id=${source.run_id}`,
    {},
  );
  expect(app.world.modelRequests.at(-1).text).toContain("Sealed.");

  const before = app.world.modelRequests.length;
  await app.until(await fork(later, { iteration: 1, model: "third::m" }), "completed");
  const forked = await app.until(await fork(source, { iteration: 3, model: "third::m" }), "completed");
  await app.until(await fork(forked, { iteration: 2 }), "completed");
  expect(app.world.modelRequests.slice(before).map(({ text }) => text.includes("Sealed."))).toEqual(
    Array(4).fill(false),
  );
  expect((await app.send("GET", `/runs/${forked.run_id}/iterations/2`)).text).toContain("Sealed.");
});

test("it is refused after a call that waits for a person, with the repair", async () => {
  script("ask", asks("Go on?"));
  const { run_id } = await play([react("ask")]);
  expectRefusal(await app.send("POST", `/runs/${run_id}/fork`, { iteration: 2 }), 409, "decide its approval");
});

test("it is refused where another item's call was open", async () => {
  const pay = await service(undefined, { approval: true });
  for (const item of ["a", "b"]) script(item, callsTool(pay.name, { value: item }));
  const { run_id } = await play([forEach([react("{{item}}", { tools: [pay.name] })], { max_concurrency: 2 })], {
    items: ["a", "b"],
  });
  await expect.poll(async () => (await app.status(run_id)).iterations_used).toBe(2);
  expectRefusal(await app.send("POST", `/runs/${run_id}/fork`, { iteration: 2 }), 409, "which a fork would repeat");
});

test("going on from an approval step a second time takes a key that may approve", async () => {
  const { run_id } = await play([review("Go?"), react("go")]);
  await approve(run_id);
  await app.until(run_id, "completed");
  const runner = await withKey(app, ORG, ["run"]);
  expectRefusal(await runner.send("POST", `/runs/${run_id}/fork`, { iteration: 1 }), 403, "approve scope");
  await app.until(await fork({ run_id }, { iteration: 1 }), "completed");
});

test("under one Idempotency-Key there is one fork: after a copy that broke off, in a race, and once the source is gone", async () => {
  const pay = await service();
  script("pay once", callsTool(pay.name, { value: 1 }), callsTool(pay.name, { value: 2 }), answers("Paid."));
  const { run_id } = await play([react("pay once", { tools: [pay.name] })]);
  const send = (body: object) => app.send("POST", `/runs/${run_id}/fork`, body, { "idempotency-key": "again" });

  vi.spyOn(app.runtime.store.tombstones, "revive").mockRejectedValueOnce(new mongo.MongoNetworkError("cut"));
  expectRefusal(await send({ iteration: 2 }), 503, "same Idempotency-Key");
  expectRefusal(await send({ iteration: 1 }), 409, "use a new key");

  const twins = await Promise.all([1, 2, 3].map(() => send({ iteration: 2 })));
  const id = twins[0].body.run_id;
  expect(twins.map(({ status, body }) => [status, body.run_id])).toEqual(Array(3).fill([202, id]));
  await app.until(id, "completed");
  await app.ok("DELETE", `/runs/${run_id}`);
  expect((await send({ iteration: 2 })).body).toMatchObject({ run_id: id, status: "completed" });
  expectRefusal(await send({ iteration: 2, guidance: "Pay less." }), 409, "use a new key");
  expect(pay.got()).toEqual([1, 2, 2]);
});

test("the key of a fork that was deleted makes no other", async () => {
  const { run_id } = await play([react("go")]);
  const send = () => app.send("POST", `/runs/${run_id}/fork`, { iteration: 1 }, { "idempotency-key": "gone" });
  await app.ok("DELETE", `/runs/${(await send()).body.run_id}`);
  expectRefusal(await send(), 409, "its run was deleted");
});
