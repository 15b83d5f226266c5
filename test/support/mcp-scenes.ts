import type { TestApp } from "./app.ts";
import { answers, callsTool } from "./replies.ts";
import { sharedApp } from "./scenes.ts";
import type { Wire } from "./valid-history.ts";
import { objectiveOf, turnOf } from "./world.ts";

/** A tool's name and arguments. */
type Call = [name: string, args?: object | string];

/** One app whose model makes the calls that its objective lists, one a turn, and then answers. */
export function mcpDesk() {
  const app: TestApp = sharedApp({
    env: { PAWL_ALLOW_HOSTS: "127.0.0.1" },
    replies(request) {
      const call: Call | undefined = JSON.parse(objectiveOf(request))[turnOf(request)];
      return call ? callsTool(...call) : answers("Done.");
    },
  });
  let made = 0;

  /** Defines an action on the server, and gives its name. */
  async function define({ url }: { url: string }, fields = {}): Promise<string> {
    const action_name = `shop${++made}`;
    await app.ok("POST", "/actions", { action_name, kind: "mcp", url, ...fields });
    return action_name;
  }

  const agent = (tool: string | object, calls: Call[]) => ({ objective: JSON.stringify(calls), tools: [tool] });

  return {
    app,
    define,
    /** Runs an agent with this one entry in its `tools`, until it pauses or ends. */
    play: (tool: string | object, ...calls: Call[]) => app.run(agent(tool, calls)),
    submit: async (tool: string | object, ...calls: Call[]) => app.submit(await app.workflow(agent(tool, calls))),
    /** The functions in the model's latest request, by name. */
    offered: (): Record<string, Wire> =>
      Object.fromEntries(
        app.world.modelRequests.at(-1)?.body.tools.map((tool: Wire) => [tool.function.name, tool.function]),
      ),
    async steps(actions: object[], input: object | string = {}) {
      const { id } = await app.ok("POST", "/workflows", { name: `steps${++made}`, definition: { actions } });
      return app.ok("POST", `/workflows/${id}/execute?wait=60`, input);
    },
  };
}

export const observations = (run: Wire): Wire[] =>
  run.reasoning_trace
    .filter(({ action }: Wire) => action && action !== "__complete__")
    .map(({ observation }: Wire) => observation);
