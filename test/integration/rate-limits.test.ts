import { Redis } from "ioredis";
import { describe, expect, test, vi } from "vitest";
import { Sweeper } from "../../services/worker/rounds/sweeper.ts";
import { digestTool, labProvider, statusWhen } from "../support/agent-loop.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { forEach, publish } from "../support/family.ts";
import { answers, callsTool } from "../support/replies.ts";
import { withKey } from "../support/scenes.ts";
import { startRedis } from "../support/stores.ts";
import { fails, latch, type Received } from "../support/world.ts";

const replies = () => answers("Done.");
const held = (app: TestApp, runId: string) => statusWhen(app, runId, (run) => run.waiting_on === "rate_limit");
const objectiveOf = ({ body }: Received) => body.messages[1].content;

/** A provider that takes one call a minute, which has been made, and runs that wait for it. */
async function backlog(app: TestApp, count: number, query = "") {
  const workflow = await app.workflow({
    ...(await labProvider(app, { requests_per_minute: 1 })),
    objective: "{{input.name}}",
  });
  const submit = async (name: string, how = ""): Promise<string> =>
    (await app.ok("POST", `/workflows/${workflow}/execute${how}`, { name })).run_id;
  await app.until(await submit("opener"), "completed");
  const runIds = await Promise.all(Array.from({ length: count }, (_, n) => submit(`row ${n}`, query)));
  for (const runId of runIds) await held(app, runId);
  return { runIds, submit };
}

/** Starts a loop that asks a limited model about all these letters at once. */
async function digestEach(app: TestApp, letters: string, requests_per_minute: number) {
  await digestTool(app, await labProvider(app, { requests_per_minute }));
  const loop = forEach(
    "@input.items",
    { type: "digest", properties: { text: "@item" } },
    { max_concurrency: letters.length },
  );
  return app.submit(await publish(app, "each", loop), { items: [...letters] });
}

