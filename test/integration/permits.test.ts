// The scripts that pace a provider, on real Redis and a clock that the test moves.
import { randomUUID } from "node:crypto";
import { Redis } from "ioredis";
import { afterAll, describe, expect, inject, test } from "vitest";
import { type Gate, Permits } from "../../shared/queue/permits.ts";
import { type Called, SideLines, waiterOf } from "../../shared/queue/side-lines.ts";
import type { RunStart } from "../../shared/run/state.ts";
import { ENFORCERS, type Enforcement, type Enforcer } from "../support/enforcers.ts";

const redis = new Redis(inject("redisUrl"));
afterAll(() => redis.quit());

const SIZE = { input: 100 };
const waiter = (id: string, fields = {}) => waiterOf({ id, org: "acme", createdAt: 1, ...fields } as RunStart);

function scene(limits: Gate["limits"]) {
  const time = { now: 1_800_000_000_000 };
  const host = { redis, prefix: `test:${randomUUID()}`, clock: () => time.now };
  const gate: Gate = { line: "shared", limits };
  const permits = new Permits(host, 256);
  const call = async (at = gate) => ((await permits.call(at)) as Called[]).map(([id]) => id);
  return { time, gate, permits, lines: new SideLines(host), call };
}

interface Trial {
  limits: Gate["limits"];
  enforce: Enforcer;
  seconds: number;
  /** What the provider counts for its nth call. The estimate is the same for all. */
  units?: (n: number) => number;
}

/** Keeps a line full of runs, which take an uneven time to wake and to reach the provider. */
async function play({ limits, enforce, seconds, units = () => 1 }: Trial) {
  const { time, gate, permits, call } = scene(limits);
  const start = time.now;
  const agenda: { at: number; act: () => Promise<unknown> }[] = [];
  const after = (ms: number, act: () => Promise<unknown>) => agenda.push({ at: time.now + ms, act });
  const tally = { calls: 0, refused: 0, units: 0 };
  const uneven = (most: number) => ((time.now * 7_919 + tally.calls * 31) % 101) * (most / 100);

  async function arrive(id: string) {
    const permit = await permits.take(gate, waiter(id), SIZE);
    if (!permit) return;
    const refusedBefore = tally.refused;
    after(permit.waitMs + uneven(30), async () => {
      // As in a worker, a 429 voids the permits of calls that have yet to leave.
      if (tally.refused > refusedBefore) return arrive(id);
      const used = units(tally.calls++);
      after(0, () => arrive(id));
      if (!enforce(used, time.now)) {
        tally.refused++;
        return permits.strain(gate, permit, 1_000);
      }
      tally.units += used;
      if (limits.tokens) after(700, () => permits.settle(gate, permit, SIZE, { input: 80, output: used - 80 }));
    });
  }
  async function pace() {
    for (const id of await call()) after(uneven(100), () => arrive(id));
    after(150, pace);
  }

  for (let run = 0; run < 40; run++) await arrive(`run${run}`);
  await pace();
  while (time.now < start + seconds * 1_000) {
    const [next] = agenda.sort((a, b) => a.at - b.at).splice(0, 1);
    time.now = next.at;
    await next.act();
  }
  return { perMinute: (tally.units * 60) / seconds, refused: tally.refused / tally.calls };
}

describe.concurrent.each(Object.keys(ENFORCERS) as Enforcement[])("against a provider that counts: %s", (kind) => {
  test("uses over 90% of a limit of requests, and draws no 429", async () => {
    const outcome = await play({ limits: { requests: 240 }, enforce: ENFORCERS[kind](240), seconds: 75 });
    expect(outcome.perMinute).toBeGreaterThan(0.9 * 240);
    expect(outcome.refused).toBe(0);
  });

  test("uses over 90% of a limit of tokens that the first estimate is far from, and draws under 1% 429s", async () => {
    const limits = { tokens: 60_000 };
    const outcome = await play({ limits, enforce: ENFORCERS[kind](60_000), seconds: 75, units: () => 200 });
    expect(outcome.perMinute).toBeGreaterThan(0.9 * 60_000);
    expect(outcome.refused).toBeLessThan(0.01);
  });
});

