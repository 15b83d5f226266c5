import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Rates } from "../../services/ingress/rates.ts";
import { LIMITS } from "../../shared/limits.ts";
import { HEAVY_BYTES, Room, Stay } from "../../shared/room.ts";

test("the table in docs/api.md has a row for each limit, with its value, and no other", () => {
  const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20 };
  const page = readFileSync(new URL("../../docs/api.md", import.meta.url), "utf8");
  const [table = ""] = /(?<=Name in the code \|\n.*\n)(\|.*\n)+/.exec(page) ?? [];
  const rows = table.split("\n").filter((row) => row && !row.startsWith("| **"));
  const documented = rows.map((row) => {
    const [, digits, unit, name = row] = /\| ([\d,]+) ?(\w*) \| `(.*)` \|$/.exec(row) ?? [];
    return `${name} ${Number(digits?.replaceAll(",", "")) * (unit ? UNITS[unit] : 1)}`;
  });
  const inCode = Object.entries(LIMITS).flatMap(([name, limit]) =>
    typeof limit === "number" ? `${name} ${limit}` : Object.entries(limit).map(([part, n]) => `${name}.${part} ${n}`),
  );
  expect(documented.sort()).toEqual(inCode.sort());
});

test("a sender gets its burst and then its rate, however hard it and others try", () => {
  const rates = new Rates(10);
  function admitted(id, tries, now) {
    let count = 0;
    for (let n = 0; n < tries; n++) {
      try {
        rates.count("key", id, now);
        count++;
      } catch (error) {
        expect(error.code).toBe("rate_limited");
      }
    }
    return count;
  }
  expect(admitted("a", 80, 0)).toBe(50);
  expect(admitted("b", 80, 0)).toBe(50);
  expect([50, 100, 1_100].map((now) => admitted("a", 20, now))).toEqual([0, 1, 10]);
  expect(admitted("a", 80, 3_600_000)).toBe(50);
});

test("one owner gets half of a room, the next half of the rest, and an empty room takes anything", () => {
  const room = new Room(100);
  const fill = (owner) => Array.from({ length: 100 }, () => room.share(owner)).filter((share) => share.resize(1));
  const shares = ["a", "b", "c"].map(fill);
  expect(shares.map(({ length }) => length)).toEqual([50, 25, 12]);
  expect(room.share("d").resize(14)).toBe(false);
  for (const share of shares.flat()) share.leave();
  expect(room.share("d").resize(1_000)).toBe(true);
});

test("a heavy load waits until the turn before it ends, but a light one and a turn's second load do not", async () => {
  const room = new Room(HEAVY_BYTES);
  const [first, second, light] = [new Stay(room), new Stay(room), new Stay(room)];
  const heavy = { org: "a", weight: HEAVY_BYTES };
  await first.begin(heavy);
  const waiting = second.begin(heavy).then(() => "admitted");
  await Promise.all([first.begin(heavy), light.begin({ ...heavy, weight: HEAVY_BYTES - 1 })]);
  expect(await Promise.race([waiting, setImmediate("waits")])).toBe("waits");
  first.end();
  expect(await waiting).toBe("admitted");
});

test("all who wait for a room get in, each owner's in order, and never more than it holds unless alone", async () => {
  const pieces = fc.array(fc.record({ owner: fc.constantFrom("a", "b", "c"), size: fc.integer({ min: 1, max: 130 }) }));
  const property = fc.asyncProperty(pieces, fc.scheduler(), async (all, scheduler) => {
    const [room, inside, order] = [new Room(100), new Set<{ size: number }>(), []];
    const visits = all.map(async (piece) => {
      const share = await room.waitFor(piece.owner, piece.size);
      order.push(piece);
      if (inside.add(piece).size > 1) expect([...inside].reduce((sum, { size }) => sum + size, 0)).toBeLessThan(101);
      await scheduler.schedule(Promise.resolve());
      inside.delete(piece);
      share.leave();
    });
    await scheduler.waitFor(Promise.all(visits));
    const byOwner = (list) => list.toSorted((one, other) => one.owner.localeCompare(other.owner));
    expect(byOwner(order)).toEqual(byOwner(all));
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test.each([
  ["a backlog of pieces that each fill it", 100, 1],
  ["small pieces that never leave it empty", 10, 95],
])("an owner is not kept out of a room by another's %s", async (_, theirs, ours) => {
  const [room, inside, order] = [new Room(100), [], []];
  const visit = (owner, size) =>
    room.waitFor(owner, size).then((share) => {
      inside.push(share);
      order.push(owner);
    });
  for (let n = 0; n < 20; n++) void visit("busy", theirs);
  void visit("other", ours);
  while (order.length <= 20) await setImmediate().then(() => inside.shift().leave());
  expect(order.indexOf("other")).toBeLessThan(10);
});
