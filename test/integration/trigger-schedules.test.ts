import { randomUUID } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { fireSchedules } from "../../services/worker/rounds/scheduler.ts";
import { startInspectedApp } from "../support/durability.ts";
import { operationsOf } from "../support/profile.ts";
import { answers } from "../support/replies.ts";
import { eachRun, expectRefusal, reactDefinition, sharedApp } from "../support/scenes.ts";
import { eventually } from "../support/waiting.ts";
import { objectiveOf } from "../support/world.ts";

const HOUR = 3_600_000;
const iso = (time) => new Date(time).toISOString();

async function schedule(app, fields = {}) {
  const tag = randomUUID();
  const workflow_id = fields.workflow_id ?? (await app.workflow());
  const definition = { workflow_id, type: "schedule", cron: "0 * * * *", tags: [tag], ...fields };
  const { id, next_tick_at } = await app.ok("POST", "/triggers", definition);
  return {
    id,
    definition,
    first: Date.parse(next_tick_at),
    read: () => app.ok("GET", `/triggers/${id}`),
    runs: async () => (await app.ok("GET", `/runs?tag=${tag}&limit=500`)).data,
  };
}

describe("passes at chosen times", () => {
  const app = sharedApp({ worker: false });
  const pass = (time) => fireSchedules(app.runtime, time);

  test("a tick fires once, however many passes meet it, and not before its time", async () => {
    const { first, read, runs } = await schedule(app);
    await pass(first - 1);
    expect(await read()).toMatchObject({ timezone: "UTC", next_tick_at: iso(first), last_tick: null });

    await Promise.all([0, 0, 0, 1, 900].map((late) => pass(first + late)));
    await pass(first + 1_000);
    const [run, ...others] = await runs();
    expect(others).toEqual([]);
    expect(await read()).toMatchObject({
      next_tick_at: iso(first + HOUR),
      last_tick: { at: iso(first), run_id: run.run_id },
    });
  });

  test("after downtime only the latest missed tick fires", async () => {
    const { first, read, runs } = await schedule(app);
    await pass(first + 50.5 * HOUR);
    await pass(first + 50.6 * HOUR);
    expect(await runs()).toHaveLength(1);
    expect(await read()).toMatchObject({
      last_tick: { at: iso(first + 50 * HOUR) },
      next_tick_at: iso(first + 51 * HOUR),
    });
  });

  test.each([
    ["before the run is accepted", "runs", "insert", 0],
    ["before the schedule moves on", "schedules", "advanceIfUnchanged", 1],
  ])("a pass that is cut off %s neither loses the tick nor repeats it", async (_, part, method, runsSoFar) => {
    const { first, read, runs } = await schedule(app);
    const broken = vi.spyOn(app.runtime.store[part], method).mockRejectedValue(new Error("cut off"));
    await pass(first).finally(() => broken.mockRestore());
    expect(await runs()).toHaveLength(runsSoFar);
    await pass(first + 5_000);
    expect(await runs()).toHaveLength(1);
    expect((await read()).next_tick_at).toBe(iso(first + HOUR));
  });

  test.each([
    ["30 2 * * *", "2040-03-24T12:00Z", ["03-25T01:00", "03-26T00:30"]],
    ["30 2 * * *", "2040-10-27T12:00Z", ["10-28T00:30", "10-29T01:30"]],
    ["30 2,14 * * *", "2041-03-30T14:00Z", ["03-31T01:00", "03-31T12:30"]],
    ["30 2,14 * * *", "2041-10-26T14:00Z", ["10-27T00:30", "10-27T13:30"]],
    ["30 * * * *", "2042-03-30T00:00Z", ["03-30T00:30", "03-30T01:30", "03-30T02:30"]],
    ["30 * * * *", "2042-10-26T00:00Z", ["10-26T00:30", "10-26T01:30", "10-26T02:30"]],
  ])("in Berlin as the clocks change, %s from %s fires at %j UTC", async (cron, from, expected) => {
    await using own = await startInspectedApp({ worker: false });
    const { read, runs } = await schedule(own, { cron, timezone: "Europe/Berlin" });
    await fireSchedules(own.runtime, Date.parse(from));
    const ticks = [];
    while (ticks.length < expected.length) {
      const due = Date.parse((await read()).next_tick_at);
      for (const late of [0, HOUR - 1]) await fireSchedules(own.runtime, due + late);
      ticks.push((await read()).last_tick.at.slice(5, 16));
    }
    expect(ticks).toEqual(expected);
    expect(await runs()).toHaveLength(1 + expected.length);
  });

  test("a tick that cannot start its run says why on the trigger, until one can", async () => {
    const workflow = { definition: reactDefinition({ objective: "Report on {{input.team}}." }), draft: true };
    await app.ok("PUT", "/workflows/report", workflow);
    const { id, definition, first, read, runs } = await schedule(app, { workflow_id: "report" });
    const lastTickAfter = (hours) => pass(first + hours * HOUR).then(async () => (await read()).last_tick);

    expect((await lastTickAfter(0)).error.message).toMatch("not published");
    await app.ok("POST", "/workflows/report/publish");
    expect((await lastTickAfter(1)).error.message).toMatch("input.team");
    await app.ok("PUT", `/triggers/${id}`, { ...definition, input: { team: "sales" } });
    expect(await lastTickAfter(2)).toEqual({ at: iso(first + 2 * HOUR), run_id: (await runs())[0].run_id });
    await app.ok("DELETE", "/workflows/report");
    expect((await lastTickAfter(3)).error).toMatchObject({ code: "not_found" });
    expect(await runs()).toHaveLength(1);
  });

  test("an edit keeps the next tick unless it changes the times, and deleting ends them", async () => {
    const { id, definition, first, runs } = await schedule(app);
    await pass(first);
    const nextAfter = async (fields) =>
      (await app.ok("PUT", `/triggers/${id}`, { ...definition, ...fields })).next_tick_at;
    expect(await nextAfter({ input: { a: 1 } })).toBe(iso(first + HOUR));
    expect(await nextAfter({ cron: "0 0 1 1 *", timezone: "Asia/Kolkata" })).toMatch("-12-31T18:30:00");
    await app.ok("DELETE", `/triggers/${id}`);
    await pass(first + 9_000 * HOUR);
    expect(await runs()).toHaveLength(1);
  });

  test.each([
    [{ cron: undefined }, "cron: is required"],
    [{ cron: "" }, /^cron: /],
    [{ cron: "every day" }, /^cron: .*MON-FRI/],
    [{ cron: "61 * * * *" }, /^cron: /],
    [{ cron: "@reboot" }, /^cron: /],
    [{ cron: "2099-01-01T00:00:00" }, "cron: is not a cron expression"],
    [{ cron: "0 0 30 2 *" }, "never comes"],
    [{ timezone: "Europe/Atlantis" }, "timezone: must be an IANA"],
    [{ timezone: "" }, "timezone: must be an IANA"],
    [{ input: [] }, "input"],
    [{ secret: "a" }, "secret: is not a known field"],
  ])("%j is refused", async (fields, naming) => {
    const definition = { workflow_id: await app.workflow(), type: "schedule", cron: "@daily", ...fields };
    expectRefusal(await app.send("POST", "/triggers", definition), 400, naming);
  });
});

