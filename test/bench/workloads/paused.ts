import type { Server } from "../../../infra/stores/server.ts";
import { FIVE_ITERATIONS } from "../agent.ts";
import { measureLoad } from "../load.ts";
import type { Rig } from "../rig.ts";
import { rssMb } from "../usage.ts";
import { type Column, medianOf, type Workload } from "../workload.ts";
import { pageOfApprovals } from "./api.ts";

const FEW = 100;
const BATCH = 5_000;
const LOADS = 3;
const PAGES = 200;

const PAGE_TIME = "a page of GET /approvals p50, ms";

export const paused: Workload = {
  shape: `an ingress and a worker, with no run paused and with many; iterations/s is the median of ${LOADS} throughput loads`,
  ownWorkers: true,
  async measure(rig) {
    if (rig.paused <= FEW) throw new Error(`--paused must be over ${FEW}`);
    const withNone = await onNewWorker(rig, "worker-before");

    const pauser = await rig.startWorker("worker-pausing");
    const redisBytesBefore = await rig.redisBytes();
    await pause(rig, FEW);
    const withFew = { [PAGE_TIME]: await timePage(rig) };
    await pause(rig, rig.paused - FEW);
    const withMany = {
      [PAGE_TIME]: await timePage(rig),
      "Redis per paused run, bytes": ((await rig.redisBytes()) - redisBytesBefore) / rig.paused,
      "RSS of the worker that paused them, MB": memoryOf(pauser),
    };
    await pauser.stop();

    return {
      "none paused": withNone,
      [`${FEW} paused`]: withFew,
      [`${rig.paused.toLocaleString("en")} paused`]: { ...(await onNewWorker(rig, "worker-after")), ...withMany },
    };
  },
};

/** A heap grows with the work done, so memory is compared between two workers that have done the same. */
async function onNewWorker(rig: Rig, name: string): Promise<Column> {
  const worker = await rig.startWorker(name);
  await rig.agent.rehearse(rig.warmup);
  const speed = await medianOf(async () => {
    const { load } = await measureLoad(rig, () => rig.agent.play(1_000, FIVE_ITERATIONS));
    return Number(load["iterations/s"]);
  }, LOADS);
  const column = { "iterations/s": speed, "RSS of a new worker after those loads, MB": memoryOf(worker) };
  await worker.stop();
  return column;
}

async function pause({ agent }: Rig, count: number): Promise<void> {
  for (let left = count; left > 0; left -= BATCH) await agent.rehearse(Math.min(left, BATCH), { calls: 0, asks: true });
}

const timePage = (rig: Rig): Promise<number> => medianOf(pageOfApprovals(rig), PAGES, Math.min(rig.warmup, PAGES));

const memoryOf = ({ pid }: Server): number | null => rssMb(`${pid}`) || null;
