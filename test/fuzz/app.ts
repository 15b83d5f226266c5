// The app that is fuzzed, which can reach nothing but its mock.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent, buildConnector } from "undici";
import { afterAll, beforeAll, expect, vi } from "vitest";
import { Dispatchers } from "../../shared/net/dispatchers.ts";
import { apiClient } from "../support/api.ts";
import { messageItem, responds } from "../support/model-wire.ts";
import { answers, callsTools, toolCall } from "../support/replies.ts";
import { sharedApp } from "../support/scenes.ts";
import type { Wire } from "../support/valid-history.ts";
import { fails, type Responder } from "../support/world.ts";
import { ACTIONS, CHILD, SKILL } from "./definitions.ts";
import { aimedAt } from "./requests.ts";

/** Calls each of the agent's own tools once, and then answers. */
const model: Responder = ({ body: { messages, tools = [] } }) => {
  if (!messages) return responds(messageItem("Done."));
  const calls = tools
    .map((tool: Wire) => tool.function)
    .filter(({ name }: Wire) => !name.startsWith("__"))
    .map(({ name, parameters }: Wire) => {
      const rules = Object.entries<Wire>(parameters.properties).slice(0, 2);
      return toolCall(name, Object.fromEntries(rules.map(([key, rule]) => [key, rule.enum?.[0] ?? "a"])));
    });
  const hasBegun = messages.some(({ role }: Wire) => role === "assistant");
  return hasBegun || calls.length === 0 ? answers("Done.") : callsTools(...calls);
};

/** One reply that passes for a tool's, a search engine's and Slack's. It is no MCP server. */
const anyService: Responder = (request, response) =>
  request.body?.jsonrpc ? fails(404)(request, response) : { ok: true, results: [], channel: "C1", ts: "1.1" };

export function fuzzedApp() {
  const workspace = mkdtempSync(join(tmpdir(), "pawl-fuzz-"));
  const links: string[] = [];
  const strays: string[] = [];
  const connect = buildConnector({});
  // Every address is made the mock's before it is sent. Should one slip through, it is neither looked up nor dialled.
  const fenced = new Agent({
    connect(options, done) {
      if (options.host === app.world.host) return connect(options, done);
      strays.push(String(options.host));
      done(new Error("not the mock"), null);
    },
  });
  beforeAll(() => {
    const fence = vi.spyOn(Dispatchers.prototype, "guardedFor").mockReturnValue(fenced);
    return () => fence.mockRestore();
  });
  afterAll(async () => {
    await fenced.destroy();
    rmSync(workspace, { recursive: true });
    expect(strays).toEqual([]);
  });
  const app = sharedApp({
    replies: model,
    tool: anyService,
    showLink: (_, link) => links.push(link),
    env: { PAWL_WORKSPACE_DIR: workspace },
  });
  let made = 0;

  return {
    app,
    links,

    /** A new organisation, with all that generated definitions refer to. */
    async organisation() {
      const org = `org-${++made}`;
      const api = apiClient(app.url, { "x-org-id": org });
      await api.ok("POST", "/apply", aimedAt(app.world.url, { documents: [...ACTIONS, SKILL, CHILD] }));
      await api.ok("POST", "/org-config", { key: "token", value: "a secret" });
      return { ...api, org };
    },

    /** What was logged as a fault of Pawl's own since the last call. */
    faults: (): string[] => app.logs.splice(0).filter((line) => JSON.parse(line).level >= 50),
  };
}
