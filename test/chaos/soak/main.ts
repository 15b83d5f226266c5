// `npm run soak`: the fault suite's cluster under a steady load and no faults, watched for anything that grows.
import { setTimeout as sleep } from "node:timers/promises";
import { program } from "commander";
import { positive, runTrial } from "../command.ts";
import { applyLoad } from "../load.ts";
import { setStage } from "../stage.ts";
import { startTenants } from "./tenants.ts";
import { compare, inBrief, type Sample, takeSample } from "./vitals.ts";

const { seed, minutes, pace } = program
  .name("npm run soak --")
  .description("Runs Pawl under a steady load, and checks that its memory, sockets, timers and Redis keys stay flat.")
  .option("--seed <n>", "chooses the load", positive, 1)
  .option("--minutes <m>", "how long it goes on after the warm-up", positive, 30)
  .option("--pace <n>", "errands started each second", positive, 6)
  .parse()
  .opts<{ seed: number; minutes: number; pace: number }>();

/** Enough to fill each process's cache of about 1,000 plans, which is the slowest to reach its bound. */
const WARM_UP_REVISIONS = 1_300;
const WARM_UP_PACE = 12;
const CALLERS = 40;
const STRETCH_MS = 15_000;

let until = Number.POSITIVE_INFINITY;
/** While a sample is taken no errand starts, so a slow machine gathers no backlog either. */
let sampling: Promise<Sample> | undefined;

/** Gives callers their turns at an even pace, until the soak is over. */
function turns(perSecond: () => number): () => Promise<boolean> {
  let last = Promise.resolve();
  return async () => {
    last = last.then(async () => {
      if (Date.now() < until) await sleep(1_000 / perSecond());
      await sampling;
    });
    await last;
    return Date.now() < until;
  };
}

await runTrial(async (dir, defer) => {
  const stage = await setStage(seed, dir, defer);
  const tenants = await startTenants(stage, defer);
  const isWarm = () => tenants.counts.revisions >= WARM_UP_REVISIONS;
  const half = () => pace / 2;
  const hurriedAtFirst = () => (isWarm() ? half() : Math.max(half(), WARM_UP_PACE));
  const load = Promise.all([applyLoad(stage, CALLERS, turns(half)), tenants.applyLoad(CALLERS, turns(hurriedAtFirst))]);

  console.log(`Seed ${seed}: a warm-up of ${WARM_UP_REVISIONS} changed definitions, and then ${minutes} minutes`);
  const samples: Sample[] = [];
  for (let taken = 0; Date.now() < until; taken++) {
    await sleep(STRETCH_MS);
    sampling = takeSample(stage.cluster);
    const sample = await sampling;
    if (taken % 4 === 0) console.log(`  ${isWarm() ? "soaking" : "warming"}: ${inBrief(sample)}`);
    if (isWarm() && samples.push(sample) === 1) until = Date.now() + minutes * 60_000;
  }
  await load;
  await tenants.stopSchedules();

  const { table, growths } = compare(samples);
  console.table(table);
  return stage.judge(async () => ({ ...(await tenants.check()), "nothing grows": growths }));
}, "Everything stayed flat.");
