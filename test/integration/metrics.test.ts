import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { Throttle } from "../../services/worker/limits/throttle.ts";
import { startWorker } from "../../services/worker/start.ts";
import type { Metrics } from "../../shared/observe/metrics.ts";
import { startMonitor } from "../../shared/observe/monitor.ts";
import { apiClient } from "../support/api.ts";
import { byTurn, type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { scratch, spawnWorker } from "../support/processes.ts";
import { operationsOf } from "../support/profile.ts";
import { answers, asks, callsTool } from "../support/replies.ts";
import { startRedis } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";
import { fails, latch, objectiveOf } from "../support/world.ts";

const SCRIPTS = { call: byTurn(callsTool("lookup"), answers("Done.")), ask: byTurn(asks("Go on?")), fail: fails(401) };

let app: InspectedApp;
let monitor: Awaited<ReturnType<typeof startMonitor>>;
const monitorOf = ({ runtime }: InspectedApp, needsRedis = false) =>
  startMonitor(runtime, runtime.metrics as Metrics, { needsRedis, isDraining: () => false });

beforeAll(async () => {
  app = await startInspectedApp({
    env: { PAWL_METRICS_PORT: "0" },
    worker: false,
    replies: (request, response) => SCRIPTS[objectiveOf(request)](request, response),
    tool: fails(410),
  });
  monitor = await monitorOf(app);
});
afterAll(() => monitor.stop().then(app[Symbol.asyncDispose]));

/** Each sample's value, by its name and labels. */
async function scrape(url = monitor.url): Promise<Record<string, number>> {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n").filter((line) => /^\w/.test(line));
  return Object.fromEntries(lines.map((line) => line.split(/ (?=\S+$)/)).map(([name, value]) => [name, Number(value)]));
}
const shows = (samples: object) => eventually(async () => expect(await scrape()).toMatchObject(samples));

test("the backlog and its age show with no worker, and then what the worker did", async () => {
  const prices = { 'big "one"': { input: 10, output: 100 } };
  await app.ok("POST", "/providers", { name: "paid", base_url: `${app.world.url}/v1`, prices });
  await app.ok("POST", "/webhooks", { url: `${app.world.url}/gone`, events: ["run.failed"] });
  const startedAt = Date.now();
  await app.start({ objective: "call", model: 'paid::big "one"', tools: [await app.action("lookup")] });
  await app.start({ objective: "ask" });
  await app.start({ objective: "fail" });
  await shows({ pawl_backlog: 3, pawl_pending_approvals: 0, pawl_mongodb_up: 1, pawl_redis_up: 1 });
  const { pawl_backlog_age_seconds: age } = await scrape();
  expect(age).toBeGreaterThan(0);
  expect(age).toBeLessThanOrEqual((Date.now() - startedAt) / 1000);

  const worker = startWorker(app.runtime);
  const paid = 'provider="paid",model="big \\"one\\""';
  await shows({
    pawl_backlog: 0,
    pawl_backlog_age_seconds: 0,
    pawl_active_steps: 0,
    pawl_pending_approvals: 1,
    pawl_pending_deliveries: 0,
    pawl_failed_deliveries: 1,
    [`pawl_model_duration_seconds_count{${paid}}`]: 2,
    [`pawl_tokens_total{${paid},type="input"}`]: 200,
    [`pawl_tokens_total{${paid},type="output"}`]: 40,
    [`pawl_cost_usd_total{${paid}}`]: 0.006,
    'pawl_model_errors_total{provider="default",model="test-model",code="provider_unauthorized"}': 1,
    'pawl_tool_duration_seconds_count{tool="lookup"}': 1,
    'pawl_tool_errors_total{tool="lookup",code="tool_error"}': 1,
    'pawl_runs_ended_total{status="completed"}': 1,
    'pawl_runs_ended_total{status="failed"}': 1,
  }).finally(worker.stop);
  expect((await scrape()).pawl_step_duration_seconds_count).toBeGreaterThanOrEqual(4);
});

test("a model's time leaves out the wait for its provider's limit", async () => {
  const askedModel = vi.spyOn(app.runtime.metrics as Metrics, "askedModel");
  await app.ok("POST", "/providers", { name: "slow", base_url: `${app.world.url}/v1`, requests_per_minute: 600 });
  const worker = startWorker(app.runtime);
  const leftAt: number[] = [];
  vi.spyOn(Throttle.prototype, "departure").mockImplementationOnce(async () => {
    await sleep(50);
    leftAt.push(Date.now());
    return true;
  });
  await app.start({ objective: "fail", model: "slow::m" });
  await vi.waitUntil(() => askedModel.mock.calls.length > 0, 30_000).finally(worker.stop);
  expect(askedModel.mock.calls[0][2].startedAt).toBeGreaterThan(leftAt[0] - 25);
});

test("a timer that is due counts as backlog, so that a fleet scaled to none wakes for it", async () => {
  await app.runtime.queue.park("run_due", Date.now());
  await app.runtime.queue.park("run_later", Date.now() + 60_000);
  await shows({ pawl_backlog: 1 });
});

test("counting reads no document, and no index entry of a run that has ended", async () => {
  const ended = Array.from({ length: 500 }, (_, index) => ({ _id: `ended_${index}` as never, org: "acme" }));
  await app.db.collection("runs").insertMany(ended.map((run) => ({ ...run, status: "completed" })));
  await app.db.collection("deliveries").insertMany(ended.map((sent) => ({ ...sent, status: "delivered" })));

  const operations = await operationsOf(app, () => app.runtime.store.census.take());
  const queries = operations.filter(({ command }) => command?.pipeline);
  expect(queries.map(({ docsExamined }) => docsExamined)).toEqual([0, 0, 0]);
  expect(Math.max(...queries.map(({ keysExamined }) => keysExamined))).toBeLessThan(10);
});

test("without Redis a worker is not ready, an ingress is, and what Redis would tell is left out", async () => {
  await using redis = await startRedis();
  await using own = await startInspectedApp({ redisUrl: redis.url, env: { PAWL_METRICS_PORT: "0" }, worker: false });
  const monitors = await Promise.all([monitorOf(own, true), monitorOf(own, false)]);
  const ask = (path: string) => Promise.all(monitors.map(({ url }) => apiClient(url, {}).send("GET", path)));
  expect(await ask("/health/ready")).toMatchObject([{ status: 200 }, { status: 200, body: { status: "ok" } }]);

  await redis.halt();

  expect(await ask("/health/ready")).toMatchObject([
    { status: 503, body: { mongodb: "up", redis: "down" } },
    { status: 200, body: { status: "degraded" } },
  ]);
  expect(await ask("/health")).toMatchObject([{ status: 200 }, { status: 200 }]);
  const samples = await scrape(monitors[0].url);
  expect(samples).toMatchObject({ pawl_redis_up: 0, pawl_pending_approvals: 0 });
  expect(samples).not.toHaveProperty("pawl_backlog");
  await Promise.all(monitors.map(({ stop }) => stop()));
});

/** Makes a process say, as it exits, which of the two libraries it has loaded. */
async function tellingLibraries() {
  const file = join(scratch, "libraries.cjs");
  const loaded =
    "new Set(Object.keys(require.cache).flatMap((path) => path.match(/prom-client|@opentelemetry/) ?? []))";
  await writeFile(file, `process.on("exit", () => console.log([...${loaded}].join()))`);
  return { NODE_OPTIONS: `--require "${file}"` };
}

test("a worker serves its port until it has drained, and without the settings loads neither library", async () => {
  const held = latch();
  await using own = await startInspectedApp({ worker: false, replies: () => held.opened.then(() => answers("Done.")) });
  const env = { ...own.env, ...(await tellingLibraries()) };
  const [watched, plain] = await Promise.all([spawnWorker({ ...env, PAWL_METRICS_PORT: "0" }), spawnWorker(env)]);
  expect(await plain.drain()).toMatchObject({ stdout: "\n", stderr: expect.not.stringContaining("listening") });

  const [, url] = await watched.says(/"metrics":"(.*?)\/metrics"/);
  const { send } = apiClient(url, {});
  await own.start();
  await own.world.until(() => own.world.modelRequests.length === 1);
  expect(await send("GET", "/health/ready")).toMatchObject({ status: 200 });
  const drained = watched.drain();
  await watched.says(/draining/);
  expect(await send("GET", "/health/ready")).toMatchObject({ status: 503, body: { status: "draining" } });
  expect(await scrape(url)).toMatchObject({ pawl_active_steps: 1 });
  held.open();
  expect(await drained).toMatchObject({ code: 0, stdout: expect.stringContaining("prom-client") });
});