describe.concurrent("a provider's limit", () => {
  test("holds a run with no slot, entry or job, while other providers and organisations go on", async () => {
    await using app = await startTestApp({ replies, env: { PAWL_CONCURRENCY: "1" } });
    const { runIds } = await backlog(app, 2);
    const other = await withKey(app, "other");
    await other.ok("PUT", "/providers/lab", { name: "lab", base_url: `${app.world.url}/v1`, requests_per_minute: 1 });

    await other.until(await other.submit(await other.workflow({ model: "lab::m1" })), "completed");
    expect(await app.run()).toMatchObject({ status: "completed" });
    expect(await app.runtime.store.traces.headOf(runIds[0])).toBe(0);

    await app.stopWorkers();
    await new Sweeper(app.runtime).sweep(Date.now() + 60_000);
    const redis = new Redis(app.runtime.redis.url);
    expect(await redis.exists(runIds.map((id) => `${app.runtime.redis.prefix}:steps:de:${id}`))).toBe(0);
    await redis.quit();
    expect(app.world.modelRequests).toHaveLength(3);
  });

  test("is kept by three workers together, and a live run goes ahead of low ones", async () => {
    await using app = await startTestApp({ replies });
    await Promise.all([app.addWorker(), app.addWorker()]);
    const { runIds, submit } = await backlog(app, 12, "?priority=low");
    await held(app, await submit("live"));

    const raisedAt = Date.now();
    await labProvider(app, { requests_per_minute: 600 });
    for (const runId of runIds) await app.until(runId, "completed");
    const requests = app.world.modelRequests.slice(1);
    expect(requests).toHaveLength(13);
    expect(requests[12].at - raisedAt).toBeGreaterThanOrEqual(1_200);
    // The first few are woken together, by different workers.
    expect(requests.slice(0, 4).map(objectiveOf)).toContain("live");
  });

  test.each([
    ["the limit is removed", (app: TestApp) => labProvider(app), "completed"],
    ["the provider is deleted", (app: TestApp) => app.ok("DELETE", "/providers/lab"), "failed"],
  ])("lets everyone go when %s", async (_, change, status) => {
    await using app = await startTestApp({ replies });
    const { runIds } = await backlog(app, 3);
    await change(app);
    for (const runId of runIds) await app.until(runId, status);
  });

  test("spends no turns on cancelled runs", async () => {
    await using app = await startTestApp({ replies });
    const { runIds, submit } = await backlog(app, 40);
    const last = await held(app, await submit("last"));
    await Promise.all(runIds.map((id) => app.ok("POST", `/runs/${id}/cancel`)));

    // Forty turns would take longer than this waits.
    await labProvider(app, { requests_per_minute: 60 });
    await app.until(last.run_id, "completed");
    expect(app.world.modelRequests.map(objectiveOf)).toEqual(["opener", "last"]);
  });

  test("loses no held run when Redis loses its data", async () => {
    await using app = await startTestApp({ replies });
    const { runIds } = await backlog(app, 3);
    const redis = new Redis(app.runtime.redis.url);
    await redis.del(await redis.keys(`${app.runtime.redis.prefix}:*`));
    await redis.quit();

    await labProvider(app, { requests_per_minute: 6_000 });
    for (const runId of runIds) await app.until(runId, "completed");
    expect(app.world.modelRequests).toHaveLength(4);
  });

  test("counts the tokens that a reply really used", async () => {
    const usage = { prompt_tokens: 100, completion_tokens: 590_000 };
    await using app = await startTestApp({ replies: [{ ...answers("Long."), usage }] });
    const workflow = await app.workflow(await labProvider(app, { tokens_per_minute: 600_000 }));

    await app.until(await app.submit(workflow), "completed");
    await held(app, await app.submit(workflow));
  });

  test("holds an llm tool's call past its time-out, and uses up none of its tries", async () => {
    await using app = await startTestApp({
      replies: [callsTool("digest", { text: "A" }), answers("Short."), answers("Done.")],
    });
    const lab = await labProvider(app, { requests_per_minute: 40 });
    const run = await app.run({ ...lab, tools: [await digestTool(app, { timeout_ms: 1_200 })] });

    expect(run).toMatchObject({ status: "completed", reasoning_trace: [{ observation: "Short." }, {}] });
    const entries = await app.runtime.store.traces.readFrom({ runId: run.run_id, seq: 1 });
    expect(entries.map(({ type }) => type)).not.toContain("setback");
  });

  test("leaves a loop's items side by side", async () => {
    const all = latch();
    await using app = await startTestApp({ replies: () => all.opened.then(replies) });
    const runId = await digestEach(app, "abcdefgh", 900);

    await app.world.until(() => app.world.modelRequests.length === 8);
    all.open();
    await app.until(runId, "completed");
  });

  test("lets no call go while Redis is away", async () => {
    await using redis = await startRedis();
    const halted = latch();
    await using app = await startTestApp({ replies: () => halted.opened.then(replies), env: { REDIS_URL: redis.url } });
    const runId = await digestEach(app, "abcdefghij", 120);
    await app.world.until(() => app.world.modelRequests.length > 0);
    await redis.halt();
    halted.open();

    const entries = () => app.runtime.store.traces.readFrom({ runId, seq: 1 });
    const count = async (...types: string[]) => (await entries()).filter(({ type }) => types.includes(type)).length;
    await vi.waitUntil(async () => (await count("result", "held")) === 10, 30_000);
    expect(await count("held")).toBeGreaterThan(0);
    expect(app.world.modelRequests).toHaveLength(await count("result"));

    await redis.resume();
    await labProvider(app, { requests_per_minute: 6_000 });
    await app.until(runId, "completed");
    expect(app.world.modelRequests).toHaveLength(10);
  });

  test("on the operator's key is one for all who spend it, and none for an organisation's own key", async () => {
    await using app = await startTestApp({ replies, env: { OPENAI_REQUESTS_PER_MINUTE: "1" } });
    const [first, own] = [await withKey(app, "first"), await withKey(app, "own")];
    await first.until(await first.submit(await first.workflow()), "completed");
    await held(app, await app.submit(await app.workflow()));

    await own.ok("POST", "/org-config", { key: "api:llm_api_key", value: "sk-their-own" });
    await own.until(await own.submit(await own.workflow()), "completed");
  });
});

describe.concurrent("a provider with no limit", () => {
  test("costs nothing in Redis", async () => {
    await using app = await startTestApp({ replies });
    await app.run();
    const redis = new Redis(app.runtime.redis.url);
    expect(await redis.keys(`${app.runtime.redis.prefix}:line*`)).toEqual([]);
    await redis.quit();
  });

  test("is left alone after a 429 by every worker, also by one that starts later, and by no other provider's runs", async () => {
    const slowDown = fails(429, { error: { message: "Slow down" } }, { "retry-after": "50" });
    await using app = await startTestApp({ replies: [slowDown, answers("Done.")] });
    const workflow = await app.workflow(await labProvider(app));
    await statusWhen(app, await app.submit(workflow), (run) => run.waiting_on === "backoff");
    await held(app, await app.submit(workflow));

    await app.stopWorkers();
    const waiting = await Promise.all([1, 2, 3].map(() => app.submit(workflow)));
    await app.addWorker();
    for (const runId of waiting) await held(app, runId);
    expect(await app.run()).toMatchObject({ status: "completed" });
  });

  test("is not slowed by the 429 of a request that is too large", async () => {
    const tooLarge = fails(429, { error: { message: "Request too large for m1" } }, { "retry-after": "50" });
    await using app = await startTestApp({ replies: [tooLarge, answers("Done.")] });
    await app.submit(await app.workflow());
    await vi.waitUntil(() => app.logs.some((line) => line.includes("Request too large")), 30_000);

    expect(await app.runtime.permits.strained()).toEqual([]);
  });
});
