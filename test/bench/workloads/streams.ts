import { setTimeout as sleep } from "node:timers/promises";
import { expectSame, inParallel } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { pawlRssMb } from "../usage.ts";
import { type Column, now, type Workload } from "../workload.ts";

const STREAMS = 2_000;
const IDLE_SECONDS = 10;
const EVENTS = ["workflow_node_start", "tool_use", "tool_result", "approval_requested", "approval_resolved", "done"];

export const streams: Workload = {
  shape: `an ingress alone, idle for ${IDLE_SECONDS} s with no event stream and with those of 2,000 paused runs, which are then cancelled`,
  ownWorkers: true,
  // It takes no warm-up: nothing here is a speed.
  async measure(rig) {
    const { agent, api } = rig;
    const worker = await rig.startWorker("worker");
    const runs = await agent.play(STREAMS, { calls: 1, asks: true });
    await worker.stop();

    const none = await measureIdle(rig);
    const bodies = await inParallel(runs, ({ id }) => api.open(`/runs/${id}/events`));
    const told = Promise.all(bodies.map((body) => body.text()));
    const open = await measureIdle(rig);

    await inParallel(runs, ({ id }) => api.json(`/runs/${id}/cancel`, {}));
    for (const [index, text] of (await told).entries()) {
      expectSame(`The stream of ${runs[index]?.id}`, text.match(/(?<=^event: ).*/gm), EVENTS);
    }
    return { "no stream": none, "2,000 streams": open };
  },
};

/** The stores' counts include what this benchmark needs to read them, which is the same each time. */
async function measureIdle({ storeCounts }: Rig): Promise<Column> {
  const [before, start] = [await storeCounts(), now()];
  await sleep(IDLE_SECONDS * 1000);
  const [after, seconds] = [await storeCounts(), (now() - start) / 1000];
  return {
    "MongoDB connections": after.mongoConnections,
    "Redis connections": after.redisConnections,
    "MongoDB operations/s": (after.mongoOperations - before.mongoOperations) / seconds,
    "Redis commands/s": (after.redisCommands - before.redisCommands) / seconds,
    "ingress RSS, MB": pawlRssMb(),
  };
}
