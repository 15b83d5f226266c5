import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { LIMITS } from "../../shared/limits.ts";
import { expectRefusal, reactDefinition, sharedApp } from "../support/scenes.ts";

const app = sharedApp({ worker: false });
const EXECUTE = "/workflows/refunds/execute";
const INPUT = { customer: { name: "A" }, cents: 5 };

beforeAll(async () => {
  await app.action("refund", { parameters: { type: "object", properties: { cents: { type: "integer" } } } });
  const tools = [{ type: "action", name: "refund", bind: { cents: "@input.cents" } }];
  const definition = reactDefinition({ objective: "Help {{input.customer.name}}.", tools });
  await app.ok("POST", "/workflows", { name: "refunds", definition });
});

// No refused request left anything behind.
afterAll(async () => {
  const lists = ["/runs", "/providers", "/org-config", "/triggers", "/webhooks", "/actions", "/workflows"].map((path) =>
    app.ok("GET", path),
  );
  expect((await Promise.all(lists)).map(({ data }) => data.length)).toEqual([0, 0, 0, 0, 0, 1, 1]);
});

const NOT_BUILT = "not supported by this version";
const [step] = reactDefinition().actions;

const slack = (fields: object) => [{ type: "slack", channel: "#refunds", approvers: ["U1"], ...fields }];
const email = (to: unknown) => [{ type: "email", to }];

/** Each row: what the refusal must say, and the change that spoils a good request. */
const DELIVERY_FIELDS = [
  [".notfy: is not a known field", { notfy: [] }],
  [".timeout_seconds:", { timeout_seconds: 0 }],
  [".on_timeout:", { on_timeout: "approve" }],
  [".remind_after_seconds:", { remind_after_seconds: "an hour" }],
  [".escalate.after_seconds: is required", { escalate: { notify: slack({}) } }],
  [".escalate.notify:", { escalate: { after_seconds: 60, notify: [] } }],
  [`.notify.0.type: .*${NOT_BUILT}`, { notify: [{ type: "sms" }] }],
  [".notify.0.approvers:", { notify: slack({ approvers: undefined }) }],
  [".notify.0.approvers:", { notify: slack({ approvers: [] }) }],
  [".notify.0.approvers.0: must be a Slack user's id", { notify: slack({ approvers: ["Jo Doe"] }) }],
  [".notify.0.approvers.0: .*never to what a model says", { notify: slack({ approvers: ["@args.user"] }) }],
  [".notify.0.channel: .*never to what a model says", { notify: slack({ channel: "team-{{args.team}}" }) }],
  [".notify.0.to: .*never to what a model says", { notify: email("@args.to") }],
  [".notify.0.to.0: must be one plain email address", { notify: email(["a@example.com, b@example.com"]) }],
  [": .*SMTP_URL", { notify: email(["a@example.com"]) }],
  [": .*SMTP_URL", { escalate: { after_seconds: 60, notify: email(["a@example.com"]) } }],
].map(([says, approval]) => [`approval${says}`, { approval }]);

const REACT_PROPERTIES = [
  ["max_iterations:", { max_iterations: "ten" }],
  ["max_iterations:", { max_iterations: 0 }],
  ["max_iteration: is not a known field", { max_iteration: 3 }],
  ["on_stuck.action:", { on_stuck: { action: "panic" } }],
  ['model: there is no provider "nobody"', { model: "nobody::small" }],
  ["model:", { model: "default::" }],
  ['tools.0.name: there is no action "absent"', { tools: [{ type: "action", name: "absent" }] }],
  ["tools.1.name: .* twice", { tools: ["refund", "refund"] }],
  ["tools.0.bind.euros:", { tools: [{ type: "action", name: "refund", bind: { euros: 1 } }] }],
  ['system_prompt: "inptu.name"', { system_prompt: "Be kind to {{inptu.name}}." }],
  ["approval: .* on the action", { approval: true }],
  ["approval.when: .* on the action", { approval: { when: { equal: [1, 1] } } }],
  [`mode: .*${NOT_BUILT}`, { mode: "while" }],
  ['tools.0.name: there is no workflow "absent"', { tools: [{ type: "workflow", name: "absent" }] }],
  [`tools.0.type: .*${NOT_BUILT}`, { tools: [{ type: "spell", name: "tact" }] }],
  ...DELIVERY_FIELDS,
  ["task_run_mode:", { task_run_mode: "endless" }],
  ["max_review_rounds: has no use without", { max_review_rounds: 2 }],
  ["output_schema: must be a JSON Schema", { output_schema: { type: "string" } }],
  ["budget: must set tokens, usd or both", { budget: {} }],
];

