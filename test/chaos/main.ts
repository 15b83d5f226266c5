// `npm run chaos`: real processes under load and faults, and then a check of every promise.
import { program } from "commander";
import { positive, runTrial } from "./command.ts";
import { injectFaults } from "./faults.ts";
import { applyLoad } from "./load.ts";
import { setStage } from "./stage.ts";

const { seed, minutes, callers } = program
  .name("npm run chaos --")
  .description("Runs Pawl under load and faults, and checks its promises against what the outside world saw.")
  .option("--seed <n>", "chooses the load and the faults", positive, 1)
  .option("--minutes <m>", "how long they go on", positive, 2)
  .option("--callers <n>", "how many callers keep work going", positive, 100)
  .parse()
  .opts<{ seed: number; minutes: number; callers: number }>();

await runTrial(async (dir, defer) => {
  const stage = await setStage(seed, dir, defer);
  console.log(`Seed ${seed}: ${minutes} minutes of load and faults`);
  const until = Date.now() + minutes * 60_000;
  const [faults] = await Promise.all([injectFaults(stage, until), applyLoad(stage, callers, () => Date.now() < until)]);
  console.table({ ...faults, "all faults": Object.values(faults).reduce((sum, count) => sum + count, 0) });
  return stage.judge();
}, "Every promise held.");
