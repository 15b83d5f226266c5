import type { overviewRoutes } from "../../../shared/api/overview-routes.ts";
import type { Counts } from "../../../shared/store/documents.ts";
import { noCounts } from "../../../shared/store/tallies.ts";
import { isoTime } from "../../../shared/text.ts";
import { HOUR_MS } from "../../../shared/time.ts";
import type { Handlers } from "../handler.ts";

const RANGES = {
  "1h": { steps: 12, stepMs: HOUR_MS / 12 },
  "24h": { steps: 24, stepMs: HOUR_MS },
  "7d": { steps: 28, stepMs: 6 * HOUR_MS },
  "30d": { steps: 30, stepMs: 24 * HOUR_MS },
};

const growthIn = ({ started, retried, completed, failed, cancelled, condition_not_met }: Counts): number =>
  started + retried - completed - failed - cancelled - condition_not_met;

export const overviewHandlers: Handlers<typeof overviewRoutes> = {
  async get({ context: { store }, caller: { org }, query }) {
    const { steps, stepMs } = RANGES[query.range];
    const last = Math.floor(Date.now() / stepMs) * stepMs;
    const since = last - (steps - 1) * stepMs;
    const [sums, running, paused] = await Promise.all([
      store.tallies.flush().then(() => store.tallies.sums(org, since, stepMs)),
      store.runs.count(org, "running"),
      store.runs.count(org, "paused"),
    ]);

    // The backlog is worked out backwards from what it is now, so nothing has to sample it.
    const points = [];
    const totals = noCounts();
    for (let at = last; at >= since; at -= stepMs) {
      const counts = sums.get(at) ?? noCounts();
      points.unshift({ at: isoTime(at), ...counts, backlog: Math.max(0, running + paused - growthIn(totals)) });
      for (const name of Object.keys(totals) as (keyof Counts)[]) totals[name] += counts[name];
    }
    return { running, paused, totals, step_seconds: stepMs / 1_000, points };
  },
};
