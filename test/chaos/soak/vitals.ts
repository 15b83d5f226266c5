// What could grow, and by how much it may differ between two stretches of a soak without having grown.

import { setTimeout as sleep } from "node:timers/promises";
import { percentile } from "../../bench/workload.ts";
import { infoField } from "../../support/stores.ts";
import type { Cluster } from "../cluster.ts";

/** Above what a healthy process wavers by. In 30 minutes a process sees thousands of runs, so a kilobyte for each shows. */
const SLACK = {
  "heap, MB": 2,
  "RSS, MB": 30,
  descriptors: 20,
  timers: 20,
  // The driver's pool grows to the most that were ever in use at once, up to this many, and does not shrink.
  "MongoDB connections": 100,
  "Redis keys": 30,
  "Redis, MB": 0.3,
};

type Measure = keyof typeof SLACK;

/** By process. */
export type Sample = Record<string, Partial<Record<Measure, number>>>;

const MB = 2 ** 20;

/** The runs of schedules keep coming. */
const RUNS_AT_REST = 5;
const LONGEST_WAIT_MS = 60_000;

/** Once the runs under way have ended, so that what is left does not depend on how fast the machine is. */
export async function takeSample({ ingresses, workers, redis, database }: Cluster): Promise<Sample> {
  const underWay = () => database.collection("runs").countDocuments({ dueAt: { $exists: true } });
  const giveUpAt = Date.now() + LONGEST_WAIT_MS;
  while ((await underWay()) > RUNS_AT_REST && Date.now() < giveUpAt) await sleep(250);

  const sample: Sample = {};
  for (const { member, links, probe } of [...ingresses, ...workers]) {
    const { heap, rss, descriptors, timers } = await probe();
    const pooled = links.mongo.reduce((sum, link) => sum + link.connections(), 0);
    sample[member.name] = {
      "heap, MB": heap / MB,
      "RSS, MB": rss / MB,
      descriptors: descriptors - pooled,
      timers,
      "MongoDB connections": pooled,
    };
  }
  const bytes = infoField(`${await redis.send("INFO")}`, "used_memory_dataset");
  return { ...sample, redis: { "Redis keys": Number(await redis.send("DBSIZE")), "Redis, MB": bytes / MB } };
}

/** The first quarter of the samples against the last, each by its median, since a single sample strays either way. */
export function compare(samples: Sample[]) {
  const quarter = Math.ceil(samples.length / 4);
  const table: Record<string, Record<string, string>> = {};
  const growths: string[] = [];
  for (const [name, measures] of Object.entries(samples[0])) {
    for (const measure of Object.keys(measures) as Measure[]) {
      const [early, late] = [samples.slice(0, quarter), samples.slice(-quarter)].map((stretch) =>
        percentile(
          stretch.map((sample) => Number(sample[name][measure])),
          50,
        ),
      );
      const change = `${rounded(early)} → ${rounded(late)}`;
      table[name] = { ...table[name], [measure]: change };
      if (!(late - early <= SLACK[measure])) growths.push(`${name}'s ${measure}: ${change}`);
    }
  }
  return { table, growths };
}

export function inBrief(sample: Sample): string {
  const total = (measure: Measure) => rounded(Object.values(sample).reduce((sum, one) => sum + (one[measure] ?? 0), 0));
  return (Object.keys(SLACK) as Measure[]).map((measure) => `${measure} ${total(measure)}`).join("; ");
}

const rounded = (value: number) => Number(value.toFixed(1));
