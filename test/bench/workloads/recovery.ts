import { setTimeout as sleep } from "node:timers/promises";
import type { Server } from "../../../infra/stores/server.ts";
import { type Agent, FIVE_ITERATIONS } from "../agent.ts";
import { now, percentile, type Workload } from "../workload.ts";

const KILLS = 3;
const HANGS_AT = 3;

export const recovery: Workload = {
  shape: `an ingress and two workers; ${KILLS} times, kill -9 of the worker that is in a run's model call`,
  ownWorkers: true,
  // It takes no warm-up: the time is spent waiting for a lock to expire.
  async measure({ agent, startWorker }) {
    const workers = new Map<string, Server>();
    const seconds: number[] = [];
    let started = 0;
    while (seconds.length < KILLS) {
      while (workers.size < 2) {
        const name = `worker-${++started}`;
        workers.set(name, await startWorker(name));
      }
      seconds.push(await killAndTime(agent, workers));
    }
    return {
      measured: {
        "kill to next model request p50, s": percentile(seconds, 50),
        "kill to next model request at worst, s": Math.max(...seconds),
      },
    };
  },
};

async function killAndTime(agent: Agent, workers: Map<string, Server>): Promise<number> {
  const run = await agent.submit({ ...FIVE_ITERATIONS, hangsAt: HANGS_AT });
  let holder: string | undefined;
  while (!holder) {
    await sleep(10);
    holder = (await agent.tallies([run]))[0]?.requests[HANGS_AT - 1]?.apiKey;
  }

  const killedAt = now();
  await (workers.get(holder) as Server).kill();
  workers.delete(holder);
  await agent.idle();
  const [tally] = await agent.verify([run]);
  return (Number(tally?.requests[HANGS_AT]?.at) - killedAt) / 1000;
}
