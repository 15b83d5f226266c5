import { Cron } from "croner";
import type { Problem } from "../errors.ts";
import { messageOf, quote } from "../text.ts";

interface Timetable {
  cron: string;
  timezone: string;
}

/** Only ever asked for times: it is given no job, and so sets no timer. */
function cronOf({ cron, timezone }: Timetable): Cron {
  // Under the default rule, `30 2,14 * * *` would lose a tick when the clocks go forward and gain one when they go back.
  return new Cron(cron, { timezone, mode: "5-or-6-parts", fixedTimeRule: "no-wildcard" });
}

export function tickAfter(timetable: Timetable, time: number): number | undefined {
  return cronOf(timetable).nextRun(new Date(time))?.getTime();
}

/** The last tick at or before `time`. */
export function latestTick(timetable: Timetable, time: number): number | undefined {
  const [tick] = cronOf(timetable).previousRuns(1, new Date(time + 1));
  return tick?.getTime();
}

export function checkTimetable(timetable: Timetable, now: number): Problem[] {
  try {
    Intl.DateTimeFormat("en", { timeZone: timetable.timezone });
  } catch {
    return [{ field: "timezone", message: 'must be an IANA time zone, such as "Europe/Berlin"' }];
  }
  const advice = 'write minute, hour, day, month and weekday, such as "30 9 * * MON-FRI"';
  // The library would take it for a date.
  if (timetable.cron.includes(":")) return [{ field: "cron", message: `is not a cron expression: ${advice}` }];
  try {
    return tickAfter(timetable, now) ? [] : [{ field: "cron", message: "names a day that never comes" }];
  } catch (error) {
    return [{ field: "cron", message: `is not usable (${quote(messageOf(error), 200)}): ${advice}` }];
  }
}
