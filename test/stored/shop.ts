// The world that every stored database lives in. Their runs go on in it, so add to it and change nothing.
import type { TestApp } from "../support/app.ts";
import { cast } from "../support/family.ts";
import { answers, asks, callsTool, completes } from "../support/replies.ts";
import type { Responder } from "../support/world.ts";

export const PAWL_SECRET = "the secret of the stored databases, made up for tests";
export const PAY_KEY = "made-up-key-of-the-payment-service";
export const MODEL_KEY = "made-up-key-of-the-model";
export const SKILL = "Thank the customer first.";
export const LEDGER_END = "The last line of the ledger.";

export const { replies, agent } = cast();

const readsOn: Responder = ({ body }) =>
  callsTool("__read_result__", /\{"result_id.*?\}/.exec(body.messages[3].content)[0]);
const action = (name: string, more = {}) => ({ type: "action", name, ...more });
const casting = (objective: string, lines: (object | Responder)[], properties = {}) =>
  agent(objective, lines, { model: "lab::small", ...properties });

export const AGENTS = {
  support: casting(
    "support {{input.message}}",
    [callsTool("tact"), callsTool("lookup", { order: "A-17" }), answers("It has shipped."), answers("On Monday.")],
    { tools: [{ type: "skill", name: "tact" }, action("lookup")] },
  ),
  refunder: casting(
    "refunder of {{input.order}}",
    [callsTool("ledger"), callsTool("refund", { usd: 140 }), readsOn, completes("Refunded.")],
    { tools: [action("ledger"), action("refund", { bind: { order: "@input.order" } })] },
  ),
  packer: casting("packer", [asks("Which depot?", { options: ["Leeds", "Hull"] }), answers("Packed.")], {
    approval: { notify: [{ type: "slack", channel: "CDEPOT", approvers: ["U1"] }] },
  }),
  manager: casting("manager", [callsTool("pack"), answers("On its way.")], {
    tools: [{ type: "workflow", name: "pack" }],
  }),
};

export const shop: Responder = ({ url }) =>
  url === "/ledger" ? { ledger: `${"0".repeat(32_100)}${LEDGER_END}` } : { ok: true };

/** The mocks' port differs from day to day, so no pinned definition holds it. */
export async function pointAtWorld({ ok }: Pick<TestApp, "ok">, url: string) {
  await ok("POST", "/org-config", { key: "shop:url", value: url });
  await ok("POST", "/org-config", { key: "lab:url", value: `${url}/v1` });
  return ok("PUT", "/webhooks/ends", { url: `${url}/events`, events: ["run.completed"], workflow_id: "stock" });
}
