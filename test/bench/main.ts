import { availableParallelism, cpus, machine, release, totalmem, type } from "node:os";
import { Argument, Command, InvalidArgumentError } from "commander";
import { messageOf } from "../../shared/text.ts";
import { interruption } from "../support/clean-up.ts";
import { type Sizes, withRig } from "./rig.ts";
import type { Figures, Workload } from "./workload.ts";
import { api } from "./workloads/api.ts";
import { batch } from "./workloads/batch.ts";
import { bounds } from "./workloads/bounds.ts";
import { compaction } from "./workloads/compaction.ts";
import { consolePages } from "./workloads/console.ts";
import { decision } from "./workloads/decision.ts";
import { fairness } from "./workloads/fairness.ts";
import { files } from "./workloads/files.ts";
import { foreach } from "./workloads/foreach.ts";
import { held } from "./workloads/held.ts";
import { hooks } from "./workloads/hooks.ts";
import { latency } from "./workloads/latency.ts";
import { limits } from "./workloads/limits.ts";
import { long } from "./workloads/long.ts";
import { mcp } from "./workloads/mcp.ts";
import { observed } from "./workloads/observed.ts";
import { paused } from "./workloads/paused.ts";
import { recovery } from "./workloads/recovery.ts";
import { stored } from "./workloads/stored.ts";
import { streams } from "./workloads/streams.ts";
import { throughput } from "./workloads/throughput.ts";
import { wide } from "./workloads/wide.ts";
import { workers } from "./workloads/workers.ts";

const WORKLOADS: Record<string, Workload> = {
  throughput,
  latency,
  long,
  wide,
  workers,
  observed,
  recovery,
  api,
  decision,
  paused,
  stored,
  streams,
  hooks,
  limits,
  held,
  foreach,
  console: consolePages,
  compaction,
  fairness,
  batch,
  files,
  mcp,
  bounds,
};

const command = new Command("npm run bench --")
  .description("Measures the built Pawl through its API, on fresh stores, and checks every answer and call count.")
  .addArgument(
    new Argument("[workload...]", "what to measure").choices(Object.keys(WORKLOADS)).default(Object.keys(WORKLOADS)),
  )
  .option("--warmup <runs>", "unmeasured runs before each workload", wholeNumber, 2_000)
  .option("--paused <runs>", "runs that the paused and held workloads leave waiting", wholeNumber, 100_000)
  .option("--rows <rows>", "rows of the batch workload's larger file", wholeNumber, 100_000)
  .option(
    "--stored <runs>",
    "runs under the console's list; the stored workload has ten times as many",
    wholeNumber,
    100_000,
  )
  .option("--json", "print one JSON document in place of the tables")
  .parse();
const chosen: string[] = command.processedArgs[0];
const { json, ...sizes } = command.opts<Sizes & { json?: true }>();

const stopped = interruption();
const setting = { machine: describeMachine(), node: process.version, ...sizes };
const results: Record<string, Figures> = {};
if (!json) console.log(`${setting.machine}\nNode ${setting.node}, a warm-up of ${sizes.warmup} runs`);

for (const name of chosen) {
  const workload = WORKLOADS[name] as Workload;
  if (!json) console.log(`\n${name}: ${workload.shape}`);
  try {
    results[name] = await withRig(workload, sizes, stopped);
  } catch (error) {
    console.error(`${name} failed: ${messageOf(error)}`);
    process.exit(1);
  }
  if (!json) printTable(results[name]);
}
if (json) console.log(JSON.stringify({ ...setting, results }, (_, value) => rounded(value), 2));

function printTable(figures: Figures): void {
  const rows: Record<string, Record<string, unknown>> = {};
  for (const [column, values] of Object.entries(figures)) {
    for (const [label, value] of Object.entries(values)) {
      rows[label] = { ...rows[label], [column]: rounded(value) ?? "needs Linux, and stores outside Docker" };
    }
  }
  console.table(rows);
}

function rounded(value: unknown): unknown {
  return typeof value === "number" ? Number(value.toFixed(value < 100 ? 2 : 0)) : value;
}

function describeMachine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, ${type()} ${release()} ${machine()}`;
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number, such as 200.");
  return Number(text);
}