test("a pass fires more than a page of schedules, and with none due it examines none", async () => {
  await using app = await startInspectedApp({ worker: false });
  const definition = { workflow_id: await app.workflow(), type: "schedule", cron: "@yearly" };
  const [{ next_tick_at }] = await Promise.all(
    Array.from({ length: 120 }, () => app.ok("POST", "/triggers", definition)),
  );
  await fireSchedules(app.runtime, Date.parse(next_tick_at));
  expect(await app.listed("running")).toHaveLength(120);

  const operations = await operationsOf(app, () => fireSchedules(app.runtime, Date.parse(next_tick_at)));
  const queries = operations.filter(({ ns }) => ns.endsWith(".definitions"));
  expect(queries).toMatchObject([{ keysExamined: 0, docsExamined: 0 }]);
});

test("two workers run each tick once, and go on after a restart with an empty Redis", async () => {
  await using app = await startInspectedApp({ replies: eachRun(answers("Done.")) });
  await app.addWorker();
  const workflow_id = await app.workflow({ objective: "Report on {{input.team}}." });
  const { id, first, read, runs } = await schedule(app, {
    workflow_id,
    cron: "* * * * * *",
    input: { team: "{{now}}" },
  });
  const called = (times) => app.world.until(() => app.world.modelRequests.length >= times);
  await called(2);

  await app.stopWorkers();
  await app.redis.del(await app.redis.keys(`${app.runtime.redis.prefix}:*`));
  const before = (await runs()).length;
  await Promise.all([app.addWorker(), app.addWorker()]);
  await called(before + 1);
  await app.stopWorkers();
  const ticks = (Date.parse((await read()).last_tick.at) - first) / 1_000 + 1;
  const started = (await runs()).length;
  expect(started).toBeGreaterThan(before);
  // On a busy machine a tick may pass while no worker looks.
  expect(started).toBeLessThanOrEqual(ticks);

  await app.ok("DELETE", `/triggers/${id}`);
  await app.addWorker();
  await eventually(async () => expect(await app.listed("completed")).toHaveLength(started));
  expect(app.world.modelRequests.map(objectiveOf)).toEqual(Array(started).fill("Report on {{now}}."));
});
