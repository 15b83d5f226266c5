import { expectSame, FIVE_ITERATIONS, type Run } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { lastWords } from "../script.ts";
import { type Column, medianOf, timed, type Workload } from "../workload.ts";

/** Makes one request, checks its reply, and gives the milliseconds that the request took. */
type Probe = () => Promise<number>;

const SAMPLES = 21;
const MOST_WARMUP_REQUESTS = 30;
const PAGE = 20;
const MANY_RUNS = 10_000;

export const api: Workload = {
  shape: `p50 in ms of ${SAMPLES} requests, one at a time; lists give ${PAGE} rows`,
  // Warm-up runs would be stored runs, so each request is warmed up by itself.
  async measure(rig) {
    const { agent } = rig;
    const [small] = await agent.rehearse(1);
    const [large] = await agent.rehearse(1, { calls: 999 });
    await agent.rehearse(PAGE, { calls: 0, asks: true });
    const probes = {
      ...readsOf(rig, small as Run),
      ...readsOf(rig, large as Run),
      "list of runs": read(rig, `/runs?limit=${PAGE}`, rowsIn, PAGE),
      "list of approvals": pageOfApprovals(rig),
      // These come last, since they add runs.
      "execute, small body": execute(rig, ""),
      "execute, 1 MB body": execute(rig, "x".repeat(1_000_000)),
    };

    const few = await timeEach(probes, rig.warmup);
    await agent.rehearse(MANY_RUNS * 0.9, FIVE_ITERATIONS);
    await agent.rehearse(MANY_RUNS * 0.1, { calls: 0, asks: true });
    return { "few stored runs": few, "10,000 more": await timeEach(probes, rig.warmup) };
  },
};

async function timeEach(probes: Record<string, Probe>, warmup: number): Promise<Column> {
  const column: Column = {};
  for (const [label, probe] of Object.entries(probes)) {
    column[label] = await medianOf(probe, SAMPLES, Math.min(warmup, MOST_WARMUP_REQUESTS));
  }
  return column;
}

export const pageOfApprovals = (rig: Rig): Probe => read(rig, `/approvals?status=pending&limit=${PAGE}`, rowsIn, PAGE);

function readsOf(rig: Rig, { id, script }: Run): Record<string, Probe> {
  const last = script.calls + 1;
  const size = `${last.toLocaleString("en")} iterations`;
  const answer = lastWords(script);
  return {
    [`status, ${size}`]: read(rig, `/runs/${id}/status`, (text) => JSON.parse(text).final_answer, answer),
    [`trace, ${size}`]: read(rig, `/agents/${id}/trace`, (text) => JSON.parse(text).reasoning_trace.length, last),
    [`last of ${size}`]: read(rig, `/runs/${id}/iterations/${last}`, (text) => JSON.parse(text).reply.content, answer),
    [`events replay, ${size}`]: read(rig, `/runs/${id}/events`, eventsIn, { results: script.calls, last: "done" }),
  };
}

function read({ api }: Rig, path: string, gist: (text: string) => unknown, expected: unknown): Probe {
  return async () => {
    const { ms, value: text } = await timed(() => api.text(path));
    expectSame(`GET ${path}`, gist(text), expected);
    return ms;
  };
}

/** The time until the run is accepted. It ends before the next is sent. */
function execute({ agent }: Rig, padding: string): Probe {
  return async () => {
    const { ms, value: run } = await timed(() => agent.submit({ calls: 0 }, { padding }));
    await agent.idle();
    await agent.verify([run]);
    return ms;
  };
}

const rowsIn = (text: string): number => JSON.parse(text).data.length;

function eventsIn(text: string): object {
  const names = [...text.matchAll(/^event: (.*)$/gm)].map(([, name]) => name);
  return { results: names.filter((name) => name === "tool_result").length, last: names.at(-1) };
}
