import { SCOPES } from "../../shared/api/route.ts";
import { createClient, type JsonObject, type StatusView } from "../../shared/client/client.ts";
import { splitGlobalId } from "../../shared/run/entries.ts";
import { referenceTo } from "../../shared/run/state.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";

export const DEMO_REVIEWER = "demo-reviewer@pawl.test";

const says = (content: string, name: string, args: JsonObject): JsonObject => ({
  content,
  tool_calls: [{ name, arguments: args }],
});

const SCRIPT = [
  says("I will look the order up first.", "demo_get_order", { order_id: "1042" }),
  says("It was paid for and shipped. Where is the parcel?", "demo_track_parcel", { parcel: "PX-77" }),
  says("It was destroyed on the way, so the customer is owed a full refund.", "demo_refund", {
    usd: 140,
    reason: "Crushed in transit",
  }),
  says("A person has decided on the refund.", "__complete__", {
    answer: "Order 1042 was destroyed in transit. The refund call in the trace shows what the reviewer decided.",
    confidence: 0.9,
  }),
];

/** The shop's port differs at each start. As a secret it is read at each use, so it also reaches older runs. */
const shopAction = (action_name: string, description: string, path: string): JsonObject => ({
  action_name,
  kind: "http",
  description,
  http_method: "GET",
  url: `orgconfig:demo:shop${path}`,
});

const REFUND: JsonObject = {
  ...shopAction("demo_refund", "Refund an order.", "/orders/{{order_id}}/refunds"),
  http_method: "POST",
  parameters: {
    type: "object",
    properties: { usd: { type: "number" }, reason: { type: "string" } },
    required: ["usd"],
  },
  approval: { when: { greaterThan: ["@args.usd", 100] }, notify: [{ type: "email", to: [DEMO_REVIEWER] }] },
};

const AGENT = {
  mode: "react",
  model: "demo-script::scripted",
  objective: "A customer writes about order {{input.order_id}}: {{input.message}}",
  tools: [
    "demo_get_order",
    "demo_track_parcel",
    { type: "action", name: "demo_refund", bind: { order_id: "@input.order_id" } },
  ],
};

const DEFINITIONS: JsonObject[] = [
  { name: "demo-script", api: "script", replies: SCRIPT },
  shopAction("demo_get_order", "Look up an order.", "/orders/{{order_id}}"),
  shopAction("demo_track_parcel", "Track a parcel.", "/parcels/{{parcel}}"),
  REFUND,
  { name: "demo", definition: { actions: [{ type: "loop", properties: AGENT }] } },
];

/** Plays an example through the public API, as a user would, and says how to go on. */
export async function playDemo({ config, store, links }: Runtime, url: string, shopUrl: string): Promise<void> {
  const apiKey = config.keyless ? undefined : await store.keys.create("local", SCOPES);
  const pawl = createClient({ url, org: "local", apiKey });
  await pawl.secrets.put({ id: "demo:shop", body: { value: shopUrl } });
  await pawl.definitions.apply({ body: { documents: DEFINITIONS } });
  const input = { order_id: "1042", message: "My teapot never came." };
  const { run_id } = await pawl.execute.workflow({ id: "demo", query: { wait: 60 }, body: input });
  const header = apiKey ? `Authorization: Bearer ${apiKey}` : "X-Org-Id: local";
  console.log(tell(await pawl.runs.status({ id: run_id }), url, `-H '${header}'`, links));
}

function tell(run: StatusView, url: string, auth: string, links: Runtime["links"]): string {
  const [approval] = run.pending_approvals;
  if (!approval) throw new Error(`its run is ${run.status}. ${run.error?.message ?? ""}`);
  const email = { id: `${splitGlobalId(approval.id).id}.0`, approval: { askedAt: Date.parse(approval.created_at) } };
  const rows = run.reasoning_trace.map(({ iteration, thought, action, action_input, observation }) =>
    [
      `  ${iteration}. ${thought}`,
      `${action} ${JSON.stringify(action_input)}`,
      observation && `→ ${JSON.stringify(observation)}`,
    ]
      .filter(Boolean)
      .join("\n     "),
  );
  return `
Demo: a support agent. Its model is scripted, so it needs no key; its tools are real HTTP calls.

${rows.join("\n")}

A refund over $100 is gated, so run ${run.run_id} is paused. It holds no worker, and it survives a restart.
Watch it and decide it in the console:

  ${url}/console/runs/${run.run_id}

Or on the page that its email links to:

  ${links.urlFor(referenceTo(run.run_id, email))}

Or approve it through the API:

  curl ${url}/approvals/${approval.id} ${auth} -H 'Content-Type: application/json' -d '{"approved": true}'

Then read how it ended:

  curl ${url}/runs/${run.run_id}/status ${auth}

To use a real model, start Pawl with OPENAI_API_KEY set (and OPENAI_BASE_URL for another provider), and ask:

  curl ${url}/agents/execute ${auth} -H 'Content-Type: application/json' -d '{"objective": "Where is order 1042?", "tools": ["demo_get_order", "demo_track_parcel"], "config": {"model": "gpt-5-mini"}}'
`;
}
