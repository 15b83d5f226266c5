import { FIVE_ITERATIONS } from "../agent.ts";
import { measureLoad } from "../load.ts";
import type { Tally } from "../script.ts";
import type { Workload } from "../workload.ts";

const RUNS = 2_000;

export const wide: Workload = {
  shape: "2,000 runs at once, of 5 model calls that take 2 s each; the ideal wall time is 10 s",
  env: { PAWL_CONCURRENCY: `${RUNS}` },
  async measure(rig) {
    await rig.agent.rehearse(rig.warmup);
    const { load, tallies } = await measureLoad(rig, () =>
      rig.agent.play(RUNS, { ...FIVE_ITERATIONS, modelMs: 2_000 }),
    );
    return { measured: { ...load, "most model calls at once": mostAtOnce(tallies) } };
  },
};

function mostAtOnce(tallies: Tally[]): number {
  const changes = tallies
    .flatMap(({ requests }) => requests)
    .flatMap(({ at, repliedAt = Infinity }) => [
      { at, by: 1 },
      { at: repliedAt, by: -1 },
    ]);
  let open = 0;
  let most = 0;
  for (const { by } of changes.sort((a, b) => a.at - b.at)) {
    open += by;
    most = Math.max(most, open);
  }
  return most;
}
