import { FIVE_ITERATIONS, type Run } from "../agent.ts";
import { measureLoad } from "../load.ts";
import type { Tally } from "../script.ts";
import { now, percentile, type Workload } from "../workload.ts";

export const latency: Workload = {
  shape: "40 runs of 5 iterations, one at a time; a gap lasts from a model reply to the run's next request",
  async measure(rig) {
    await rig.agent.rehearse(rig.warmup);
    const submittedAt: number[] = [];
    const toFinish: number[] = [];
    const { load, tallies } = await measureLoad(rig, async () => {
      const runs: Run[] = [];
      while (runs.length < 40) {
        const start = now();
        runs.push(await rig.agent.submit(FIVE_ITERATIONS, { wait: 60 }));
        toFinish.push(now() - start);
        submittedAt.push(start);
      }
      return runs;
    });

    const gaps = tallies.flatMap(gapsIn);
    const toFirstRequest = submittedAt.map((start, index) => Number(tallies[index]?.requests[0]?.at) - start);
    return {
      measured: {
        "gap p50, ms": percentile(gaps, 50),
        "gap p99, ms": percentile(gaps, 99),
        "submit to first model request p50, ms": percentile(toFirstRequest, 50),
        "submit to finish p50, ms": percentile(toFinish, 50),
        ...load,
      },
    };
  },
};

function gapsIn({ requests }: Tally): number[] {
  return requests.slice(1).map(({ at }, before) => at - Number(requests[before]?.repliedAt));
}
