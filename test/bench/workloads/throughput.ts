import { FIVE_ITERATIONS } from "../agent.ts";
import { measureLoad } from "../load.ts";
import type { Workload } from "../workload.ts";

export const throughput: Workload = {
  shape: "1,000 runs of 5 iterations, from 64 submitters",
  async measure(rig) {
    await rig.agent.rehearse(rig.warmup);
    const { load } = await measureLoad(rig, () => rig.agent.play(1_000, FIVE_ITERATIONS));
    return { measured: load };
  },
};
