import type { Run } from "./agent.ts";
import type { Rig } from "./rig.ts";
import type { Tally } from "./script.ts";
import { meterUsage } from "./usage.ts";
import { type Column, now } from "./workload.ts";

/** The speed and the cost of the runs that `play` takes to their end. Checking them comes afterwards, unmeasured. */
export async function measureLoad(rig: Rig, play: () => Promise<Run[]>): Promise<{ load: Column; tallies: Tally[] }> {
  const bytesBefore = await rig.storedBytes();
  const stopMeter = meterUsage();
  const start = now();
  const runs = await play();
  const seconds = (now() - start) / 1000;
  const usage = stopMeter();

  const tallies = await rig.agent.verify(runs);
  const iterations = tallies.flatMap(({ requests }) => requests).length;
  const load = {
    "wall time, s": seconds,
    "iterations/s": iterations / seconds,
    "CPU per iteration, ms": usage ? usage.cpuMs / iterations : null,
    "peak RSS with stores, MB": usage?.peakRssMb ?? null,
    "stored per run, kB": ((await rig.storedBytes()) - bytesBefore) / runs.length / 1000,
  };
  return { load, tallies };
}
