import { describe, expect, test } from "vitest";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, completes } from "../support/replies.ts";
import { eachRun, expectRefusal, pagesOf, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";
import { latch } from "../support/world.ts";

describe("starting a run", () => {
  const app = sharedApp({ replies: eachRun(answers("Done.")) });
  const execute = (workflow: string, key: string, input: unknown = {}, caller = app) =>
    caller.send("POST", `/workflows/${workflow}/execute`, input, { "idempotency-key": key });

  test("twenty requests at once under one Idempotency-Key give one run, which works once", async () => {
    const workflow = await app.workflow({ objective: "Only once." });
    const replies = await Promise.all(Array.from({ length: 20 }, () => execute(workflow, "order-1")));
    const { run_id } = replies[0].body;
    expect(replies).toMatchObject(Array(20).fill({ status: 202, body: { run_id, agent_run_id: run_id } }));

    await app.until(run_id, "completed");
    expect((await execute(workflow, "order-1")).body).toMatchObject({ run_id, status: "completed" });
    expect((await app.ok("GET", `/runs?workflow_id=${workflow}`)).data).toHaveLength(1);
    expect(app.world.modelRequests.filter(({ text }) => text.includes("Only once."))).toHaveLength(1);
  });

  test("a key takes the same body however it is spelt, and no other", async () => {
    const workflow = await app.workflow();
    const { run_id } = (await execute(workflow, "k", '{"a": 1, "id": 9007199254740993}')).body;
    expect((await execute(workflow, "k", '{"id":9007199254740993,"a":1}')).body.run_id).toBe(run_id);
    expectRefusal(await execute(workflow, "k", '{"a": 1, "id": 9007199254740992}'), 409, "Idempotency-Key");

    const racing = await Promise.all([1, 2, 3].map((n) => execute(workflow, "raced", { n })));
    expect(racing.map(({ status }) => status).sort()).toEqual([202, 409, 409]);
  });

  test("a key holds for one workflow of one organisation, by id or by name, through edits", async () => {
    const other = await withKey(app, "globex");
    const keyed = { name: "keyed", definition: reactDefinition() };
    const [{ id }] = await Promise.all([app, other].map((caller) => caller.ok("POST", "/workflows", keyed)));
    const { run_id } = (await execute(id, "k")).body;
    await app.ok("PUT", "/workflows/keyed", { definition: reactDefinition({ objective: "@input.a" }), draft: false });
    expect((await execute("keyed", "k")).body.run_id).toBe(run_id);

    const agent = (caller, config = {}) =>
      caller.send("POST", "/agents/execute", { objective: "Go.", config }, { "idempotency-key": "k" });
    const unrelated = [execute("keyed", "k", {}, other), execute(await app.workflow(), "k"), agent(app), agent(other)];
    const ids = (await Promise.all(unrelated)).map(({ body }) => body.run_id);
    expect(new Set([run_id, ...ids]).size).toBe(5);
    expect((await agent(app)).body.run_id).toBe(ids[2]);
    expectRefusal(await agent(app, { max_iterations: 2 }), 409, "Idempotency-Key");
  });

  test("a repeat finds its run after the workflow's action was deleted, though no new run can start", async () => {
    const workflow = await app.workflow({ tools: [await app.action("retired")] });
    const { run_id } = (await execute(workflow, "k")).body;
    await app.ok("DELETE", "/actions/retired");

    expect(await execute(workflow, "k")).toMatchObject({ status: 202, body: { run_id } });
    expectRefusal(await execute(workflow, "k", { other: 1 }), 409, "Idempotency-Key");
    expectRefusal(await execute(workflow, "new"), 400, 'no action "retired"');
    await app.until(run_id, "completed");
  });

  test("/agents/execute waits for the answer, and passes its objective on as it was written", async () => {
    await app.ok("POST", "/org-config", { key: "token", value: "never-for-a-model" });
    await app.action("look");
    for (const objective of ["Explain {{input.x}}, {{now}} and orgconfig:token", "@now", "@@now"]) {
      const request = { objective, tools: ["look"], config: { model: "small", result_key: "said" } };
      expect(await app.send("POST", "/agents/execute", request)).toMatchObject({
        status: 200,
        body: { status: "completed", success: true, final_answer: "Done.", context: { said: { confidence: null } } },
      });
      const { model, messages, tools } = app.world.modelRequests.at(-1).body;
      expect([model, messages[1].content, tools[0].function.name]).toEqual(["small", objective, "look"]);
    }
  });
});

test("with no worker, a run is accepted and queued, and `wait` gives up at its time", async () => {
  await using app = await startTestApp({ worker: false, replies: eachRun(answers("Done.")) });
  const asked = Date.now();
  const waited = await app.send("POST", `/workflows/${await app.workflow()}/execute?wait=0.3`, {});
  expect(Date.now() - asked).toBeGreaterThanOrEqual(300);
  expect(waited).toMatchObject({ status: 202, body: { status: "running", waiting_on: "queue", final_answer: null } });

  const left = await app.send("POST", "/agents/execute?async=true", { objective: "Go." });
  expect(left).toMatchObject({ status: 202, body: { status: "running" } });
  await app.addWorker();
  for (const { body } of [waited, left]) await app.until(body.run_id, "completed");
});

test("runs are listed newest first, in pages, by status, workflow, tag and time", async () => {
  await using app = await startTestApp({ replies: ({ text }) => (text.includes("Ask.") ? asks("?") : answers("Ok.")) });
  const [asking, doing] = [await app.workflow({ objective: "Ask." }), await app.workflow()];
  const runs = [];
  for (const [workflow, tag] of [
    [asking, "red"],
    [doing, "red"],
    [doing, "blue"],
    [asking, "blue"],
    [doing, "red"],
  ]) {
    runs.push(await app.ok("POST", `/workflows/${workflow}/execute?wait=60&tag=${tag}`, {}));
  }
  const listed = async (query: string) =>
    (await pagesOf(app, `/runs?limit=2&${query}`)).flat().map((row) => runs.findIndex((r) => r.run_id === row.run_id));

  await expect.poll(() => listed("status=completed")).toEqual([4, 2, 1]);
  expect(await listed("")).toEqual([4, 3, 2, 1, 0]);
  expect(await listed("status=paused")).toEqual([3, 0]);
  expect(await listed("status=running")).toEqual([]);
  expect(await listed(`workflow_id=${asking}`)).toEqual([3, 0]);
  expect(await listed("workflow_id=workflow-2&tag=red")).toEqual([4, 1]);
  expect(await listed(`since=${runs[1].created_at}&until=${runs[3].created_at}`)).toEqual([2, 1]);
  expect((await app.ok("GET", "/runs?limit=1")).data).toMatchObject([
    { tag: "red", iterations_used: 1, total_tokens: 120 },
  ]);

  // Many of these share a millisecond, which is where a page must not skip or repeat.
  await app.stopWorkers();
  const burst = await Promise.all(Array.from({ length: 30 }, () => app.submit(doing)));
  const paged = (await pagesOf(app, "/runs?limit=2&status=running")).flat();
  expect(paged.map(({ run_id }) => run_id).sort()).toEqual(burst.sort());
});

describe("cancelling", () => {
  test("a queued run is cancelled with no worker about, and never starts", async () => {
    await using app = await startTestApp({ worker: false, replies: [answers("Done.")] });
    const workflow = await app.workflow({ objective: "{{input.job}}" });
    const runId = await app.submit(workflow, { job: "unwanted" });
    for (const _ of ["first", "again"]) {
      expect(await app.ok("POST", `/runs/${runId}/cancel`)).toMatchObject({ status: "cancelled" });
    }
    expect((await app.ok("GET", "/runs?status=cancelled")).data).toMatchObject([{ run_id: runId }]);

    await app.addWorker();
    await app.until(await app.submit(workflow, { job: "wanted" }), "completed");
    await app.stopWorkers();
    expect(app.world.modelRequests.map(({ body }) => body.messages[1].content)).toEqual(["wanted"]);
    expect(await app.status(runId)).toMatchObject({ status: "cancelled", success: false, iterations_used: 0 });
    expectRefusal(await app.send("POST", `/runs/${runId}/retry`), 409, "cancelled");
  });

  test("a paused run's approval is withdrawn with it", async () => {
    await using app = await startTestApp({ replies: [asks("Go on?")] });
    const { run_id, pending_approvals } = await app.run();
    await app.ok("POST", `/runs/${run_id}/cancel`);
    expect(await app.status(run_id)).toMatchObject({ status: "cancelled", pending_approvals: [] });
    expect((await app.ok("GET", "/approvals")).data).toEqual([]);
    expectRefusal(
      await app.send("POST", `/approvals/${pending_approvals[0].id}`, { approved: true }),
      409,
      "withdrawn",
    );
  });

  test("a call in flight does not hold a cancel up, and what it did is still recorded", async () => {
    const { open, opened } = latch();
    await using app = await startTestApp({ replies: [callsTool("pay")], tool: () => opened.then(() => ({ paid: 1 })) });
    const runId = await app.submit(await app.workflow({ tools: [await app.action("pay", { http_method: "POST" })] }));
    await app.world.until(() => app.world.toolCalls.length === 1);
    expect(await app.ok("POST", `/runs/${runId}/cancel`)).toMatchObject({ status: "cancelled" });

    open();
    await app.stopWorkers();
    expect(await app.status(runId)).toMatchObject({
      status: "cancelled",
      reasoning_trace: [{ action: "pay", observation: { paid: 1 } }],
    });
  });

  test("when a cancel races the answer, the caller is told what the run became", async () => {
    const { open, opened } = latch();
    await using app = await startTestApp({ replies: () => opened.then(() => completes("Done.")) });
    const workflow = await app.workflow();
    const [early, late, ...racing] = await Promise.all(Array.from({ length: 22 }, () => app.submit(workflow)));
    await app.world.until(() => app.world.modelRequests.length === 22);
    const cancel = async (runId: string) => [runId, (await app.send("POST", `/runs/${runId}/cancel`)).status];

    expect(await cancel(early)).toEqual([early, 200]);
    const cancels = racing.map(cancel);
    await cancels[0];
    open();
    await app.until(late, "completed");
    const told = await Promise.all(cancels);
    await app.stopWorkers();

    expect(await cancel(late)).toEqual([late, 409]);
    const became = { 200: { status: "cancelled", final_answer: null }, 409: { status: "completed", success: true } };
    for (const [runId, status] of [[early, 200], ...told])
      expect(await app.status(runId)).toMatchObject(became[status]);
  });
});
