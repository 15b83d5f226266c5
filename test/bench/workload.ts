import type { Rig } from "./rig.ts";

/** Values by label. Null where this machine cannot measure one. */
export type Column = Record<string, number | null>;

/** A table, by its columns' headings. */
export type Figures = Record<string, Column>;

export interface Workload {
  /** One line that says what is run. */
  shape: string;
  /** Pawl's settings, where they differ from its defaults. */
  env?: Record<string, string>;
  /** Starts an ingress alone in place of `pawl dev`, and leaves the workers to `measure`. */
  ownWorkers?: true;
  /** Throws if Pawl does anything wrong. */
  measure(rig: Rig): Promise<Figures>;
}

/** By nearest rank, so it is always one of the values. */
export function percentile(values: number[], percent: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1];
  if (value === undefined) throw new Error("nothing was measured");
  return value;
}

/** Takes one sample at a time, and leaves out the first `unmeasured`. */
export async function medianOf(sample: () => Promise<number>, count: number, unmeasured = 0): Promise<number> {
  const values: number[] = [];
  while (values.length < unmeasured + count) values.push(await sample());
  return percentile(values.slice(-count), 50);
}

/** How many milliseconds the work took, and what it gave. */
export async function timed<T>(work: () => Promise<T>): Promise<{ ms: number; value: T }> {
  const start = now();
  const value = await work();
  return { ms: now() - start, value };
}

/** Milliseconds on a clock that every process of the machine shares. */
export const now = (): number => Number(process.hrtime.bigint()) / 1e6;