describe.concurrent("the pace", () => {
  test("keeps to a sliding minute of tokens when calls differ tenfold", async () => {
    const units = (n: number) => 100 + ((n * 389) % 900);
    const enforce = ENFORCERS["sliding minute"](100_000);
    const outcome = await play({ limits: { tokens: 100_000 }, enforce, seconds: 130, units });
    expect(outcome.perMinute).toBeGreaterThan(90_000);
    expect(outcome.refused).toBeLessThan(0.01);
  });

  test("does not overfill a minute that holds only a few calls", async () => {
    const enforce = ENFORCERS["sliding minute"](4_100);
    const outcome = await play({ limits: { tokens: 4_100 }, enforce, seconds: 130, units: () => 560 });
    expect(outcome.refused).toBe(0);
    expect(outcome.perMinute).toBeGreaterThanOrEqual(6.5 * 560);
  });

  test("learns from one 429 that a second holds only whole calls", async () => {
    const enforce = ENFORCERS["by the second"](150_000);
    const outcome = await play({ limits: { tokens: 150_000 }, enforce, seconds: 45, units: () => 560 });
    expect(outcome.refused).toBeLessThan(0.01);
    expect(outcome.perMinute).toBeGreaterThan(0.85 * 4 * 560 * 60);
  });

  test("finds a limit that is lower than the one it was told", async () => {
    const outcome = await play({ limits: { requests: 900 }, enforce: ENFORCERS["token bucket"](420), seconds: 60 });
    expect(outcome.perMinute).toBeGreaterThan(0.6 * 420);
    expect(outcome.refused).toBeLessThan(0.06);
  });
});

describe.concurrent("a line", () => {
  test("serves live runs first, low ones one turn in five, children and older runs first, and organisations in turn", async () => {
    const { gate, lines } = scene({});
    const join = (id: string, fields: object) => lines.join(gate.line, waiter(id, fields));
    for (const n of [3, 1, 2]) await join(`low${n}`, { priority: "low", createdAt: n });
    for (const n of [8, 7, 6, 5, 4, 3, 2, 1]) await join(`a${n}`, { createdAt: 100 + n });
    await join("child", { priority: "low", createdAt: 999, parent: { runId: "low0" } });
    for (const n of [1, 2]) await join(`b${n}`, { org: "beta", createdAt: 200 + n });

    const order = (await lines.call(gate.line, 100)).map(([id]) => id);
    expect(order.join(" ")).toBe("a1 b1 a2 b2 a3 a4 child a5 a6 a7 a8 low1 low2 low3");
    expect(await lines.claim()).toEqual({ due: [], isAnyOpen: false });
  });

  test("gives no permit to a newcomer while another waits, though there is room", async () => {
    const { time, gate, permits, call } = scene({ requests: 6 });
    expect(await permits.take(gate, waiter("first"), SIZE)).toMatchObject({ waitMs: 0 });
    expect(await permits.take(gate, waiter("second"), SIZE)).toBeUndefined();
    time.now += 11_000;

    expect(await permits.take(gate, waiter("third", { createdAt: 2 }), SIZE)).toBeUndefined();
    expect(await call()).toEqual(["second"]);
    expect(await permits.take(gate, waiter("second"), SIZE)).toMatchObject({ waitMs: 0 });
  });

  test("lets a request of more than a minute's tokens go, alone in its minute", async () => {
    const { time, gate, permits, call } = scene({ tokens: 1_000 });
    const huge = { input: 50_000 };
    await permits.take(gate, waiter("small"), SIZE);
    expect(await permits.take(gate, waiter("huge"), huge)).toBeUndefined();
    time.now += 59_000;
    expect(await call()).toEqual([]);

    time.now += 3_000;
    expect(await call()).toEqual(["huge"]);
    expect(await permits.take(gate, waiter("huge"), huge)).toMatchObject({ waitMs: 0, tokens: 1_000 });
    await permits.take(gate, waiter("next"), SIZE);
    time.now += 64_000;
    expect(await call()).toEqual(["next"]);
  });

  test("owes what the last call owes at the new limit, once that changes", async () => {
    const { time, gate, permits, call } = scene({ requests: 60 });
    for (const id of ["first", "second"]) await permits.take(gate, waiter(id), SIZE);
    time.now += 2_000;
    expect(await call({ ...gate, limits: { requests: 1 } })).toEqual([]);
    expect(await call({ ...gate, limits: { requests: 30 } })).toEqual(["second"]);
    expect(await permits.call({ ...gate, limits: {} })).toBe("open");
  });

  test("after a 429 with no limit: pauses, ramps up, and is open again only once it is quiet and empty", async () => {
    const { time, gate, permits, call } = scene({});
    await permits.strain(gate, undefined, 5_000);
    await Promise.all(Array.from({ length: 100 }, (_, run) => permits.take(gate, waiter(`run${run}`), SIZE)));
    const calledIn = async (ms: number) => {
      let count = 0;
      for (const end = time.now + ms; time.now < end; time.now += 100) count += (await call()).length;
      return count;
    };

    expect(await calledIn(4_500)).toBe(0);
    const seconds = [await calledIn(1_000), await calledIn(1_000), await calledIn(1_000)];
    expect(seconds[0]).toBeLessThan(6);
    expect(seconds[2]).toBeGreaterThan(3 * seconds[0]);
    time.now += 26_000;
    expect(seconds[0] + seconds[1] + seconds[2] + (await calledIn(100))).toBe(100);
    expect(await permits.strained()).toEqual([gate.line]);
    time.now += 6_000;
    expect(await permits.strained()).toEqual([]);
  });
});
