import type { Agent, Run, Shape } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { type Column, medianOf, percentile, timed, type Workload } from "../workload.ts";

const BACKLOG = 2_000;
const SAMPLES = 5;

type Crowd = (shape: Shape) => Promise<Run[]>;

export const fairness: Workload = {
  shape: "a live run of 5 iterations, alone and behind 2,000 queued runs: another organisation's, and its own batch",
  async measure(rig) {
    const { agent, warmup } = rig;
    const other = await rig.otherAgent();
    await agent.rehearse(warmup);
    const figures: Record<string, Column> = {};
    for (const modelMs of [0, 50, 500]) {
      const shape = { calls: 4, modelMs };
      const idle = await medianOf(() => timeOne(agent, shape), SAMPLES, 1);
      figures[`model ${modelMs} ms`] = {
        "alone, ms": idle,
        "behind another organisation, times":
          (await behind(rig, other, (each) => other.submitMany(BACKLOG, each), shape)) / idle,
        "behind its own batch, times":
          (await behind(rig, agent, (each) => agent.submitBatch(BACKLOG, each), shape)) / idle,
      };
    }
    return figures;
  },
};

async function timeOne(agent: Agent, shape: Shape): Promise<number> {
  const { ms, value: run } = await timed(() => agent.submit(shape, { wait: 600 }));
  await agent.verify([run]);
  return ms;
}

/** The median of as many live runs, up to five, as start while there is a backlog. */
async function behind({ agent }: Rig, owner: Agent, crowd: Crowd, shape: Shape): Promise<number> {
  const runs = await crowd(shape);
  const isQueued = async (): Promise<boolean> => (await owner.tallies(runs.slice(-1)))[0]?.requests.length === 0;
  const times: number[] = [];
  while (times.length < SAMPLES && (await isQueued())) times.push(await timeOne(agent, shape));
  await owner.idle();
  await owner.verify(runs);
  return percentile(times, 50);
}
