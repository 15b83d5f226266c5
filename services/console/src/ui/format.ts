import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../../../shared/time.ts";

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** `condition_not_met` as "Condition not met". */
export const inWords = (name: string): string => capitalised(name.replaceAll("_", " ").trim());

const WHOLE = new Intl.NumberFormat("en");
const CENTS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const FRACTIONS = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });

export const formatCount = (count: number): string => WHOLE.format(count);

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

/** Null is a model with no price, which is not the same as free. */
export function formatCost(usd: number | null): string {
  if (usd === null) return "–";
  return (usd > 0 && usd < 0.1 ? FRACTIONS : CENTS).format(usd);
}

const UNITS = [
  ["day", DAY_MS],
  ["hour", HOUR_MS],
  ["minute", MINUTE_MS],
] as const;

export function formatDuration(milliseconds: number): string {
  if (milliseconds < SECOND_MS) return `${Math.round(milliseconds)} ms`;
  const [unit, size] = UNITS.find(([, each]) => milliseconds >= each) ?? ["second", SECOND_MS];
  return `${Number((milliseconds / size).toFixed(1))} ${unit === "minute" ? "min" : unit[0]}`;
}

export function formatRelative(at: number, now: number): string {
  const found = UNITS.find(([, size]) => Math.abs(at - now) >= size);
  if (!found) return at > now + 5_000 ? "in under a minute" : "just now";
  return RELATIVE.format(Math.round((at - now) / found[1]), found[0]);
}
