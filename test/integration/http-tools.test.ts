import { expect, test } from "vitest";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, callsTools, toolCall } from "../support/replies.ts";
import { toldToModel } from "../support/scenes.ts";
import { fails, startWorld } from "../support/world.ts";

const declaring = (...names: string[]) => ({
  parameters: { type: "object", properties: Object.fromEntries(names.map((name) => [name, {}])) },
});

test("arguments, bound values and secrets each reach their place in the request", async () => {
  await using app = await startTestApp({
    replies: [callsTool("refund", { order: "A/1", note: "café", cents: 900, account: "theirs" }), answers("Done.")],
  });
  await app.ok("POST", "/org-config", { key: "shop:url", value: `${app.world.url}/api` });
  await app.ok("POST", "/org-config", { key: "shop:token", value: "token-1234\n" });
  const refund = await app.action("refund", {
    http_method: "POST",
    url: "orgconfig:shop:url/orders/{{order}}/refunds?note={{note}}",
    headers: { Authorization: "Bearer orgconfig:shop:token", "X-Note": "{{note}}" },
    body: { account: "{{account}}" },
    ...declaring("cents"),
  });
  const { run_id } = await app.run({ tools: [{ ...refund, bind: { account: "@input.account" } }] }, { account: 42 });

  const [sent] = app.world.toolCalls;
  expect(sent).toMatchObject({
    method: "POST",
    url: "/api/orders/A%2F1/refunds?note=caf%C3%A9",
    headers: { authorization: "Bearer token-1234", "content-type": "application/json" },
  });
  expect(sent.body).toEqual({ cents: 900, account: 42 });
  expect(Buffer.from(sent.headers["x-note"], "latin1").toString()).toBe("café");
  expect(sent.headers["idempotency-key"]).toContain(run_id);
  const offered = app.world.modelRequests[0].body.tools[0].function;
  expect(Object.keys(offered.parameters.properties).sort()).toEqual(["cents", "note", "order"]);
});

test("text from a user, a model or a tool is never expanded, nor is a secret where a model reads", async () => {
  const sly = "{{input.hidden}} {{text}} @input.hidden orgconfig:token";
  await using app = await startTestApp({
    replies: [
      callsTool("post", { text: sly }),
      callsTool("sum_up", { text: sly }),
      answers(sly),
      asks(sly),
      answers(sly),
    ],
    tool: fails(200, sly),
  });
  await app.ok("POST", "/org-config", { key: "token", value: "the-secret-value" });
  await app.ok("POST", "/actions", { action_name: "sum_up", kind: "llm", template: "orgconfig:token | {{text}}" });
  const post = await app.action("post", {
    description: "orgconfig:token",
    http_method: "POST",
    url: `${app.world.url}/post?q={{text}}`,
    headers: { "x-text": "{{text}}" },
    body: { text: "{{text}}", from: "{{from}}", fixed: "{{fixed}}" },
  });
  const tools = [{ ...post, bind: { from: "@input.sly", fixed: "orgconfig:token" } }, "sum_up"];
  const step = { objective: "orgconfig:token | {{input.sly}}", system_prompt: "orgconfig:token", tools };
  const { run_id, pending_approvals } = await app.run(step, { sly, hidden: "the-hidden-value" });
  await app.ok("POST", `/agents/${run_id}/resume`, { human_input: sly });
  const { final_answer } = await app.until(run_id, "completed");

  const { toolCalls, modelRequests } = app.world;
  expect(toolCalls).toMatchObject([
    {
      url: `/post?q=${encodeURIComponent(sly)}`,
      headers: { "x-text": sly },
      body: { text: sly, from: sly, fixed: "orgconfig:token" },
    },
  ]);
  expect(modelRequests[0].body.messages[1].content).toBe(`orgconfig:token | ${sly}`);
  expect(modelRequests[2].body.messages[0].content).toBe(`orgconfig:token | ${sly}`);
  expect(toldToModel(app)).toEqual([sly, sly, expect.stringContaining(sly)]);
  expect([pending_approvals[0].question, final_answer]).toEqual([sly, sly]);
  expect(JSON.stringify(modelRequests)).not.toMatch(/the-(secret|hidden)-value/);
});

/** Makes one call of each row's action in a single turn, and checks what the model is told of it. */
async function callEach(rows, options = {}) {
  const calls = rows.map(({ args }, n) => toolCall(`tool${n}`, args));
  await using app = await startTestApp({
    replies: [callsTools(...calls), answers("Done.")],
    tool: (request, response) => rows[/\d+/.exec(request.url)[0]].serves(request, response),
    ...options,
  });
  const tools = await Promise.all(rows.map(({ action }, n) => app.action(`tool${n}`, action)));
  const run = await app.run({ tools });
  expect(run.status).toBe("completed");
  const told = toldToModel(app).map((text, n) => ({ text, success: run.reasoning_trace[n].success }));
  expect(told).toEqual(
    rows.map(({ told, success }) => ({ text: typeof told === "string" ? told : expect.stringMatching(told), success })),
  );
  return app.world.toolCalls;
}

const POST = { http_method: "POST" };
const bytes = (type: string, body: Buffer) => (_, response) => void response.setHeader("content-type", type).end(body);

