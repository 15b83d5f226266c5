import type { InspectedApp } from "./durability.ts";

/** What MongoDB's profiler saw during `work`. It drops an operation rather than wait for a lock. */
export async function operationsOf({ db }: InspectedApp, work: () => Promise<unknown>) {
  await db.setProfilingLevel("all");
  await work().finally(() => db.setProfilingLevel("off"));
  const operations = await db.collection("system.profile").find().toArray();
  await db.dropCollection("system.profile");
  return operations;
}

/** The index entries or documents that the queries of `work` examine. It is repeated until `queries` of them were seen. */
export async function costOf(app: InspectedApp, work: () => Promise<unknown>, queries = 1): Promise<number> {
  const seen = (await operationsOf(app, work)).filter(({ op }) => op === "query");
  if (seen.length < queries) return costOf(app, work, queries);
  return seen.reduce((sum, { keysExamined, docsExamined }) => sum + Math.max(keysExamined, docsExamined), 0);
}
