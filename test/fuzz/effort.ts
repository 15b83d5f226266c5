import { expect } from "vitest";

const [, seed, times] = /^(\d+)x([1-9]\d*)$/.exec(process.env.FUZZ || "1x1") ?? [];
if (!seed) throw new Error("FUZZ must be SEEDxTIMES: 7x50 tries fifty times as many cases, from the seed 7.");

/** The settings of a property that tries so many cases in `npm test`. */
export const effort = (cases: number) => ({ seed: Number(seed), numRuns: cases * Number(times) });

/** The options of a test that fuzzes. */
export const PATIENCE = { timeout: 60_000 * Number(times) };

/** Fuzzing proves little if validation stops every case, or none. Each outcome must make up a fiftieth of them. */
export function expectVariety(outcomes: string[], ...expected: string[]) {
  for (const outcome of expected) {
    const share = outcomes.filter((other) => other === outcome).length / outcomes.length;
    expect(share, `the share of "${outcome}"`).toBeGreaterThan(0.02);
  }
}
