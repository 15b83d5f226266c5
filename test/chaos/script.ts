// The workflows of the load, and the model that plays them. A run's input holds its name and its plan, a move for each turn.
import { answers, says, toolCall } from "../support/replies.ts";
import type { Api } from "./api.ts";

/** The organisation whose runs the checker looks at. */
export const ORG = "chaos";
export const MOVES = ["look", "pay", "pay", "refund", "pay+refund", "ask", "helper"];
const HELPERS_PLAN = "pay,refund";
/** Also how long an unsafe call whose worker has died keeps its run waiting. */
const TIMEOUT_MS = 5_000;

/** A call's `ref` says what it is for, whichever reply asks for it. Its `stamp` says which reply did. */
export function replyTo(who: string, plan: string, turn: number, stamp: string): object {
  const move = plan.split(",")[turn];
  if (!move) return answers(stamp);
  const calls = move.split("+").map((name) => {
    const ref = `${who}/${turn}/${name}`;
    if (name === "ask") return toolCall("__pause_for_human__", { question: `May ${ref} go on?` });
    return toolCall(name, name === "helper" ? { job: ref, plan: HELPERS_PLAN } : { ref, stamp, cents: 900 });
  });
  return says({ content: stamp, tool_calls: calls }, "tool_calls");
}

export const publish = (api: Api, name: string, step: object, more = {}) =>
  api.ok("PUT", `/workflows/${name}`, {
    definition: { actions: [{ type: "loop", properties: step }] },
    draft: false,
    ...more,
  });

/** Gives the path of the webhook trigger, and its secret. */
export async function define(api: Api, outsideUrl: string): Promise<{ path: string; secret: string }> {
  const properties = { ref: { type: "string" }, stamp: { type: "string" }, cents: { type: "number" } };
  const actions = {
    look: { http_method: "GET" },
    pay: { http_method: "POST" },
    refund: { http_method: "POST", approval: { notify: [{ type: "email", to: ["finance@example.com"] }] } },
  };
  for (const [name, fields] of Object.entries(actions)) {
    const common = { kind: "http", url: `${outsideUrl}/tools/${name}`, timeout_ms: TIMEOUT_MS };
    await api.ok("PUT", `/actions/${name}`, { ...common, parameters: { type: "object", properties }, ...fields });
  }

  const agent = (...more: object[]) => ({
    mode: "react",
    objective: "{{input.job}} {{input.plan}}",
    tools: [...Object.keys(actions).map((name) => ({ type: "action", name })), ...more],
    on_stuck: { iterations: 9 },
  });
  const withHelper = agent({ type: "workflow", name: "helper" });
  await publish(api, "helper", agent());
  const { id: workflow_id } = await publish(api, "agent", withHelper);
  await publish(api, "keyed", withHelper, { concurrency: { key: "{{input.customer}}" } });
  await publish(api, "foreach", {
    mode: "foreach",
    items_path: "@input.items",
    max_concurrency: 3,
    actions_to_execute: [{ type: "pay", properties: { ref: "@item" } }],
  });

  const events = ["run.completed", "run.failed", "run.cancelled", "batch.completed", "approval.requested"];
  await api.ok("PUT", "/webhooks/all", { url: `${outsideUrl}/webhooks`, events });
  const { url, secret } = await api.ok("POST", "/triggers", { workflow_id, type: "webhook", scheme: "standard" });
  return { path: new URL(url).pathname, secret };
}
