import { describe, expect, test } from "vitest";
import { byTurn, startInspectedApp } from "../support/durability.ts";
import { asks, callsTool, completes } from "../support/replies.ts";
import { eventually } from "../support/waiting.ts";
import { fails, objectiveOf, turnOf } from "../support/world.ts";

const asksFirst = byTurn(asks("Go on?"), completes("Done."));
const oneSlot = { PAWL_CONCURRENCY: "1" };

describe.concurrent("a waiting run", () => {
  test.for([
    { on: "a person", reply: asks("Go on?"), due: (run) => run.pending_approvals[0].expires_at },
    { on: "a rate limit", reply: fails(429, "", { "retry-after": "600" }), due: (run) => run.backoff.until },
  ])("that waits on $on is one delayed job, and holds no slot", async ({ reply, due }) => {
    await using app = await startInspectedApp({ replies: [reply, completes("Next, please.")], env: oneSlot });
    const runId = await app.start();

    await eventually(async () => {
      const id = `${runId}-${Date.parse(due(await app.status(runId)))}`;
      expect(await app.jobs()).toMatchObject([{ id, state: "delayed" }]);
    });
    expect((await app.jobs())[0].data).toEqual({ run: runId });
    // A 429 holds up everyone who uses that provider.
    await app.ok("POST", "/providers", { name: "other", base_url: `${app.world.url}/v1` });
    expect(await app.run({ model: "other::m" })).toMatchObject({ final_answer: "Next, please." });
  });

  test("trades its timer for a step job when it is decided", async () => {
    await using app = await startInspectedApp({ replies: asksFirst });
    const { run_id } = await app.run();
    await app.stopWorkers();

    await app.approve(run_id);
    expect(await app.jobs()).toMatchObject([{ name: "step", state: "waiting", data: { run: run_id } }]);

    await app.addWorker();
    await app.until(run_id, "completed");
    await eventually(async () => expect(await app.jobs()).toEqual([]));
  });

  test("loses its timer when it is cancelled, and is listed so without waiting for a worker", async () => {
    await using app = await startInspectedApp({ replies: asksFirst });
    const { run_id } = await app.run();
    await app.stopWorkers();

    await app.ok("POST", `/runs/${run_id}/cancel`);

    expect(await app.jobs()).toEqual([]);
    expect(await app.listed("cancelled")).toEqual([run_id]);
  });

  test("is left as it is by a job that it did not need", async () => {
    await using app = await startInspectedApp({ replies: asksFirst });
    const { run_id } = await app.run();
    const trace = await app.traceOf(run_id);

    await app.runtime.queue.wake(run_id);
    await app.runtime.queue.wake("run_that_never_was", 0);

    await eventually(async () => expect(await app.jobs()).toMatchObject([{ state: "delayed" }]));
    expect(await app.traceOf(run_id)).toEqual(trace);
    expect(app.world.modelRequests).toHaveLength(1);
  });
});

test.concurrent("a started run goes ahead of new ones, but not for ever", async () => {
  await using app = await startInspectedApp({
    worker: false,
    env: oneSlot,
    replies: (request) =>
      objectiveOf(request) === "long" && turnOf(request) < 30
        ? callsTool("read", { page: turnOf(request) })
        : completes("Done."),
  });
  const read = await app.action("read", { url: `${app.world.url}/{{page}}` });
  const long = await app.start({ objective: "long", tools: [read], max_iterations: 40 });
  const short = await app.start({ objective: "short" });
  await eventually(async () => expect(await app.jobs()).toHaveLength(2));

  await app.addWorker();
  await Promise.all([long, short].map((runId) => app.until(runId, "completed")));

  const iterationsAhead = app.world.modelRequests.map(objectiveOf).indexOf("short");
  expect(iterationsAhead).toBeGreaterThan(2);
  expect(iterationsAhead).toBeLessThan(20);
});
