import { statusWhen } from "./agent-loop.ts";
import { answers, callsTool, toolCall } from "./replies.ts";
import { sharedApp } from "./scenes.ts";
import type { Wire } from "./valid-history.ts";
import { objectiveOf, type Responder, resultsIn, turnOf } from "./world.ts";

const PARAMETERS = {
  type: "object",
  properties: { usd: { type: "number", maximum: 10_000 }, order: { type: "string" }, note: { type: "string" } },
  required: ["usd"],
};

export const refund = (usd: unknown, more = {}) => toolCall("refund", { usd, ...more });
export const refunds = (usd: unknown, more = {}) => callsTool("refund", { usd, ...more });

interface Scene {
  /** The gate on `refund`. */
  approval?: object | boolean;
  /** Other fields of that action, its entry in `tools`, and the step. */
  action?: object;
  tool?: object;
  step?: object;
  input?: object;
  /** What the model says before it answers "Done.". By default it asks for a refund of 500. */
  replies?: object[];
  /** The payment service's answers, before it says `{"ok": true}`. */
  payments?: Responder[];
}

/** One app for a file whose tests take turns. Each plays its own scene, in which an agent has the action `refund`. */
export function refundDesk(env?: Record<string, string>) {
  const scenes: Scene[] = [];
  const app = sharedApp({
    env,
    replies(request) {
      const { replies = [refunds(500)] } = scenes[Number(objectiveOf(request))];
      return [...replies, answers("Done.")][turnOf(request)];
    },
    tool: (request, response) =>
      (scenes[Number(request.url.split("/")[1])].payments?.shift() ?? (() => ({ ok: true })))(request, response),
  });

  /** Defines the scene's action and workflow, and gives the workflow's id. */
  async function define(scene: Scene) {
    const { approval = true, action, tool, step } = scene;
    const n = scenes.push(scene) - 1;
    const url = `${app.world.url}/${n}/refunds`;
    await app.ok("PUT", "/actions/refund", {
      kind: "http",
      http_method: "POST",
      url,
      parameters: PARAMETERS,
      approval,
      ...action,
    });
    return app.workflow({ objective: `${n}`, tools: [{ type: "action", name: "refund", ...tool }], ...step });
  }

  /** Runs a scene until it first pauses or ends. */
  async function play(scene: Scene = {}) {
    const n = scenes.length;
    const run = await app.ok("POST", `/workflows/${await define(scene)}/execute?wait=60`, scene.input ?? {});
    const calls = () => app.world.toolCalls.filter(({ url }) => url.startsWith(`/${n}/`));
    const prompts = () => app.world.modelRequests.filter((request) => objectiveOf(request) === `${n}`);
    const [asked] = run.pending_approvals;
    return {
      run,
      /** The first approval that it paused on. */
      asked,
      calls,
      prompts,
      paid: () => calls().map(({ body }) => body),
      /** The tool results in the model's latest request. */
      told: () => resultsIn(prompts().at(-1)?.body),
      decide: (decision: object | string, { id } = asked) => app.send("POST", `/approvals/${id}`, decision),
      /** That approval, as it stands now. */
      approval: () => app.ok("GET", `/approvals/${asked.id}`),
      until: (...statuses: string[]) => app.until(run.run_id, ...statuses),
      when: (holds: (run: Wire) => boolean) => statusWhen(app, run.run_id, holds),
    };
  }

  return { app, define, play };
}
