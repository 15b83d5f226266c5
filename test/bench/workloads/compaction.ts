import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { LOOPBACK } from "../../../infra/stores/catalogue.ts";
import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { listen } from "../../support/loopback.ts";
import { answers, callsTool } from "../../support/replies.ts";
import { latch } from "../../support/world.ts";
import { expectSame } from "../agent.ts";
import { toolOf } from "../script.ts";
import { meterUsage } from "../usage.ts";
import type { Workload } from "../workload.ts";

const RUNS = 20;
/** The runs meet at these iterations. Each pair spans one that is measured. */
const MARKS = [50, 150, 950, 1_050];

export const compaction: Workload = {
  shape: `${RUNS} runs of 1,050 iterations in a window of 8,000 tokens; the hundred around 100 and around 1,000 are measured`,
  env: { PAWL_ALLOW_HOSTS: LOOPBACK },
  async measure({ api, agent, warmup, storedBytes }) {
    await agent.rehearse(warmup);
    const meetings = new Map(MARKS.map((mark) => [mark, { present: 0, isFull: latch(), isOver: latch() }]));
    const turns = new Map<string, number>();
    let summaries = 0;

    async function reply(body: string): Promise<object> {
      if (!body.includes('"tools":')) return answers(`Summary ${++summaries}. ${"Parcels were tracked. ".repeat(40)}`);
      const name = /long\d+/.exec(body)?.[0] ?? "";
      const turn = (turns.get(name) ?? 0) + 1;
      turns.set(name, turn);
      const meeting = meetings.get(turn);
      if (meeting && ++meeting.present === RUNS) meeting.isFull.open();
      await meeting?.isOver.opened;
      return turn === MARKS.at(-1) ? answers("Tracked.") : callsTool(toolOf({}), { parcel: `${name}.${turn}` });
    }
    const model = createServer(async (request, response) =>
      response.end(JSON.stringify(await reply(await text(request)))),
    );
    const { url: base_url } = await listen(model.unref());

    await api.json("/providers", { name: "narrow", base_url, context_window: 8_000 });
    const config = { model: "narrow::instant", max_iterations: 2_000 };
    const ended = Array.from({ length: RUNS }, (_, n) =>
      api.json<StatusView>("/agents/execute?wait=0", { objective: `long${n}`, tools: [toolOf({})], config }),
    );

    const stretches: { cpuMs: number | null; bytes: number }[] = [];
    let usage = meterUsage();
    let bytes = 0;
    for (const { isFull, isOver } of meetings.values()) {
      await isFull.opened;
      const [cpuMs, stored] = [usage()?.cpuMs, await storedBytes()];
      stretches.push({ cpuMs: cpuMs === undefined ? null : cpuMs / RUNS / 100, bytes: (stored - bytes) / RUNS / 100 });
      [usage, bytes] = [meterUsage(), stored];
      isOver.open();
    }
    await agent.idle();
    for (const { run_id } of await Promise.all(ended)) {
      const { status, iterations_used } = await api.json<StatusView>(`/runs/${run_id}/status`);
      expectSame(run_id, [status, iterations_used, summaries > RUNS], ["completed", MARKS.at(-1), true]);
    }

    const [, early, , late] = stretches;
    const column = (cpuMs: number | null, stored: number) => ({
      "CPU per iteration, ms": cpuMs,
      "stored per iteration, B": stored,
    });
    return {
      "around 100": column(early.cpuMs, early.bytes),
      "around 1,000": column(late.cpuMs, late.bytes),
      times: column(late.cpuMs && early.cpuMs && late.cpuMs / early.cpuMs, late.bytes / early.bytes),
    };
  },
};
