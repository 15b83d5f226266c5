import { EventEmitter, once } from "node:events";
import { get } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { LIMITS } from "../../../shared/limits.ts";
import { messageOf } from "../../../shared/text.ts";
import { CROWDS } from "../bounds/crowds.ts";
import { expectRefused, patiently, startSizedWorld, times } from "../bounds/ground.ts";
import { BATCH, SIZES, type Trial } from "../bounds/sizes.ts";
import type { Client } from "../client.ts";
import { type Column, type Figures, now, type Workload } from "../workload.ts";

const PROBE = new URL("../probe.js", import.meta.url);
/** One client could not reach the default. */
const LOW_RATE = 2;

interface Cost {
  ms: number;
  cpuMs: number;
  allocated: number;
}

export const bounds: Workload = {
  shape:
    "an ingress and a worker with heaps of 512 MB: an input at each limit, against a tenth of it, and one past it; then crowds of them",
  env: { NODE_OPTIONS: `--max-old-space-size=512 --import=${PROBE}`, PAWL_ALLOW_HOSTS: "127.0.0.1" },
  ownWorkers: true,
  // Each trial is its own warm-up.
  async measure({ api, dir, startWorker, startIngress }) {
    const figures: Figures = {};
    const living = new Set(["ingress"]);
    const deaths = new EventEmitter();
    const death = once(deaths, "death").then(([how]) => Promise.reject(new Error(`the worker died: ${how}`)));
    let workers = 0;

    async function addWorker(): Promise<() => Promise<void>> {
      const name = `worker-${++workers}`;
      const { stop, ended } = await startWorker(name);
      living.add(name);
      void ended.then((how) => living.has(name) && deaths.emit("death", how));
      return () => {
        living.delete(name);
        return stop();
      };
    }
    async function whileNoWorker<T>(work: () => Promise<T>): Promise<T> {
      await stopWorker();
      const result = await work();
      stopWorker = await addWorker();
      return result;
    }

    /** It throws if a process has died. */
    async function costOf(work: () => Promise<unknown>): Promise<Cost> {
      const spent = (): Promise<Omit<Cost, "ms">[]> => Promise.all([...living].map((name) => probe(dir, name)));
      await spent();
      const start = now();
      await Promise.race([work(), death]);
      const cost = { ms: now() - start, cpuMs: 0, allocated: 0 };
      for (const { cpuMs, allocated } of await spent()) {
        cost.cpuMs += cpuMs;
        cost.allocated += allocated;
      }
      return cost;
    }

    async function tryOut({ limit, prepare, within, past }: Trial): Promise<Column> {
      await prepare?.(api);
      const atATenth = (): Promise<Cost> => costOf(() => within(api, Math.round(limit / 10)));
      const tenth = await atATenth().then(atATenth);
      const whole = await costOf(() => within(api, limit));
      return {
        "at the limit, ms": whole.ms,
        "time ratio": whole.ms / tenth.ms,
        "CPU ratio": whole.cpuMs / tenth.cpuMs,
        "allocation ratio": whole.allocated / tenth.allocated,
        "past it, ms": (await costOf(() => past(api))).ms,
      };
    }

    async function record(label: string, measure: () => Promise<Column>): Promise<void> {
      console.error(`  ${label}`);
      const row = await measure().catch((error) => Promise.reject(new Error(`${label}: ${messageOf(error)}`)));
      for (const [column, value] of Object.entries(row)) figures[column] = { ...figures[column], [label]: value };
    }

    let stopWorker = await addWorker();
    const stopWorld = await startSizedWorld(api);
    try {
      for (const [label, trial] of Object.entries(SIZES)) await record(label, () => tryOut(trial));
      for (const [label, crowd] of Object.entries(CROWDS))
        await record(label, async () => ({ "at once, ms": (await costOf(() => crowd(api, whileNoWorker))).ms }));
      await record("requests of a key", async () =>
        pastTheRate(await startIngress("slow", { PAWL_REQUESTS_PER_SECOND: `${LOW_RATE}` })),
      );
      await stopWorker();
      await record("rows of a request", () => tryOut(BATCH));
    } finally {
      living.clear();
      stopWorld();
    }
    return figures;
  },
};

async function pastTheRate(api: Client): Promise<Column> {
  const burst = LOW_RATE * LIMITS.burstSeconds;
  await Promise.all(times(burst, () => api.text("/runs")));
  const start = now();
  await expectRefused(Promise.all(times(burst, () => api.text("/runs"))), 429, "PAWL_REQUESTS_PER_SECOND");
  const ms = now() - start;
  await patiently(() => api.text("/runs"));
  return { "past it, ms": ms };
}

async function probe(dir: string, name: string): Promise<Omit<Cost, "ms">> {
  const [response] = await once(get({ socketPath: join(dir, `${name}.sock`), agent: false }), "response");
  return json(response) as Promise<Omit<Cost, "ms">>;
}
