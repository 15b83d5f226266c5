// Walks the route table. A route, a path parameter or an id in a query that has no entry here fails the first test.
import { beforeAll, expect, test, vi } from "vitest";
import { createApp } from "../../services/ingress/app.ts";
import { SCOPES } from "../../shared/api/route.ts";
import { allRoutes } from "../../shared/api/routes.ts";
import { apiClient } from "../support/api.ts";
import { asks } from "../support/replies.ts";
import { eachRun, expectRefusal, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";
import { inSlack, sharedSlack } from "../support/slack.ts";

const slack = await sharedSlack();
const app = sharedApp({ keyless: false, env: slack.env, replies: eachRun(asks("Go on?")) });

const DEFINITIONS = {
  "org-config": { key: "token", value: "a value" },
  providers: { name: "demo", api: "script", replies: ["Done."] },
  actions: { action_name: "sum_up", kind: "llm", template: "Sum up.", model: "demo::any" },
  skills: { name: "tone", description: "How to write.", instructions: "Be brief." },
  workflows: { name: "triage", definition: reactDefinition({ approval: { notify: [inSlack("#triage")] } }) },
  triggers: { name: "tickets", workflow_id: "triage", type: "webhook", scheme: "token" },
  // No run here fails, so nothing is sent.
  webhooks: { name: "desk", url: "http://127.0.0.1/unused", events: ["run.failed"] },
};

/** The scope that each route takes, what its path's parameters stand for, and a body that its owner may send. */
const KEYED = {
  "POST /workflows/:id/execute": ["run", { id: "workflows" }, {}],
  "POST /agents/execute": ["run", {}, { objective: "Go." }],
  "POST /actions/:id/execute": ["run", { id: "actions" }, {}],
  "POST /v1/agents/:workflow_id/run": ["run", { workflow_id: "workflows" }, { message: "Hello" }],
  "GET /runs": ["read"],
  "GET /runs/:id/status": ["read", { id: "run" }],
  "GET /agents/:id/status": ["read", { id: "run" }],
  "GET /agents/:id/trace": ["read", { id: "run" }],
  "GET /runs/:id/timeline": ["read", { id: "run" }],
  "GET /runs/:id/iterations/:n": ["read", { id: "run", n: "first" }],
  "GET /runs/:id/events": ["read", { id: "run" }],
  "POST /runs/:id/fork": ["run", { id: "run" }, { iteration: 1 }],
  "POST /runs/:id/retry": ["run", { id: "run" }],
  "POST /runs/:id/cancel": ["run", { id: "run" }],
  "DELETE /runs/:id": ["admin", { id: "run" }],
  "POST /workflows/:id/batch": ["run", { id: "workflows" }, { inputs: [], expected_rows: 1 }],
  "POST /workflows/:id/batch/check": ["run", { id: "workflows" }, { inputs: [{}] }],
  "GET /batches": ["read"],
  "GET /batches/:id": ["read", { id: "batch" }],
  "GET /batches/:id/results": ["read", { id: "batch" }],
  "POST /batches/:id/inputs": ["run", { id: "batch" }, { inputs: [{}] }],
  "POST /batches/:id/retry": ["run", { id: "batch" }],
  "POST /batches/:id/cancel": ["run", { id: "batch" }],
  "GET /approvals": ["read"],
  "GET /approvals/:id": ["read", { id: "approval" }],
  "GET /approvals/:id/review": ["read", { id: "approval" }],
  "POST /approvals/:id": ["approve", { id: "approval" }, { approved: true }],
  "POST /agents/:id/resume": ["approve", { id: "run" }, { approved: true }],
  "GET /deliveries": ["read"],
  "POST /deliveries/:id/retry": ["run", { id: "delivery" }],
  "POST /workflows/check": ["read", {}, { definition: reactDefinition() }],
  "POST /workflows/:id/publish": ["admin", { id: "workflows" }, {}],
  "GET /workflows/:id/versions": ["read", { id: "workflows" }],
  "GET /workflows/:id/versions/:n": ["read", { id: "workflows", n: "first" }],
  "GET /actions/:id/parameters": ["read", { id: "actions" }],
  "GET /tools": ["read"],
  "POST /apply": ["admin", {}, { documents: [] }],
  "GET /templates": ["read"],
  "POST /templates/:name/install": ["admin", { name: "template" }, {}],
  "GET /overview": ["read"],
  ...Object.fromEntries(
    Object.entries(DEFINITIONS).flatMap(([kind, body]) => [
      [`POST /${kind}`, ["admin", {}, body]],
      [`GET /${kind}`, ["read"]],
      [`GET /${kind}/:id`, ["read", { id: kind }]],
      [`PUT /${kind}/:id`, ["admin", { id: kind }, body]],
      [`DELETE /${kind}/:id`, ["admin", { id: kind }]],
    ]),
  ),
};

/** A signature stands in for the key on these. */
const SIGNED = {
  "POST /hooks/:org/:id": [401, { org: "org", id: "triggers" }, {}],
  "GET /a/:token": [404, { token: "unsignedLink" }],
  "POST /a/:token": [404, { token: "unsignedLink" }, "decision=approve"],
  "POST /slack/:org/interactions": [401, { org: "org" }, "payload={}"],
};
const OPEN = ["GET /health", "GET /health/ready", "GET /session", "GET /openapi.json"];
const IN_QUERY = { workflow_id: "workflows", batch_id: "batch", webhook_id: "webhooks", previous_run_id: "run" };
/** These mean the same to every organisation. */
const NOBODYS = ["first", "template"];

const routes = allRoutes().map(({ route }) => {
  const name = `${route.method.toUpperCase()} ${route.path}`;
  const [needs, params = {}, body] = KEYED[name] ?? SIGNED[name] ?? [];
  const queryIds = Object.keys(route.query?.shape ?? {}).filter((field) => field.endsWith("_id"));
  return { ...route, name, needs, params, body, queryIds };
});
const keyed = routes.filter(({ name }) => name in KEYED);
const owned = keyed.filter(({ params }) => Object.values(params).some((kind) => !NOBODYS.includes(kind)));
const lists = keyed.filter(({ method, path }) => method === "get" && !/:|overview|templates/.test(path));

type Caller = Awaited<ReturnType<typeof withKey>>;

const real = { org: "owner", first: "1" };
let owner: Caller;
let stranger: Caller;

beforeAll(async () => {
  [owner, stranger] = [await withKey(app, "owner"), await withKey(app, "stranger")];
  await slack.install(owner);
  for (const [kind, body] of Object.entries(DEFINITIONS)) real[kind] = (await owner.ok("POST", `/${kind}`, body)).id;
  const run = await owner.ok("POST", "/workflows/triage/execute?wait=60&tag=mine", {});
  const batch = await owner.ok("POST", "/workflows/triage/batch", { inputs: [], expected_rows: 1 });
  const delivered = async () => (await owner.ok("GET", "/deliveries?status=delivered")).data[0]?.id;
  const delivery = await vi.waitUntil(delivered, 30_000);
  await vi.waitUntil(async () => (await owner.ok("GET", "/approvals")).data[0], 30_000);
  await app.stopWorkers();
  Object.assign(real, {
    run: run.run_id,
    approval: run.pending_approvals[0].id,
    batch: batch.batch_id,
    delivery,
    unsignedLink: app.runtime.links.urlFor(delivery).split("/").at(-1).slice(0, -1),
    template: (await owner.ok("GET", "/templates")).data[0].name,
  });
});

const pathOf = ({ path, params }) => path.replace(/:(\w+)/g, (_, name) => encodeURIComponent(real[params[name]]));

/** The request that the owner would send. */
const call = (caller, route, query = "") => caller.send(route.method.toUpperCase(), pathOf(route) + query, route.body);

test("every route, path parameter and id in a query has its entry here", () => {
  expect([...Object.keys({ ...KEYED, ...SIGNED }), ...OPEN].sort()).toEqual(routes.map(({ name }) => name).sort());
  for (const { name, path, params, queryIds } of routes) {
    expect(Object.keys(params), name).toEqual(path.match(/(?<=:)\w+/g) ?? []);
    expect(Object.keys(real), name).toEqual(expect.arrayContaining(Object.values(params)));
    expect(Object.keys(IN_QUERY), name).toEqual(expect.arrayContaining(queryIds));
  }
});

test("Express serves the table, the console's files, and nothing else", () => {
  const layers = createApp(app.runtime).router.stack.flatMap(({ route, name }) =>
    route ? Object.keys(route.methods).map((method) => `${method.toUpperCase()} ${route.path}`) : name,
  );
  const console = ["GET /", "protectPages", "expressStaticGzip", expect.stringMatching(/^GET \/\^\\\/console/)];
  expect(layers).toEqual([...routes.map(({ name }) => name), ...console, "refuseUnknownRoute", "answer"]);
});

test("without a key, or with a wrong one, only the health checks and the API's description answer", async () => {
  const nobody = apiClient(app.url, { "x-org-id": "owner" });
  const impostor = apiClient(app.url, { authorization: `Bearer ${owner.key}0` });
  for (const route of routes) {
    if (OPEN.includes(route.name)) expect((await call(nobody, route)).status, route.name).toBe(200);
    else if (route.name in SIGNED) {
      // No API key stands in for a signature.
      for (const caller of [nobody, stranger, owner])
        expect((await call(caller, route)).status, route.name).toBe(route.needs);
    } else {
      for (const caller of [nobody, impostor]) expectRefusal(await call(caller, route), 401, "pawl keys create --org");
    }
  }
});

test.each(SCOPES)("no other scope stands in for %s", async (scope) => {
  const others = SCOPES.filter((other) => other !== scope);
  const lacking = await withKey(app, "owner", others);
  for (const route of keyed.filter(({ needs }) => needs === scope))
    expectRefusal(await call(lacking, route), 403, `"${scope}"`);
});

test("another organisation can neither see nor change anything, on any route", async () => {
  const watched = [...lists.map(({ path }) => path), "/workflows/triage/versions", `/runs/${real.run}/status`];
  const ownersView = () => Promise.all(watched.map((path) => owner.ok("GET", path)));
  const before = await ownersView();

  for (const route of owned) expectRefusal(await call(stranger, route), 404, /^There is no (?!route)/);
  const nothing = { data: [], next_cursor: null };
  for (const route of lists) {
    for (const query of ["", ...route.queryIds.map((field) => `?${field}=${real[IN_QUERY[field]]}`)])
      expect((await call(stranger, route, query)).body, route.name + query).toEqual(nothing);
  }
  expect(await stranger.ok("GET", "/runs?tag=mine")).toEqual(nothing);
  expect(await stranger.ok("GET", "/overview")).toMatchObject({ paused: 0, totals: { started: 0, tokens: 0 } });

  const borrowing = { objective: "Go.", tools: ["sum_up"], config: { model: "demo::any" } };
  expectRefusal(await stranger.send("POST", "/agents/execute", borrowing), 400, /no action.*no provider/);
  const documents = [
    { name: "caller", definition: { actions: [{ type: "workflow", properties: { name: "triage" } }] } },
  ];
  expectRefusal(await stranger.send("POST", "/apply", { documents }), 400, 'no workflow "triage"');
  for (const kind of ["triggers", "webhooks"]) {
    const listening = { ...DEFINITIONS[kind], workflow_id: real.workflows };
    expectRefusal(await stranger.send("POST", `/${kind}`, listening), 404, "There is no workflow");
  }
  expectRefusal(await stranger.send("POST", `/hooks/stranger/${real.triggers}`, {}), 404, "no webhook trigger");

  // Its own Slack app can sign a click, but not one on the owner's card.
  await slack.install(stranger, "the stranger's secret");
  const click = slack.clickOn(await slack.card("#triage"), "reject");
  expect((await slack.send(click, { org: "owner", secret: "the stranger's secret" })).status).toBe(401);
  expect((await slack.send(click, { org: "stranger", secret: "the stranger's secret" })).status).toBe(200);

  // Names are each organisation's own.
  for (const [kind, body] of Object.entries(DEFINITIONS)) await stranger.ok("POST", `/${kind}`, body);
  await stranger.ok("POST", "/apply", { documents: [{ ...DEFINITIONS.workflows, description: "Changed." }] });
  for (const route of keyed.filter(({ queryIds }) => queryIds.includes("previous_run_id"))) {
    const path = `${route.path.replace(":id", "triage")}?previous_run_id=${real.run}`;
    expectRefusal(await stranger.send("POST", path, route.body), 404, "there is no run");
  }
  const turn = { message: "Hello", previous_run_id: real.run };
  expectRefusal(await stranger.send("POST", "/v1/agents/triage/run", turn), 404, "there is no run");

  expect(await ownersView()).toEqual(before);
});

// Without this, a refusal above could come from a wrong id or body. It is last, since it deletes everything.
test("the owner gets through with the same requests and that one scope", async () => {
  const keys = {};
  for (const scope of SCOPES) keys[scope] = (await withKey(app, "owner", [scope])).key;
  const isDeletion = ({ method }) => Number(method === "delete");
  for (const route of keyed.toSorted((one, other) => isDeletion(one) - isDeletion(other))) {
    // No worker would end the wait, and a stream is not read to its end.
    const url = app.url + pathOf(route) + (route.query?.shape.wait ? "?wait=0" : "");
    const headers = { authorization: `Bearer ${keys[route.needs]}` };
    const reply = await fetch(url, { method: route.method, headers, body: JSON.stringify(route.body) });
    await reply.body?.cancel();
    // A conflict, as with the retry of a run that has not failed, also shows that it was found.
    expect([200, 201, 202, 409], route.name).toContain(reply.status);
  }
});
