import { z } from "zod";
import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { GENERATIONS, startMcpServer } from "../../support/mcp-servers.ts";
import { expectSame, inParallel } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { type Column, type Figures, timed, type Workload } from "../workload.ts";

const RUNS = 500;
const STEPS = [1, 2, 3, 4];

export const mcp: Workload = {
  shape: "500 runs, 64 at once, of 4 calls to an MCP server built on the official package; counts include the warm-up",
  env: { PAWL_ALLOW_HOSTS: "127.0.0.1" },
  async measure(rig) {
    const figures: Figures = {};
    for (const generation of GENERATIONS) figures[`protocol ${generation}`] = await callServer(rig, generation);
    return figures;
  },
};

async function callServer({ api, warmup }: Rig, generation: (typeof GENERATIONS)[number]): Promise<Column> {
  const inputSchema = z.object({ parcel: z.string() });
  const server = await startMcpServer(generation, (tools) =>
    tools.registerTool("track", { inputSchema }, ({ parcel }) => ({
      content: [{ type: "text", text: `at ${parcel}` }],
    })),
  );
  const name = `mcp-${generation}`;
  const play = (count: number): Promise<unknown> =>
    inParallel(Array(count).fill(0), async (_, index) => {
      const run = await api.json<StatusView>(`/workflows/${name}/execute?wait=600`, { parcel: `p${index}` });
      expectSame(run.run_id, [run.status, run.context.found], ["completed", `at p${index}`]);
    });

  try {
    await api.json("/actions", { action_name: name, kind: "mcp", url: server.url });
    const step = { type: name, properties: { tool: "track", arguments: { parcel: "@input.parcel" } } };
    await api.json("/workflows", { name, definition: { actions: STEPS.map(() => ({ ...step, outputKey: "found" })) } });
    await play(warmup);
    const seconds = (await timed(() => play(RUNS))).ms / 1000;

    const calls = server.seen("tools/call").length;
    // In either generation, a session begins with this question.
    const sessions = server.seen("server/discover").length;
    expectSame(name, { calls, sessions }, { calls: (warmup + RUNS) * STEPS.length, sessions: 1 });
    return {
      "calls/s": (RUNS * STEPS.length) / seconds,
      calls,
      sessions,
      connections: server.connections,
      listings: server.seen("tools/list").length,
    };
  } finally {
    await server.stop();
  }
}