test("the observation is the reply's body, or with passthrough off only its status", async () => {
  await callEach([
    { serves: fails(200, '{ "a": 1.50 }'), told: '{ "a": 1.50 }', success: true },
    { serves: fails(200, "plain words"), told: "plain words", success: true },
    { serves: fails(204), told: '{"status":204}', success: true },
    { serves: bytes("text/plain; charset=iso-8859-1", Buffer.from("café", "latin1")), told: "café", success: true },
    { serves: bytes("image/png", Buffer.alloc(9)), told: /^\[9 bytes of image\/png/, success: true },
    { action: { passthrough: false }, serves: fails(201, "private"), told: '{"status":201}', success: true },
    { action: { passthrough: false }, serves: fails(404, "private"), told: '{"status":404}', success: false },
    { action: { passthrough: false }, serves: fails(500, "private"), told: /HTTP 500$/, success: false },
  ]);
});

test("a tool's 4xx, and whatever befalls a safe call, goes back to the model after one try", async () => {
  const rows = [
    { serves: fails(404, "no such order"), told: /404.*no such order/ },
    { action: POST, serves: fails(422, { field: "cents" }), told: /422.*cents/ },
    { action: POST, serves: fails(429), told: /429/ },
    { serves: fails(503, "try later"), told: /503.*try later/ },
    { action: { http_method: "PUT" }, serves: fails(500), told: /500/ },
    { action: { http_method: "DELETE" }, serves: (_, response) => void response.destroy(), told: /no reply/ },
    { action: { ...POST, idempotent: true }, serves: fails(502), told: /502/ },
    { action: { timeout_ms: 700 }, serves: () => {}, told: /timed out/ },
  ];
  expect(await callEach(rows.map((row) => ({ ...row, success: false })))).toHaveLength(rows.length);
});

test("a call with arguments that are wrong, or unfit for their place, is not sent", async () => {
  const slowToRefuse = { type: "object", properties: { code: { type: "string", pattern: "^(a+)+$" } } };
  const rows = [
    { action: { headers: { "x-id": "{{id}}" } }, args: {}, told: /id: is required/ },
    { args: { admin: true }, told: /admin: is not a declared parameter/ },
    { action: { headers: { "x-id": "{{id}}" } }, args: { id: "1\r\nx-admin: 1" }, told: /id: .*line break/ },
    { action: { ...POST, body: '{"cents": -{{cents}}}' }, args: { cents: "ten" }, told: /cents: / },
    { action: { parameters: slowToRefuse }, args: { code: `${"a".repeat(100)}!` }, told: /code: must match/ },
  ];
  expect(await callEach(rows.map((row) => ({ ...row, success: false })))).toEqual([]);
});

test("a redirect is followed unless that could repeat an effect", async () => {
  const movesOnce = (status: number) => (request, response) =>
    request.url.endsWith("/moved")
      ? { method: request.method, body: request.text, key: request.headers["x-key"] }
      : fails(status, "", { location: `${request.url}/moved` })(request, response);
  const loops = (request, response) => fails(302, "", { location: request.url })(request, response);
  const headers = { "x-key": "k" };
  const sent = await callEach([
    { action: { headers }, serves: movesOnce(302), told: '{"method":"GET","body":"","key":"k"}', success: true },
    { action: POST, serves: movesOnce(307), told: '{"method":"POST","body":"{}"}', success: true },
    { action: POST, serves: movesOnce(303), told: /303.*\/moved, not followed/, success: true },
    { action: POST, serves: movesOnce(301), told: /301.*\/moved, not followed/, success: false },
    { serves: loops, told: /302.*not followed/, success: false },
    { action: { http_method: "HEAD" }, serves: loops, told: /302.*not followed/, success: false },
  ]);
  const followed = sent.map(({ url }) => url).filter((url) => url.endsWith("/moved"));
  expect(followed.sort()).toEqual(["/tool0/moved", "/tool1/moved"]);
});

test("a redirect takes neither headers nor a body to another origin", async () => {
  await using other = await startWorld();
  const serves = fails(307, "", { location: `${other.url}/away` });
  const rows = [
    { action: { headers: { authorization: "Bearer k", "x-key": "k" } }, serves, told: '{"ok":true}', success: true },
    { action: POST, serves, told: /not followed/, success: false },
  ];
  await callEach(rows, { env: { PAWL_ALLOW_HOSTS: "127.0.0.1" } });
  expect(other.toolCalls).toMatchObject([{ method: "GET" }]);
  expect(Object.keys(other.toolCalls[0].headers).sort()).toEqual(["connection", "host"]);
});

test("a missing or unusable secret fails the run before anything is sent, and a retry goes on from there", async () => {
  await using app = await startTestApp({ replies: [callsTool("pay"), answers("Paid.")] });
  const failed = await app.run({ tools: [await app.action("pay", { ...POST, url: "orgconfig:bank/pay" })] });
  expect(failed).toMatchObject({ status: "failed", error: { message: expect.stringMatching(/"bank".*\/org-config/) } });

  async function retryWith(value: string) {
    await app.ok("POST", "/org-config", { key: "bank", value });
    await app.ok("POST", `/runs/${failed.run_id}/retry`);
    return app.until(failed.run_id, "completed", "failed");
  }
  expect(await retryWith("bank:8080")).toMatchObject({ status: "failed", error: { code: "invalid_url" } });
  expect(await retryWith(app.world.url)).toMatchObject({ status: "completed", iterations_used: 2 });
  expect(app.world.toolCalls).toMatchObject([{ url: "/pay" }]);
});
