import { expect, test } from "vitest";
import { latestTick, tickAfter } from "../../shared/triggers/cron.ts";

const CRONS = ["30 2 * * *", "0,30 1-3 * * *", "*/20 * * * *", "0 0 * * SUN", "0 9 L * *", "0 0 29 2 *", "0 8 1 * MON"];

// Each time is a few hours before the clocks change there.
test.each([
  ["Europe/Berlin", "2027-03-27T22:00Z"],
  ["Europe/Berlin", "2027-10-30T22:00Z"],
  ["America/New_York", "2027-11-07T03:00Z"],
  ["America/Santiago", "2027-09-05T01:00Z"],
  ["Australia/Lord_Howe", "2027-04-03T12:00Z"],
])("in %s from %s, a worker that is late finds the same tick as one that is on time", (timezone, from) => {
  for (const cron of CRONS) {
    const timetable = { cron, timezone };
    let tick = tickAfter(timetable, Date.parse(from));
    for (let count = 0; count < 16; count++) {
      const next = tickAfter(timetable, tick);
      expect(next).toBeGreaterThan(tick);
      for (const now of [tick, tick + 1, next - 1]) {
        expect([latestTick(timetable, now), tickAfter(timetable, now)], `${cron} at ${now}`).toEqual([tick, next]);
      }
      tick = next;
    }
  }
});
