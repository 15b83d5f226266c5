import { measureLoad } from "../load.ts";
import type { Figures, Workload } from "../workload.ts";

export const long: Workload = {
  shape: "5 runs at once of 100 tool calls, then 5 of 200; linear storage doubles",
  async measure(rig) {
    await rig.agent.rehearse(rig.warmup);
    const figures: Figures = {};
    for (const calls of [100, 200]) {
      figures[`${calls} calls`] = (await measureLoad(rig, () => rig.agent.play(5, { calls }))).load;
    }
    return figures;
  },
};
