import { DAY_MS, HOUR_MS } from "../../../../shared/time.ts";
import type { Option } from "./field.tsx";

/** The stretches of time that the overview and the list of runs can show, named as `GET /overview` names them. */
const PERIODS = {
  "1h": { label: "Last hour", length: HOUR_MS },
  "24h": { label: "Last 24 hours", length: DAY_MS },
  "7d": { label: "Last 7 days", length: 7 * DAY_MS },
  "30d": { label: "Last 30 days", length: 30 * DAY_MS },
};

export type Period = keyof typeof PERIODS;

export const PERIOD_OPTIONS: Option[] = Object.entries(PERIODS).map(([period, { label }]) => [period, label]);

export function periodIn(search: URLSearchParams): Period | undefined {
  return (Object.keys(PERIODS) as Period[]).find((period) => period === search.get("period"));
}

export const startOfPeriod = (period: Period): string => new Date(Date.now() - PERIODS[period].length).toISOString();
