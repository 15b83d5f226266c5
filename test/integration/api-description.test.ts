import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { expect, test } from "vitest";
import { openApiDocument } from "../../shared/api/openapi.ts";
import { allRoutes } from "../../shared/api/routes.ts";
import { startTestApp } from "../support/app.ts";
import { asks, callsTool, completes } from "../support/replies.ts";
import { reactDefinition } from "../support/scenes.ts";
import { fails } from "../support/world.ts";

const routes = new Map(allRoutes().map(({ route }) => [`${route.method.toUpperCase()} ${route.path}`, route]));

test("/openapi.json describes every route, and real requests and replies fit it", async () => {
  await using app = await startTestApp({
    replies: [fails(401), callsTool("look"), asks("Go on?", { options: ["Yes"] }), asks("Sure?"), completes("Done.")],
  });
  const { paths, components } = await app.ok("GET", "/openapi.json");
  const ajv = formats(new Ajv2020({ strict: false }));
  const visited = new Set();

  function expectFit(value, { content }, name) {
    ajv.validate(content["application/json"].schema, value);
    expect(ajv.errors, name).toBeNull();
  }

  async function visit(name: string, { id = "", query = "", body = undefined } = {}) {
    const [method, path] = name.split(" ");
    const operation = paths[path.replace(/:(\w+)/g, "{$1}")][method.toLowerCase()];
    const reply = await app.send(method, path.replace(":id", id).replace(":n", "1") + query, body);
    const declared = operation.responses[reply.status];
    expect(declared, `${name}: ${reply.text}`).toBeDefined();
    expect(Object.keys(declared.content)).toEqual([reply.headers.get("content-type").split(";")[0]]);
    visited.add(name);
    if (body) expectFit(body, operation.requestBody, name);
    if (!reply.body) return undefined;
    expectFit(reply.body, declared, name);
    // Parsing drops what is not declared.
    expect(routes.get(name).response.parse(reply.body), name).toEqual(reply.body);
    return reply.body;
  }

  const definitions = {
    "/org-config": { key: "token", value: "a value" },
    "/providers": { name: "other", base_url: app.world.url, api_key: "key", prices: { m: { input: 1, output: 2 } } },
    "/actions": { action_name: "look", kind: "http", http_method: "GET", url: app.world.url },
    "/workflows": { name: "job", definition: reactDefinition({ tools: [{ type: "action", name: "look" }] }) },
  };
  const ids = {};
  for (const [path, body] of Object.entries(definitions)) {
    const { id } = await visit(`POST ${path}`, { body });
    await visit(`PUT ${path}/:id`, { id, body });
    await visit(`GET ${path}/:id`, { id });
    await visit(`GET ${path}`);
    ids[path] = id;
  }
  await visit("PUT /actions/:id", { id: "sum_up", body: { kind: "llm", template: "Sum up." } });
  await visit("POST /workflows/:id/publish", { id: "job" });

  const { run_id: id } = await visit("POST /workflows/:id/execute", { id: "job", query: "?wait=60&tag=a", body: {} });
  await visit("POST /runs/:id/retry", { id });
  const [approval] = (await app.until(id, "paused")).pending_approvals;
  await expect.poll(async () => (await visit("GET /approvals")).data).toHaveLength(1);
  await visit("GET /agents/:id/status", { id });
  await visit("GET /approvals/:id", approval);
  await visit("POST /approvals/:id", { id: approval.id, body: { answer: "Yes" } });
  await app.until(id, "paused");
  await visit("POST /agents/:id/resume", { id, body: { approved: true } });
  for (const path of ["/runs/:id/events", "/runs/:id/status", "/agents/:id/trace", "/runs/:id/iterations/:n"]) {
    await visit(`GET ${path}`, { id });
  }

  await app.stopWorkers();
  const queued = await visit("POST /agents/execute", { query: "?async=true", body: { objective: "Wait." } });
  await visit("POST /runs/:id/cancel", { id: queued.run_id });
  for (const path of ["/runs", "/health", "/health/ready", "/openapi.json"]) await visit(`GET ${path}`);
  for (const [path, id] of Object.entries(ids)) await visit(`DELETE ${path}/:id`, { id });

  expect(visited).toEqual(new Set(routes.keys()));
  expect(Object.values(paths).flatMap(Object.keys)).toHaveLength(routes.size);
  expectFit((await app.send("POST", "/actions", {})).body, components.responses.error, "a refusal");
});

test("the description lets a tool be listed by its bare name, as the API does", () => {
  const { schema } = openApiDocument("1").paths["/agents/execute"].post.requestBody.content["application/json"];
  expect(new Ajv2020({ strict: false }).validate(schema, { objective: "Go.", tools: ["look"] })).toBe(true);
});
