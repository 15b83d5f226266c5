import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { expectSame } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { toolOf } from "../script.ts";
import type { Workload } from "../workload.ts";

interface Cost {
  seconds: number;
  bytes: number;
}

export const foreach: Workload = {
  shape: "one run that calls a tool for each of 1,000 items, 16 at once, then one of 10,000; linear cost is 10 times",
  async measure(rig) {
    const properties = {
      mode: "foreach",
      items_path: "@input.parcels",
      max_concurrency: 16,
      collect_results: true,
      result_key: "found",
      actions_to_execute: [{ type: toolOf({}), properties: { parcel: "@item" } }],
    };
    await rig.api.json("/workflows", { name: "foreach", definition: { actions: [{ type: "loop", properties }] } });
    // A cold start would slow the smaller run most, and so flatter the ratio.
    await loopOver(rig, "warmup", rig.warmup);
    const small = await loopOver(rig, "small", 1_000);
    const large = await loopOver(rig, "large", 10_000);
    return {
      "1,000 items": { "wall time, s": small.seconds, "stored, kB": small.bytes / 1000 },
      "10,000 items": { "wall time, s": large.seconds, "stored, kB": large.bytes / 1000 },
      ratio: { "wall time, s": large.seconds / small.seconds, "stored, kB": large.bytes / small.bytes },
    };
  },
};

/** The time is the run's own, from being accepted to its last entry. Checking it comes afterwards. */
async function loopOver({ api, agent, storedBytes }: Rig, name: string, count: number): Promise<Cost> {
  const parcels = Array.from({ length: count }, (_, index) => `${name}.${index}`);
  const bytesBefore = await storedBytes();
  const run = await api.json<StatusView>("/workflows/foreach/execute?wait=600", { parcels });
  const bytes = (await storedBytes()) - bytesBefore;

  const [tally] = await agent.tallies([{ id: run.run_id, script: { name, calls: count } }]);
  const results = (run.context.found ?? []) as { parcel: string }[];
  const found = {
    status: run.status,
    error: run.error,
    calls: tally?.toolCalls.length,
    inPlace: results.filter(({ parcel }, index) => parcel === parcels[index]).length,
  };
  expectSame(run.run_id, found, { status: "completed", error: undefined, calls: count, inPlace: count });
  return { seconds: (Date.parse(run.updated_at) - Date.parse(run.created_at)) / 1000, bytes };
}
