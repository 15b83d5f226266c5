import { afterAll, beforeAll, expect, test } from "vitest";
import { runSearch } from "../../services/worker/tools/search.ts";
import { Dispatchers } from "../../shared/net/dispatchers.ts";
import { actionSchema } from "../../shared/workflow/action.ts";
import { byTurn, hangs, type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { answers, callsTool } from "../support/replies.ts";
import { expectRefusal, toldToModel } from "../support/scenes.ts";
import { fails, type Responder, startWorld } from "../support/world.ts";

const QUERY = "dólar & euro #today {{x}} orgconfig:key";
const KEY = "MARKER7c1d90ab";

let engine: Responder;
let app: InspectedApp;
beforeAll(async () => {
  const replies = byTurn(callsTool("search", { query: QUERY }), answers("Done."));
  app = await startInspectedApp({ replies, tool: (request, response) => engine(request, response) });
});
afterAll(() => app[Symbol.asyncDispose]());

const searching = (fields = {}) => ({ kind: "web_search", engine: "brave", url: app.world.url, ...fields });
const save = (fields = {}) => app.ok("PUT", "/actions/search", searching(fields));

async function search(fields: object, reply: Responder) {
  engine = reply;
  await save(fields);
  return app.run({ tools: ["search"] });
}

function lastRequest() {
  const request = app.world.toolCalls.at(-1);
  const { pathname, searchParams } = new URL(request.url, app.world.url);
  return {
    line: `${request.method} ${pathname}`,
    fields: request.body ?? Object.fromEntries(searchParams),
    ...request,
  };
}

const found = (snippetField: string, count = 7) =>
  Array.from({ length: count }, (_, n) => ({ title: `T${n}`, url: `https://a.example/${n}`, [snippetField]: `S${n}` }));

const ENGINES = [
  {
    name: "searxng",
    reply: { results: found("content"), unresponsive_engines: [["bing", "timeout"]] },
    line: "GET /base/search",
    headers: { authorization: `Bearer ${KEY}` },
    plain: { q: QUERY, format: "json" },
    tuned: { safesearch: "2" },
  },
  {
    name: "brave",
    reply: { web: { results: found("description") } },
    line: "GET /base/res/v1/web/search",
    headers: { "x-subscription-token": KEY },
    plain: { q: QUERY, count: "5", text_decorations: "false" },
    tuned: { count: "2", safesearch: "strict" },
  },
  {
    name: "tavily",
    reply: { results: [null, { title: "No address" }, ...found("content")] },
    line: "POST /base/search",
    headers: { authorization: `Bearer ${KEY}`, "content-type": "application/json" },
    plain: { query: QUERY, max_results: 5 },
    tuned: { max_results: 2, safe_search: true },
  },
];

test.each(ENGINES)("$name is asked in its own way, and gives the common shape", async (row) => {
  const fields = { engine: row.name, url: `${app.world.url}/base/`, api_key: KEY };
  const run = await search(fields, () => row.reply);
  expect(lastRequest()).toMatchObject({ line: row.line, headers: row.headers });
  expect(lastRequest().fields).toEqual(row.plain);
  expect(run.reasoning_trace[0].observation).toEqual({ query: QUERY, results: found("snippet", 5) });
  expect(app.world.modelRequests.at(-1).body.tools[0].function).toMatchObject({
    name: "search",
    description: expect.stringContaining("Searches the web"),
    parameters: { properties: { query: { type: "string" } }, required: ["query"] },
  });

  const tuned = await search({ ...fields, num_results: 2, safe_search: true }, () => row.reply);
  expect(lastRequest().fields).toEqual({ ...row.plain, ...row.tuned });
  expect(tuned.reasoning_trace[0].observation.results).toEqual(found("snippet", 2));
});

test("finding nothing is a success", async () => {
  const run = await search({ safe_search: false }, () => ({ type: "search" }));
  expect(run.reasoning_trace[0]).toMatchObject({ success: true, observation: { results: [] } });
  expect(lastRequest().fields.safesearch).toBe("off");
});

test("a key is write-only, and nowhere in clear after the engine echoes it", async () => {
  const echo = ({ headers }) => ({ web: { results: [{ url: "u", title: headers["x-subscription-token"] }] } });
  await search({ api_key: KEY }, echo);
  expect(JSON.parse(toldToModel(app)[0]).results).toEqual([{ title: "[redacted]", url: "u", snippet: "" }]);
  await search({ api_key: KEY }, fails(400, `bad ${KEY}`));
  await search({ api_key: KEY }, fails(401, `bad ${KEY}`));

  const read = await app.ok("GET", "/actions/search");
  const stored = await Promise.all((await app.db.collections()).map((collection) => collection.find().toArray()));
  expect(read.has_api_key).toBe(true);
  expect(JSON.stringify([read, stored, app.logs, app.world.modelRequests])).not.toContain(KEY);
});

test("the address and the key may be secrets, and a missing one fails the run until it is stored", async () => {
  await app.ok("POST", "/org-config", { key: "base", value: `${app.world.url}/hidden` });
  const run = await search({ url: "orgconfig:base", api_key: "orgconfig:brave" }, () => ({}));
  expect(run).toMatchObject({ status: "failed", error: { code: "missing_secret" } });

  await app.ok("POST", "/org-config", { key: "brave", value: "from-the-vault" });
  await app.ok("DELETE", "/actions/search");
  await app.ok("POST", `/runs/${run.run_id}/retry`);
  await app.until(run.run_id, "completed");
  expect(lastRequest().line).toBe("GET /hidden/res/v1/web/search");
  expect(lastRequest().headers["x-subscription-token"]).toBe("from-the-vault");
});

test("a waiting run gets a new key, but not one that was saved for another address", async () => {
  const { run_id } = await search({ api_key: "old-key", approval: true }, () => ({}));
  const sent = app.world.toolCalls.length;
  await save({ api_key: "other-key", url: `${app.world.url}/other` });
  await app.approve(run_id);
  expect((await app.until(run_id, "failed")).error.code).toBe("missing_api_key");

  await save({ api_key: "new-key" });
  await app.ok("POST", `/runs/${run_id}/retry`);
  await app.until(run_id, "completed");
  expect(app.world.toolCalls.slice(sent).map(({ headers }) => headers["x-subscription-token"])).toEqual(["new-key"]);
});

test.each([
  ["searxng", 403, "search.formats"],
  ["brave", 401, "api_key"],
  ["brave", 422, "api_key", "SUBSCRIPTION_TOKEN_INVALID"],
  ["brave", 429, "quota", "QUOTA_LIMITED"],
  ["tavily", 432, "quota"],
])("%s's %i fails the run with the repair", async (name, status, repair, code = "") => {
  const { error } = await search({ engine: name }, fails(status, { error: { code } }));
  expect(error).toEqual({ code: "search_refused", message: expect.stringContaining(repair), step: "step-1" });
});

test.each([
  { told: "HTTP 422: Too long", reply: fails(422, "Too long") },
  { told: "HTTP 429", reply: fails(429, "", { "retry-after": "7" }), mayPass: { retryAfterMs: 7_000 } },
  { told: "HTTP 503", reply: fails(503), mayPass: {} },
  { told: "it timed out", reply: hangs, mayPass: {}, timeout_ms: 300 },
  { told: "not searxng's list of results: <html>", reply: fails(200, "<html>"), mayPass: {} },
  { told: "CAPTCHA", reply: () => ({ results: [], unresponsive_engines: [["google", "CAPTCHA"]] }), mayPass: {} },
  { told: "is a private address", reply: () => ({}), isUnlisted: true },
])("the model is told: $told", async ({ told, reply, mayPass, timeout_ms = 10_000, isUnlisted }) => {
  await using unlisted = await startWorld();
  const fields = { engine: "searxng", timeout_ms, url: (isUnlisted ? unlisted : app.world).url };
  expect(await search(fields, reply)).toMatchObject({ status: "completed" });
  expect(toldToModel(app)).toEqual([expect.stringContaining(told)]);

  const dispatchers = new Dispatchers(app.runtime.config.PAWL_ALLOW_HOSTS);
  const outcome = await runSearch(actionSchema.parse(searching({ ...fields, action_name: "search" })), {
    context: { dispatchers },
    connections: await app.runtime.catalog.connections("acme"),
    run: { org: "acme" },
    args: { query: QUERY },
    deadline: Date.now() + timeout_ms,
    idempotencyKey: "key",
  }).finally(() => dispatchers.close());
  expect(outcome.mayPass).toEqual(mayPass);
  expect(unlisted.toolCalls).toEqual([]);
});

test.each([
  ["engine:", { engine: "altavista" }],
  ["url: is required", { engine: "searxng", url: undefined }],
  ["api_key: is required", { url: undefined }],
  ["url: must be an http", { url: "ftp://a.example" }],
  ["url: takes no placeholder", { url: "https://a.example/{{query}}" }],
  ["num_results:", { num_results: 21 }],
  ["safe_search:", { safe_search: "strict" }],
  ["parameters: has no use", { parameters: { type: "object" } }],
])("a search is refused with %s", async (naming, fields) => {
  expectRefusal(await app.send("PUT", "/actions/bad", searching(fields)), 400, naming);
});
