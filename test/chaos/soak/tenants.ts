// What could leak and is not in the fault suite's load. Many organisations, each with a rate-limited provider and an MCP
// server, keep changing their workflows and follow their runs by event streams and held requests.
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Defer } from "../../support/clean-up.ts";
import { GENERATIONS, startMcpServer } from "../../support/mcp-servers.ts";
import { streamed } from "../../support/model-wire.ts";
import { answers, callsTool } from "../../support/replies.ts";
import { type Responder, startWorld } from "../../support/world.ts";
import type { Api } from "../api.ts";
import { type Dice, diceFor } from "../dice.ts";
import type { MayStart } from "../load.ts";
import { publish } from "../script.ts";
import type { Stage } from "../stage.ts";

const ORGS = Array.from({ length: 100 }, (_, n) => `tenant-${n}`);
const WITH_A_SCHEDULE = 5;
/** So few that a run's second call waits in the provider's line. */
const REQUESTS_PER_MINUTE = 60;
const RUN = "/workflows/tracker/execute";

const tracker = (revision: number) => ({
  mode: "react",
  model: "limited::any",
  system_prompt: `This is revision ${revision}.`,
  objective: "{{input.message}}",
  tools: [{ type: "action", name: "depot" }],
});

const model: Responder = async (request, response) => {
  const { messages, stream } = request.body;
  const { role, content } = messages.at(-1);
  const reply = await sleep(100, role === "tool" ? answers("Found.") : callsTool("track", { parcel: content }));
  return stream ? streamed(reply)(request, response) : reply;
};

export async function startTenants({ seed, callersFor, cluster, history }: Stage, defer: Defer) {
  const world = await startWorld({ replies: model });
  defer(world[Symbol.asyncDispose]);
  const inputSchema = z.object({ parcel: z.string() });
  const servers = await Promise.all(
    GENERATIONS.map((generation) =>
      startMcpServer(generation, (server) =>
        server.registerTool("track", { inputSchema }, ({ parcel }) => ({ content: [{ type: "text", text: parcel }] })),
      ),
    ),
  );
  for (const { stop } of servers) defer(stop);

  const apis = await callersFor(...ORGS);
  for (const [n, api] of apis.entries()) {
    const provider = {
      base_url: `${world.url}/v1`,
      api_key: "a-tenants-key",
      requests_per_minute: REQUESTS_PER_MINUTE,
    };
    await api.ok("PUT", "/providers/limited", provider);
    await api.ok("PUT", "/actions/depot", { kind: "mcp", url: servers[n % servers.length].url });
    await publish(api, "tracker", tracker(0));
  }
  const scheduled = apis.slice(0, WITH_A_SCHEDULE);
  const schedule = { workflow_id: "tracker", type: "schedule", cron: "*/10 * * * * *", input: { message: "tick" } };
  for (const api of scheduled) await api.ok("PUT", "/triggers/ticks", { ...schedule, tags: ["tick"] });

  const counts = { revisions: 0, "streams read to the end": 0, "streams abandoned": 0, "held requests": 0 };

  async function read(dice: Dice, stream: Awaited<ReturnType<Api["open"]>>) {
    if (dice.chance(0.5)) {
      await sleep(dice.between(0, 500));
      stream.on("error", () => {}).destroy();
      counts["streams abandoned"]++;
    } else {
      const text = await stream.text();
      if (!text.includes("event: done")) history.surprises.push(`A stream closed before its end: ${text}`);
      counts["streams read to the end"]++;
    }
  }

  const ways: ((api: Api, input: object, dice: Dice) => Promise<unknown>)[] = [
    async (api, input, dice) => read(dice, await api.open("POST", "/v1/agents/tracker/run", input)),
    async (api, input, dice) =>
      read(dice, await api.open("GET", `/runs/${(await api.ok("POST", RUN, input)).run_id}/events`)),
    async (api, input, dice) => {
      counts["held requests"]++;
      // Half of these callers hang up first.
      const signal = AbortSignal.timeout(dice.pick([300, 120_000]));
      try {
        await (await api.open("POST", `${RUN}?wait=60`, input, signal)).text();
      } catch (error) {
        if (!signal.aborted) throw error;
      }
    },
  ];

  async function call(mayStart: MayStart) {
    while (await mayStart()) {
      const revision = ++counts.revisions;
      const dice = diceFor(seed, `revision ${revision}`);
      const api = dice.pick(apis);
      await publish(api, "tracker", tracker(revision));
      await dice.pick(ways)(api, { message: `revision${revision}` }, dice);
    }
  }

  return {
    counts,
    applyLoad: (callers: number, mayStart: MayStart) =>
      Promise.all(Array.from({ length: callers }, () => call(mayStart))),
    stopSchedules: () => Promise.all(scheduled.map((api) => api.ok("DELETE", "/triggers/ticks"))),

    async check() {
      const runs = await cluster.database
        .collection("runs")
        .find({ org: { $in: ORGS } })
        .toArray();
      const totals = {
        "tenants' runs": runs.length,
        ...counts,
        "scheduled runs": runs.filter(({ tags }) => tags).length,
        "MCP calls": servers.flatMap((server) => server.seen("tools/call")).length,
      };
      console.table(totals);
      return {
        "every request to the tenants' model is valid": world.problems,
        "every tenant's run completes": runs.flatMap(({ _id, status }) =>
          status === "completed" ? [] : `${_id} is ${status}`,
        ),
        "the tenants did some of everything": Object.entries(totals).flatMap(([what, count]) =>
          count > 0 ? [] : `no ${what}`,
        ),
      };
    },
  };
}