const STEPS = [
  ...["matcher", "custom-table", "db", "PbotForm"].map((type) => [`type: "${type}" is ${NOT_BUILT}`, { type }]),
  ["properties.comment: is required", { type: "PbotApproval", properties: {} }],
  ["properties.items_path: is required", { type: "loop", properties: { mode: "foreach", actions_to_execute: [step] } }],
  ["outputKey: is a name that Pawl uses", { ...step, outputKey: "input" }],
  ["filter.condition:", { ...step, filter: {} }],
  ["onFalse: never runs", { ...step, onFalse: step }],
];

const CARDS = [
  ...["javascript", "router"].map((type) => [`type: "${type}" is ${NOT_BUILT}`, { type }]),
  [`data.variables.0: .*${NOT_BUILT}`, { type: "start", data: { variables: [{ name: "topic" }] } }],
];

function notBuilt(fields: object) {
  return Object.entries(fields).map(([field, value]) => [`${field}: .*${NOT_BUILT}`, { [field]: value }]);
}

const REQUESTS = [
  {
    path: "/org-config",
    good: { key: "token", value: "a value" },
    rows: [
      ["value: is required", { value: undefined }],
      ["value:", { value: 5 }],
      ["key:", { key: "providers/own/api_key" }],
      ["secret: is not a known field", { secret: true }],
    ],
  },
  {
    path: "/providers",
    good: { name: "own", base_url: "https://models.example/v1" },
    rows: [
      ["base_url: is required", { base_url: undefined }],
      ["base_url:", { base_url: "models.example" }],
      ["base_url:", { base_url: "https://user:password@models.example" }],
      ["api:", { api: "grpc" }],
      ["replies: is required", { api: "script", base_url: undefined }],
      ["replies: has no use", { replies: ["Hello."] }],
      ["prices.small.output: is required", { prices: { small: { input: 1 } } }],
      ["apikey: is not a known field", { apikey: "key" }],
      ["requests_per_minute:", { requests_per_minute: 0 }],
      ["tokens_per_minute:", { tokens_per_minute: 0.5 }],
    ],
  },
  {
    path: "/actions",
    good: { action_name: "look", kind: "http", http_method: "GET", url: "https://shop.example/{{id}}" },
    rows: [
      ["aproval: is not a known field", { aproval: true }],
      ["template: is not a known field", { template: "Hello." }],
      ["action_name:", { action_name: "two words" }],
      ["action_name:", { action_name: "__complete__" }],
      ["http_method:", { http_method: "FETCH" }],
      ["timeout_ms:", { timeout_ms: "soon" }],
      ["on_unknown:", { on_unknown: "ignore" }],
      ["headers.x-n:", { headers: { "x-n": 1 } }],
      ["url: an argument must not choose the host", { url: "https://{{host}}/" }],
      ["parameters:", { parameters: { type: "object", properties: { id: { type: "strnig" } } } }],
      [
        "model: there is no provider",
        { kind: "llm", template: "Hi.", model: "a::b", url: undefined, http_method: undefined },
      ],
      ["kind: is required", { kind: undefined }],
      ["approval: must be true or an object", { approval: "true" }],
      ["approval.when: must be a JSON object", { approval: { when: "args.id > 5" } }],
      ['approval.when: "above" is no operator', { approval: { when: { above: ["@args.id", 5] } } }],
      ['approval.when: "id" refers to nothing', { approval: { when: { not: { greaterThan: ["@id", 5] } } } }],
      ...DELIVERY_FIELDS,
      ...notBuilt({ kind: "shell" }),
    ],
  },
  {
    path: "/workflows",
    good: { name: "new", definition: reactDefinition() },
    rows: [
      ["name: is required", { name: undefined }],
      ["definition:", { definition: "steps" }],
      ["objective: is required", { definition: reactDefinition({ objective: undefined }) }],
      ["definition.actions:", { definition: { actions: [] } }],
      ["definition.actions:", { definition: { actions: Array(LIMITS.steps + 1).fill(step) } }],
      ["concurrency.key: may refer only to the input", { concurrency: { key: "{{now}}" } }],
      ["definition.condition: a condition is", { definition: { actions: [step], condition: {} } }],
      ["definition: must be either", { definition: { actions: [step], nodes: [], edges: [] } }],
      ["definition: must be either", { definition: { nodes: [] } }],
      ...STEPS.map(([says, spoilt]) => [`actions.0.${says}`, { definition: { actions: [spoilt] } }]),
      ...CARDS.map(([says, card]) => [
        `nodes.card.${says}`,
        { definition: { nodes: [{ id: "card", ...card }], edges: [] } },
      ]),
      ...REACT_PROPERTIES.map(([says, change]) => [`properties.${says}`, { definition: reactDefinition(change) }]),
    ],
  },
  {
    path: "/agents/execute?async=true",
    good: { objective: "Go." },
    rows: [
      ["objective: is required", { objective: undefined }],
      ["objective:", { objective: " " }],
      ["tool: is not a known field", { tool: [] }],
      ['tools.0.name: there is no action "absent"', { tools: ["absent"] }],
      ...REACT_PROPERTIES.map(([says, config]) => [says, { config }]),
    ],
  },
  {
    path: EXECUTE,
    good: INPUT,
    rows: [
      ["input.customer.name: has no value", { customer: {} }],
      ["input.cents: has no value", { cents: undefined }],
      ["input.cents: .* must be integer", { cents: "five" }],
    ],
  },
  {
    path: "/v1/agents/refunds/run",
    good: { message: "Hello" },
    rows: [
      ["message: is required", { message: undefined }],
      ["previous_run_id:", { previous_run_id: 5 }],
      ["input.customer.name: has no value", {}],
    ],
  },
  {
    path: "/workflows/refunds/publish",
    good: {},
    rows: [
      ["version:", { version: 0 }],
      ["verison: is not a known field", { verison: 1 }],
    ],
  },
  {
    path: "/triggers",
    good: { workflow_id: "refunds", type: "webhook", scheme: "stripe" },
    rows: [
      ["workflow_id: is required", { workflow_id: undefined }],
      ["scheme:", { scheme: "none" }],
      ["secret: .*orgconfig: is not expanded", { secret: "orgconfig:stripe" }],
      ['condition: "type" refers to nothing', { condition: { equal: ["@type", "paid"] } }],
      ["cron: is not a known field", { cron: "@daily" }],
      ["cron: is not usable", { type: "schedule", scheme: undefined, cron: "daily" }],
      ["timezone:", { type: "schedule", scheme: undefined, cron: "@daily", timezone: "Berlin" }],
      ...notBuilt({ type: "email" }),
    ],
  },
  {
    path: "/webhooks",
    good: { url: "https://shop.example/pawl", events: ["run.completed"] },
    rows: [
      ["url: must be an http", { url: "shop.example" }],
      ["url: takes no secret", { url: "https://shop.example/orgconfig:token" }],
      ["events:", { events: [] }],
      [`events.0: "run.started" is ${NOT_BUILT}`, { events: ["run.started"] }],
      ["secret: must be whsec_", { secret: "short" }],
      ["headers: is not a known field", { headers: {} }],
    ],
  },
  {
    path: "/apply",
    good: {},
    rows: [
      ["documents: is required", {}],
      ["dry_run: is not a known field", { documents: [], dry_run: true }],
      ["documents.0: must be an action", { documents: [null] }],
      [
        `documents.1.kind: .*${NOT_BUILT}`,
        {
          documents: [
            { name: "sound", definition: reactDefinition() },
            { action_name: "disk", kind: "shell" },
          ],
        },
      ],
    ],
  },
  {
    path: "/approvals/any",
    good: { approved: true },
    rows: [
      ["approved:", { approved: "false" }],
      ["action_input: must be a JSON object", { action_input: '{"cents": 5}' }],
      ["comment:", { comment: "a".repeat(LIMITS.commentCharacters + 1) }],
    ],
  },
];

