import { expect, test, vi } from "vitest";
import { Journal } from "../../shared/runtime/journal.ts";
import { settle } from "../../shared/runtime/settle.ts";
import { expectRefusal } from "../support/scenes.ts";
import { review, upTo, workshop } from "../support/workflows.ts";
import { fails } from "../support/world.ts";

const { app, service } = workshop();
let made = 0;
const keyed = async (actions: object[], limit?: number): Promise<string> =>
  (
    await app.ok("POST", "/workflows", {
      name: `keyed-${++made}`,
      definition: { actions },
      concurrency: { key: "{{input.customer}}", limit },
    })
  ).id;
const waits = (runId: string) => expect.poll(async () => (await app.status(runId)).waiting_on).toBe("concurrency");
const approve = (runId: string) => app.ok("POST", `/agents/${runId}/resume`, { approved: true });

test.each([1, 3])("on two workers, runs with one key start in order and at most %i overlap", async (limit) => {
  const stop = await app.addWorker();
  let [inside, most] = [0, 0];
  const enter = await service(() => (most = Math.max(most, ++inside)));
  const leave = await service(() => inside--);
  const id = await keyed([enter.step("@input.n"), leave.step(0)], limit);
  const runIds = [];
  for (const n of upTo(12)) runIds.push(await app.submit(id, { customer: "c1", n }));
  for (const runId of runIds) await app.until(runId, "completed");
  await stop();

  expect(most).toBeLessThanOrEqual(limit);
  expect(enter.got().toSorted((a, b) => a - b)).toEqual(upTo(12));
  for (const [position, n] of enter.got().entries()) expect(n - position).toBeLessThan(limit);
});

test("a paused run keeps its place, other keys go on, and a cancel or a deletion passes the place on", async () => {
  const id = await keyed([review("Go?")]);
  const [first, second, third, fourth] = [
    await app.submit(id, { customer: 1 }),
    await app.submit(id, { customer: 1 }),
    await app.submit(id, { customer: 1 }),
    await app.submit(id, { customer: 1 }),
  ];
  await app.until(await app.submit(id, { customer: 2 }), "paused");
  await app.until(first, "paused");
  await waits(second);

  await app.ok("POST", `/runs/${second}/cancel`);
  await waits(third);
  await approve(first);
  await app.until(third, "paused");
  await waits(fourth);
  await app.ok("DELETE", `/runs/${third}`);
  await app.until(fourth, "paused");
});

test("a failed run gives its place up, and waits for one again when it is retried", async () => {
  let isBroken = true;
  const call = await service((request, response) =>
    isBroken && request.body.value === 1 ? fails(400)(request, response) : {},
  );
  const id = await keyed([call.step("@input.n"), review("Go?")]);
  const [first, second] = [
    await app.submit(id, { customer: "c", n: 1 }),
    await app.submit(id, { customer: "c", n: 2 }),
  ];
  await app.until(first, "failed");
  await app.until(second, "paused");

  isBroken = false;
  await app.ok("POST", `/runs/${first}/retry`);
  await waits(first);
  expect(call.got()).toEqual([1, 2]);
  await approve(second);
  await app.until(first, "paused");
});

test("a key that the input cannot fill is refused, so that unrelated runs do not share a line", async () => {
  expectRefusal(
    await app.send("POST", `/workflows/${await keyed([review("Go?")])}/execute`, {}),
    400,
    "input.customer: has no value",
  );
});

test("runs that arrive together under a wide limit are each told once, and not by all the others", async () => {
  await app.stopWorkers();
  const id = await keyed([review("Go?")], 30);
  const runIds = await Promise.all(upTo(30).map(() => app.submit(id, { customer: "wide" })));
  const journals = await Promise.all(runIds.map((runId) => Journal.open(app.runtime, runId, undefined)));
  using opened = vi.spyOn(app.runtime.store.runs, "get");
  using passes = vi.spyOn(app.runtime.store.lines, "get");
  await Promise.all(journals.map((journal) => settle(app.runtime, journal)));
  const counts = { opened: opened.mock.calls.length, passes: passes.mock.calls.length };
  await app.addWorker();
  expect(counts.opened).toBe(30);
  expect(counts.passes).toBeLessThan(10);
  for (const runId of runIds) await app.until(runId, "paused");
});
