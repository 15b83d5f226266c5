import type { Option } from "./field.tsx";

/** The stretches of time that the overview and the list of runs can show, named as `GET /overview` names them. */
const PERIODS = {
  "1h": { label: "Last hour", hours: 1 },
  "24h": { label: "Last 24 hours", hours: 24 },
  "7d": { label: "Last 7 days", hours: 7 * 24 },
  "30d": { label: "Last 30 days", hours: 30 * 24 },
};

export type Period = keyof typeof PERIODS;

export const PERIOD_OPTIONS: Option[] = Object.entries(PERIODS).map(([period, { label }]) => [period, label]);

export function periodIn(search: URLSearchParams): Period | undefined {
  return (Object.keys(PERIODS) as Period[]).find((period) => period === search.get("period"));
}

export const startOfPeriod = (period: Period): string =>
  new Date(Date.now() - PERIODS[period].hours * 3_600_000).toISOString();