describe.each(REQUESTS)("POST $path is refused, and nothing is created", ({ path, good, rows }) => {
  test.each(rows)("%s", async (says, change) => {
    expectRefusal(await app.send("POST", path, { ...good, ...change }), 400, new RegExp(says));
  });
});

test.each([
  ["cut off", '{"cents": ', 400, "body: is not valid JSON"],
  ["a form", "cents=5", 400, "body: is not valid JSON"],
  ["ambiguous", '{"cents": 5, "cents": 500}', 400, "cents"],
  ["a list", "[]", 400, "body:"],
  ["null", "null", 400, "body:"],
  ["nested without end", "[".repeat(100_000) + "]".repeat(100_000), 400, "body: .*nested .*flatten it"],
  ["oversized", JSON.stringify({ text: "a".repeat(LIMITS.requestBytes) }), 413, `body: .*${LIMITS.requestBytes}`],
])("a body that is %s is refused", async (_, body, status, says) => {
  for (const path of [EXECUTE, "/actions", "/v1/agents/refunds/run", "/triggers", "/webhooks", "/apply"])
    expectRefusal(await app.send("POST", path, body), status, new RegExp(says));
});

test.each([
  ["POST", `${EXECUTE}?wait=soon`, 400, "wait:"],
  ["POST", `${EXECUTE}?wait=-1`, 400, "wait:"],
  ["POST", `${EXECUTE}?draft=perhaps`, 400, "draft:"],
  ["POST", `${EXECUTE}?tag=a&tag=b`, 400, "tag:"],
  ["POST", `${EXECUTE}?wiat=5`, 400, "wiat: is not a known field"],
  ["POST", `${EXECUTE}?previous_run_id=run_1`, 404, "previous_run_id: there is no run"],
  ["POST", "/workflows/absent/execute", 404, '"absent"'],
  ["GET", "/runs?status=done", 400, "status:"],
  ["GET", "/runs?limit=0", 400, "limit:"],
  ["GET", "/runs?since=yesterday", 400, "since:"],
  ["GET", "/runs?cursor=made-up", 400, "cursor:"],
  ["GET", "/approvals?status=approved", 400, `status: .*${NOT_BUILT}`],
  ["GET", "/approvals/made-up", 404, "There is no"],
  ["GET", "/deliveries?status=lost", 400, "status:"],
  ["POST", "/deliveries/made-up/retry", 404, "There is no such delivery"],
  ["POST", "/deliveries/%00/retry", 404, "There is no such delivery"],
  ["POST", "/slack/%00/interactions", 401, "Slack signature"],
  ["GET", "/runs/%00/status", 404, "There is no run"],
  ["GET", "/workflows/%00", 404, "There is no workflow"],
  ["GET", "/runs/%E0/status", 400, "%E0"],
  ["GET", "/workflows/refunds/versions/2", 404, "There is no version"],
  ["GET", "/workflows/refunds/versions/latest", 404, "There is no version"],
  ["GET", "/workflows/refunds/versions?cursor=made-up", 400, "cursor:"],
  ["GET", "/triggers/%00", 404, "There is no trigger"],
  ["GET", "/webhooks/%00", 404, "There is no webhook"],
  ["POST", "/hooks/%00/%00", 404, "There is no webhook trigger"],
  ["POST", "/apply?dry_run=perhaps", 400, "dry_run:"],
  ["POST", "/spells", 404, "no route POST /spells"],
])("%s %s gets %i", async (method, path, status, says) => {
  expectRefusal(await app.send(method, path, method === "POST" ? INPUT : undefined), status, new RegExp(says));
});

test("an empty Idempotency-Key is refused, so that unrelated requests do not share a run", async () => {
  expectRefusal(await app.send("POST", EXECUTE, INPUT, { "idempotency-key": "" }), 400, "Idempotency-Key");
});
