import { describe, expect, test } from "vitest";
import { statusWhen } from "../support/agent-loop.ts";
import { type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { spawnWorker } from "../support/processes.ts";
import { forEach, step, upTo } from "../support/workflows.ts";
import { latch } from "../support/world.ts";

const ITEMS = upTo(40);
const AT_ONCE = 4;

/** Starts a run that POSTs once for each item. */
async function charging(app: InspectedApp, timeout_ms: number) {
  await app.postAction("charge", { url: `${app.world.url}/{{n}}`, timeout_ms });
  const actions = [forEach([step("charge", { n: "@item" })], { max_concurrency: AT_ONCE })];
  await app.ok("POST", "/workflows", { name: "charging", definition: { actions } });
  return app.submit("charging", { items: ITEMS });
}

const itemOf = ({ url }: { url: string }) => Number(url.slice(1));
const charged = (app: InspectedApp) => app.world.toolCalls.map(itemOf).sort((a, b) => a - b);

describe.concurrent("in the middle of a foreach of POST calls", () => {
  test("kill -9 repeats none and skips none: the calls in flight are asked about", async () => {
    // These four are never answered at first, so the loop comes to a stand with just them in flight.
    const inFlight = [7, 18, 19, 20];
    let isAlive = true;
    await using app = await startInspectedApp({
      worker: false,
      tool: (request) => (isAlive && inFlight.includes(itemOf(request)) ? undefined : itemOf(request)),
    });
    await using worker = await spawnWorker(app.env);
    const runId = await charging(app, 4_000);
    await app.world.until(() => app.world.toolCalls.length === 21);
    await worker.kill();
    isAlive = false;

    await app.addWorker();
    const paused = await statusWhen(app, runId, (run) => run.pending_approvals.length === AT_ONCE);
    expect(paused.pending_approvals).toMatchObject(
      inFlight.map((n) => ({ kind: "unknown_outcome", action_input: { n } })),
    );
    expect(charged(app)).toEqual(upTo(21));

    for (const { id } of paused.pending_approvals) await app.ok("POST", `/approvals/${id}`, { approved: true });
    expect((await app.until(runId, "completed")).context.results).toEqual(ITEMS);
    expect(charged(app)).toEqual([...ITEMS, ...inFlight].sort((a, b) => a - b));
    expect(new Set(app.world.toolCalls.map(({ headers }) => headers["idempotency-key"])).size).toBe(ITEMS.length);
  });

  test("SIGTERM records the calls in flight and begins no other, and the next worker asks nothing", async () => {
    const answering = latch();
    await using app = await startInspectedApp({
      worker: false,
      tool: (request) => (itemOf(request) < 10 ? itemOf(request) : answering.opened.then(() => itemOf(request))),
    });
    await using worker = await spawnWorker({ ...app.env, PAWL_DRAIN_SECONDS: "600" });
    const runId = await charging(app, 60_000);
    await app.world.until(() => app.world.toolCalls.length === 10 + AT_ONCE);
    worker.signal("SIGTERM");
    await worker.says(/draining/);
    answering.open();

    expect(await worker.ended).toMatchObject({ code: 0 });
    expect((await app.status(runId)).steps[0].items.finished).toBe(10 + AT_ONCE);
    expect(charged(app)).toEqual(upTo(10 + AT_ONCE));

    await app.addWorker();
    expect((await app.until(runId, "completed")).context.results).toEqual(ITEMS);
    expect(charged(app)).toEqual(ITEMS);
  });
});
