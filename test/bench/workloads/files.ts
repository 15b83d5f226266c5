import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { expectSame, FIVE_ITERATIONS } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { pawlRssMb } from "../usage.ts";
import { type Column, type Figures, percentile, timed, type Workload } from "../workload.ts";

const TREES = {
  "10,000 in 100 folders": { path: "small", count: 10_000, folders: 100 },
  "100,000 in 1,000 folders": { path: "nested", count: 100_000, folders: 1_000 },
  "100,000 in one folder": { path: "flat", count: 100_000, folders: 1 },
};
type Tree = (typeof TREES)[keyof typeof TREES];

/** One file holds the needle and is the largest, so the last two must look at every file. */
const CALLS = {
  list: { operation: "file_tree", pattern: "*.txt", limit: 100 },
  largest: { operation: "file_tree", sort: "size", limit: 1 },
  search: { operation: "search_files", query: "needle" },
};

export const files: Workload = {
  shape: "lists and searches a tree of files, while other runs of 5 iterations go one at a time beside it",
  async measure(rig) {
    await rig.api.json("/actions", { action_name: "files", kind: "files", timeout_ms: 600_000 });
    for (const [name, call] of Object.entries(CALLS)) {
      const step = { type: "files", properties: { ...call, path: "@input.path" } };
      await rig.api.json("/workflows", { name, definition: { actions: [step] } });
    }
    await rig.agent.rehearse(rig.warmup);
    const alone = await beside(rig, sleep(1_000));

    const figures: Figures = {};
    for (const [heading, tree] of Object.entries(TREES)) {
      const largest = await plant(rig, tree);
      const column: Column = { "another run alone p50, ms": percentile(alone.runMs, 50) };
      for (const name of Object.keys(CALLS)) {
        const call = timed(() => callOn(rig, name, tree, largest));
        const { runMs, rssMb } = await beside(rig, call);
        column[`${name}: time, ms`] = (await call).ms;
        column[`${name}: another run p50, ms`] = percentile(runMs, 50);
        column[`${name}: another run at worst, ms`] = Math.max(...runMs);
        column[`${name}: peak RSS, MB`] = rssMb;
      }
      figures[heading] = column;
    }
    return figures;
  },
};

/** Gives the path of the file with the needle. */
async function plant({ workspace }: Rig, { path, count, folders }: Tree): Promise<string> {
  for (let n = 0; n < count; n++) {
    const folder = join(workspace, path, `${n % folders}`);
    if (n < folders) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${n}.txt`), `Parcel ${n} is in transit.\n`.repeat(10));
    if (n % 1_000 === 0) await nextTurn();
  }
  const largest = `${path}/0/0.txt`;
  writeFileSync(join(workspace, largest), `${"hay\n".repeat(1_000)}needle`);
  return largest;
}

async function callOn({ api }: Rig, name: string, { path, count }: Tree, largest: string): Promise<void> {
  const run = await api.json<StatusView>(`/workflows/${name}/execute?wait=600`, { path });
  const page = run.final_answer as Partial<
    { total: number } & Record<"entries" | "matches", { path: string }[]>
  > | null;
  expectSame(
    `${name} of ${path}`,
    { error: run.error, total: page?.total, first: (page?.entries ?? page?.matches)?.[0]?.path },
    { error: undefined, total: name === "search" ? undefined : count, first: largest },
  );
}

/** How long other runs take until the work is done, and the most memory that Pawl has meanwhile. */
async function beside({ agent }: Rig, work: Promise<unknown>): Promise<{ runMs: number[]; rssMb: number | null }> {
  let isDone = false;
  const done = Promise.allSettled([work]).then(() => {
    isDone = true;
  });
  const runMs: number[] = [];
  let rssMb: number | null = null;
  while (!isDone) {
    const { ms, value: run } = await timed(() => agent.submit(FIVE_ITERATIONS, { wait: 60 }));
    runMs.push(ms);
    await agent.verify([run]);
    const rss = pawlRssMb();
    rssMb = rss && Math.max(rss, rssMb ?? 0);
    await Promise.race([done, sleep(100)]);
  }
  return { runMs, rssMb };
}
