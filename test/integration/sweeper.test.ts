import { describe, expect, test } from "vitest";
import { Sweeper } from "../../services/worker/rounds/sweeper.ts";
import { cancel, decide, retry } from "../../shared/run/commands.ts";
import { Journal } from "../../shared/runtime/journal.ts";
import { byTurn, type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { costOf } from "../support/profile.ts";
import { asks, completes } from "../support/replies.ts";
import { startRedis } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";
import { fails } from "../support/world.ts";

const actor = { by: "local", channel: "api" } as const;
const asksFirst = byTurn(asks("Go on?"), completes("Done."));
const aMinuteOn = () => Date.now() + 60_000;

/** The only sweeper, past the rebuild that a new Redis calls for. */
async function soleSweeper(app: InspectedApp) {
  await app.stopWorkers();
  const sweeper = new Sweeper(app.runtime);
  await sweeper.sweep(Date.now());
  return sweeper;
}

async function loseJobs(app: InspectedApp) {
  await app.redis.del(await app.redis.keys(`${app.runtime.redis.prefix}:steps:*`));
}

/** Many runs like this one, which is quicker than making them. */
async function copyRun(app: InspectedApp, _id: string, count: number, changes = (_: number) => ({})) {
  const runs = app.db.collection<{ _id: string }>("runs");
  const original = await runs.findOne({ _id });
  await runs.insertMany(Array.from({ length: count }, (_, n) => ({ ...original, ...changes(n), _id: `${_id}_${n}` })));
}

describe.concurrent("a sweep", () => {
  test.for([
    {
      change: "a decision",
      first: asks("Go on?"),
      command: (run) => decide(run, run.pending[0], { approved: true }, actor, Date.now()),
      ends: "completed",
    },
    { change: "a cancel", first: asks("Go on?"), command: (run) => cancel(run, actor), ends: "cancelled" },
    { change: "a retry", first: fails(401, "bad key"), command: (run) => retry(run, actor), ends: "completed" },
  ])("finds $change whose ingress died right after appending it", async ({ first, command, ends }) => {
    await using app = await startInspectedApp({ replies: [first, completes("Done.")] });
    const { run_id } = await app.run();
    const sweeper = await soleSweeper(app);
    const steps = async () => (await app.jobs()).filter(({ name }) => name === "step");

    const journal = await Journal.open(app.runtime, run_id, undefined);
    await journal?.append(command(journal.run), Date.now(), true);
    expect(await steps()).toEqual([]);
    await sweeper.sweep(aMinuteOn());
    expect(await steps()).toMatchObject([{ data: { run: run_id } }]);

    await app.addWorker();
    await eventually(async () => expect(await app.listed(ends)).toEqual([run_id]));
    await eventually(async () => expect(await app.jobs()).toEqual([]));
    await app.stopWorkers();
    await sweeper.sweep(aMinuteOn());
    expect(await app.jobs()).toEqual([]);
  });

  test("gives a run that was accepted without a job just one", async () => {
    await using app = await startInspectedApp({ worker: false });
    const sweeper = await soleSweeper(app);
    const runId = await app.start();
    await eventually(async () => expect(await app.jobs()).toHaveLength(1));
    await loseJobs(app);

    await sweeper.sweep(aMinuteOn());
    await sweeper.sweep(aMinuteOn());

    expect(await app.jobs()).toMatchObject([{ name: "step", state: "prioritized", data: { run: runId } }]);
  });

  test("wakes a paused run whose timer is lost, but only once it is due", async () => {
    await using app = await startInspectedApp({ replies: asksFirst });
    const { run_id } = await app.run({ approval: { timeout_seconds: 600 } });
    const sweeper = await soleSweeper(app);
    await loseJobs(app);

    await sweeper.sweep(aMinuteOn());
    expect(await app.jobs()).toEqual([]);
    await sweeper.sweep(aMinuteOn() + 600_000);
    expect(await app.jobs()).toMatchObject([{ name: "step", data: { run: run_id } }]);
  });

  test("reads a bounded page however many runs there are, and comes to every overdue one in time", async () => {
    await using app = await startInspectedApp({ replies: asksFirst });
    const { run_id: paused } = await app.run();
    const sweeper = await soleSweeper(app);

    const costOfSweep = () => costOf(app, () => sweeper.sweep(aMinuteOn()), 2);

    const withOneRun = await costOfSweep();
    await copyRun(app, paused, 3_000);
    expect(await costOfSweep()).toBe(withOneRun);

    await copyRun(app, await app.start(), 999, (n) => ({ dueAt: Date.now() - Math.floor(n / 30) }));
    for (let pass = 0; pass < 6; pass++) expect(await costOfSweep()).toBeLessThan(300);
    expect((await app.jobs()).filter(({ name }) => name === "step")).toHaveLength(1_000);
  });

  test("is one worker's turn at a time", async () => {
    await using app = await startInspectedApp({ worker: false });
    const turns = await Promise.all([1, 2, 3].map(() => app.runtime.sentinel.takeTurn(60_000, "sweeper")));
    expect(turns.filter(Boolean)).toHaveLength(1);
  });
});

describe.concurrent("the queue is rebuilt in full", () => {
  test.for(["a wipe", "a restart from an old snapshot"])("after %s", async (loss) => {
    await using redis = await startRedis();
    await using app = await startInspectedApp({ redisUrl: redis.url, replies: asksFirst });
    await soleSweeper(app);
    await app.redis.save();

    await app.addWorker();
    const [paused, ended] = [await app.run(), await app.run()];
    await app.ok("POST", `/runs/${ended.run_id}/cancel`);
    const sweeper = await soleSweeper(app);
    const queued = await app.start();
    await copyRun(app, paused.run_id, 1_200);

    if (loss === "a wipe") await app.redis.flushall();
    else await redis.halt().then(redis.resume);
    await eventually(async () => expect(await app.runtime.queue.isReachable()).toBe(true));
    expect(await app.jobs()).toEqual([]);
    expect(await app.redis.keys("*:sweeper:whole")).toHaveLength(loss === "a wipe" ? 0 : 1);
    await sweeper.sweep(Date.now());

    const jobs = await app.jobs();
    const timers = jobs.filter(({ state }) => state === "delayed").map(({ id }) => id);
    expect(jobs.filter(({ state }) => state !== "delayed")).toMatchObject([{ name: "step", data: { run: queued } }]);
    expect(timers).toHaveLength(1_201);
    expect(timers).toContain(`${paused.run_id}-${Date.parse(paused.pending_approvals[0].expires_at)}`);
  });

  test("again after a rebuild that failed or was itself wiped, and then no more", async () => {
    await using redis = await startRedis();
    await using app = await startInspectedApp({ redisUrl: redis.url, worker: false });
    const { sentinel } = app.runtime;

    await expect(sentinel.rebuildIfLost(() => Promise.reject(new Error("cut short")))).rejects.toThrow("cut short");
    expect(await sentinel.rebuildIfLost(async () => void (await app.redis.flushall()))).toBe(true);
    expect(await sentinel.rebuildIfLost(async () => {})).toBe(true);
    expect(await sentinel.rebuildIfLost(async () => {})).toBe(false);
  });
});
