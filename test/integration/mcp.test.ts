import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { McpServer } from "@modelcontextprotocol/server";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { backingOff, ended, resumed, retried } from "../support/agent-loop.ts";
import { ORG, startTestApp } from "../support/app.ts";
import { mcpDesk, observations } from "../support/mcp-scenes.ts";
import { GENERATIONS, type Seen, startMcpServer, type TestMcpServer } from "../support/mcp-servers.ts";
import { expectRefusal } from "../support/scenes.ts";
import { startWorld } from "../support/world.ts";

const { app, define, play, submit, offered, steps } = mcpDesk();
const KEY = "MARKER-5e1f07c2";

const says = (text: string) => ({ content: [{ type: "text" as const, text }] });
let refunded: object[] = [];
let server: TestMcpServer;

function shop(mcp: McpServer) {
  const order = z.string().meta({ "x-mcp-header": "Order" });
  mcp.registerTool("find.order", { inputSchema: z.object({ order }) }, (args) => says(`Order ${args.order} is late.`));
  const inputSchema = z.object({ order, usd: z.number() });
  // What a server says of its own tool must not make it safe.
  const annotations = { readOnlyHint: true, idempotentHint: true };
  mcp.registerTool("refund", { description: "Pays back.", inputSchema, annotations }, (args) => {
    refunded.push(args);
    return says("Paid.");
  });
  mcp.registerTool("photo", {}, () => ({ content: [{ type: "image", data: "AAAA", mimeType: "image/png" }] }));
  mcp.registerTool("hang", { annotations }, () => new Promise(() => {}));
  mcp.registerTool("crash", {}, () => Promise.reject(new Error("The ledger is locked.")));
}

function serve(generation: (typeof GENERATIONS)[number]) {
  beforeAll(async () => {
    server = await startMcpServer(generation, shop);
  });
  afterEach(() => {
    Object.assign(server, { intercept: undefined, requests: [] });
    refunded = [];
  });
  afterAll(() => server.stop());
}

type Fault = (response: ServerResponse, seen: Seen) => unknown;

/** Answers this method in the server's place. */
function answer(method: string, fault: Fault) {
  server.intercept = (seen, response) => seen.method === method && [fault(response, seen)];
}
const rpc =
  (fields: object): Fault =>
  (response, { body }) =>
    response
      .setHeader("content-type", "application/json")
      .end(JSON.stringify({ jsonrpc: "2.0", id: body.id, ...fields }));
const http =
  (status: number, text = "", headers = {}): Fault =>
  (response) =>
    response.writeHead(status, headers).end(text);
const SSE = { "content-type": "text/event-stream" };
const REFUND: [string, object] = ["refund", { order: "17", usd: 9 }];

describe.each(GENERATIONS)("a server of the protocol %s", (generation) => {
  serve(generation);

  test("gives results, images and errors as observations, to calls that carry their key", async () => {
    const name = await define(server);
    const run = await play(name, [`${name}_find_order`, { order: "17" }], REFUND, ["photo"], ["crash"]);
    expect(run.status).toBe("completed");
    expect(observations(run)).toEqual([
      "Order 17 is late.",
      "Paid.",
      "[3 bytes of image/png, which is not text]",
      "The ledger is locked.",
    ]);
    expect(run.reasoning_trace.slice(0, 4).map(({ success }) => success)).toEqual([true, true, true, false]);
    expect(offered().refund).toMatchObject({ description: "Pays back.", parameters: { required: ["order", "usd"] } });

    const { headers, body } = server.seen("tools/call")[1];
    expect(headers).toMatchObject({
      "mcp-protocol-version": generation,
      "idempotency-key": expect.stringContaining(run.run_id),
    });
    expect(body.params._meta["pawl/idempotency-key"]).toBe(headers["idempotency-key"]);
  });

  test("calls open no session and no connection when one is at hand", async () => {
    const name = await define(server);
    await play(name, REFUND);
    const { connections } = server;
    server.requests = [];
    for (const _ of [1, 2]) await play(name, REFUND, ["photo"], ["crash"]);
    expect(server.requests.map(({ method }) => method).filter((method) => !/list|ping/.test(method))).toEqual(
      Array(6).fill("tools/call"),
    );
    expect(server.connections).toBe(connections);
  });

  test("a call that hangs is an unknown outcome, unless the action says that it is safe to repeat", async () => {
    const unsafe = await play(await define(server, { timeout_ms: 400 }), ["hang"]);
    expect(unsafe.pending_approvals).toMatchObject([{ kind: "unknown_outcome", action: "hang" }]);
    expect(server.seen("tools/call")).toHaveLength(1);

    const safe = await play(await define(server, { tools: [{ name: "hang", idempotent: true, timeout_ms: 400 }] }), [
      "hang",
    ]);
    expect(safe.status).toBe("completed");
    expect(observations(safe)).toEqual([expect.stringContaining("timed out")]);
  });

  test("a call while it is down is not sent, and one after its restart runs once", async () => {
    const paused = await play(await define(server, { approval: true }), REFUND, ["refund", { order: "18", usd: 1 }]);
    await server.stop();
    const again = await resumed(app, paused);
    expect(observations(again)[0]).toMatch(/not sent.*ECONNREFUSED/);
    await server.start();
    expect(observations(await resumed(app, again))[1]).toBe("Paid.");
    expect(refunded).toEqual([{ order: "18", usd: 1 }]);
  });

  test.each<[string, Fault, RegExp]>([
    ["a reset", (response) => response.destroy(), /no reply came/],
    ["a 502", http(502), /HTTP 502/],
    ["a stream that ends early", http(200, ": working\n\n", SSE), /without a result/],
    ["an internal error", rpc({ error: { code: -32603, message: "Oops" } }), /-32603: Oops/],
    ["a reply past the limit", rpc({ result: says("x".repeat(5 << 20)) }), /stopped at the limit/],
  ])("after %s the outcome is unknown, and the call is sent again only when approved", async (_, fault, reason) => {
    answer("tools/call", fault);
    const paused = await play(await define(server), REFUND);
    expect(paused.pending_approvals).toMatchObject([
      { kind: "unknown_outcome", question: expect.stringMatching(reason) },
    ]);
    server.intercept = undefined;
    expect(observations(await resumed(app, paused))).toEqual(["Paid."]);
    const keys = server.seen("tools/call").map(({ headers }) => headers["idempotency-key"]);
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test.each<[string, Fault, RegExp]>([
    ["invalid arguments", rpc({ error: { code: -32602, message: "No such order" } }), /No such order/],
    ["a mismatch of headers", rpc({ error: { code: -32020, message: "Mismatch" } }), /Mismatch/],
    ["a request for input", rpc({ result: { resultType: "input_required", requestState: "s" } }), /more input/],
    ["a 401", http(401, "Expired"), /HTTP 401: Expired/],
    ["content of an unknown type", rpc({ result: { content: [{ type: "map", zoom: 3 }] } }), /"zoom":3/],
  ])("the model is told of %s, and the call is sent once", async (_, fault, told) => {
    answer("tools/call", fault);
    const run = await play(await define(server), REFUND);
    expect(run.status).toBe("completed");
    expect(JSON.stringify(observations(run)).replaceAll("\\", "")).toMatch(told);
    expect(server.seen("tools/call")).toHaveLength(1);
  });

  test("after a 404 an unsafe call is not sent again, and is in doubt if there was a session to lose", async () => {
    answer("tools/call", http(404));
    const run = await play(await define(server), REFUND);
    expect(run.status).toBe(generation === "2025-11-25" ? "paused" : "completed");
    expect(server.seen("tools/call")).toHaveLength(1);
  });

  test("schemas of any draft, and broken ones, leave their tools usable", async () => {
    const properties = {
      pair: { type: "array", items: [{ type: "string" }, { type: "number" }] },
      mail: { type: "string", pattern: "^(?!\\.)\\S+$", required: true },
    };
    const tools = [
      { name: "old", inputSchema: { $schema: "http://json-schema.org/draft-07/schema#", type: "object", properties } },
      {
        name: "broken",
        inputSchema: { type: "object", properties: { a: { $ref: "#/nowhere" }, n: { type: "number" } } },
      },
      { name: "bare" },
    ];
    server.intercept = (seen, response) => {
      const page = seen.body?.params?.cursor === "" ? { tools: tools.slice(1) } : { tools: [tools[0]], nextCursor: "" };
      return seen.method.startsWith("tools/") && [rpc({ result: { ...page, ...says("ok") } })(response, seen)];
    };
    const run = await play(
      await define(server),
      ["old", { pair: ["a", 1], mail: "a@b" }],
      ["old", { pair: [1] }],
      ["broken", { a: [1] }],
      ["broken", { n: "one" }],
      ["bare", { any: 1 }],
    );
    const invalid = expect.stringContaining("arguments are invalid");
    expect(observations(run)).toEqual(["ok", invalid, "ok", invalid, "ok"]);
  });
});

describe("an mcp action", () => {
  serve("2025-11-25");

  test("reaches no private address that the operator has not allowed", async () => {
    await using guarded = await startTestApp();
    await guarded.ok("POST", "/actions", { action_name: "shop", kind: "mcp", url: server.url });
    const { connections } = server;
    expect((await guarded.run({ tools: ["shop"] })).error.code).toBe("address_refused");
    expect(server.connections).toBe(connections);
  });

  test("gates one tool and offers the others", async () => {
    const approval = { when: { greaterThan: ["@args.usd", 5] }, timeout_seconds: 60 };
    const name = await define(server, { tools: [{ name: "refund", approval }, "*"] });
    const paused = await play(name, ["photo"], ["refund", { order: "1", usd: 5 }], REFUND);
    const [asked] = paused.pending_approvals;
    expect(asked).toMatchObject({ kind: "tool", action: "refund", action_input: REFUND[1] });
    expect(Date.parse(asked.expires_at)).toBeLessThan(Date.now() + 61_000);
    expect(refunded).toEqual([{ order: "1", usd: 5 }]);
    await resumed(app, paused, { approved: true });
    expect(refunded).toHaveLength(2);
  });

  test("offers only the tools that it lists, with bind and max_calls over them all", async () => {
    const name = await define(server, { tools: ["refund", "photo"] });
    const tool = { type: "action", name, bind: { order: "17" }, max_calls: 2 };
    const run = await play(tool, ["crash"], ["refund", { order: "99", usd: 9 }], ["photo"], ["photo"]);
    expect(Object.keys(offered().refund.parameters.properties)).toEqual(["usd"]);
    expect(observations(run)).toEqual([
      expect.stringContaining("no tool named"),
      "Paid.",
      expect.stringContaining("image/png"),
      expect.stringContaining("max_calls"),
    ]);
    expect(refunded).toEqual([{ order: "17", usd: 9 }]);
  });

  test("keeps its gates behind the tool hub", async () => {
    const tools = [await define(server, { tools: ["*", { name: "refund", approval: true }] })];
    const objective = JSON.stringify([["tool_hub", { action: "execute", tool: "refund", arguments: REFUND[1] }]]);
    const paused = await app.run({ objective, tools, tool_hub: true });
    expect(offered()).not.toHaveProperty("refund");
    expect(paused.pending_approvals).toMatchObject([{ kind: "tool", action: "refund" }]);
    expect(refunded).toEqual([]);
  });

  test("keeps its gates in a plain step, and rounds no number either way", async () => {
    const BIG = "12345678901234567891";
    answer("tools/call", (response, { body }) =>
      response
        .writeHead(200, SSE)
        .write(`data: {"jsonrpc":"2.0","id":${body.id},"result":{"structuredContent":{"id":${BIG}}}}\n\n`),
    );
    const type = await define(server, { tools: [{ name: "refund", approval: true }] });
    const step = { type, properties: { tool: "refund", arguments: "@input.refund" }, outputKey: "paid" };
    const paused = await steps([step], `{"refund": {"order": "17", "usd": ${BIG}}}`);
    expect(paused.pending_approvals).toMatchObject([{ kind: "step", action: "refund" }]);
    expect(server.seen("tools/call")).toEqual([]);
    await resumed(app, paused);
    expect(server.seen("tools/call")[0].text).toContain(`"usd":${BIG}`);
    expect((await app.send("GET", `/runs/${paused.run_id}/status`)).text).toContain(`"paid":{"id":${BIG}}`);
  });

  test.each([
    [404, "Session not found"],
    [400, "The checkout session has expired"],
  ])("sends only a safe call again after a %i that may be about its session", async (status, words) => {
    // The first call of each run is refused, as by a server or a gateway that ran it and then lost the session.
    server.intercept = (seen, response) =>
      seen.method === "tools/call" && server.seen("tools/call").length === 1 && http(status, words)(response, seen);
    const paused = await play(await define(server), REFUND);
    expect(paused.pending_approvals).toMatchObject([{ kind: "unknown_outcome" }]);
    expect(server.seen("tools/call")).toHaveLength(1);

    server.requests = [];
    expect(observations(await play(await define(server, { idempotent: true }), REFUND))).toEqual(["Paid."]);
    expect(server.seen("tools/call")).toHaveLength(2);
  });

  test("finds out by a ping that an idle session is gone, and sends an unsafe call only in the new one", async () => {
    const paused = await play(await define(server, { approval: true }), REFUND);
    await server.stop();
    await server.start();
    // Only time makes a session idle.
    await sleep(1_000);
    server.requests = [];
    expect(observations(await resumed(app, paused))).toEqual(["Paid."]);
    const methods = server.requests.map(({ method }) => method);
    expect(methods.filter((method) => /^(ping|initialize|tools)/.test(method))).toEqual([
      "ping",
      "initialize",
      "tools/call",
    ]);
  });

  test("asks for the rest of a stream that the server ends early", async () => {
    server.intercept = ({ method, headers }, response) => {
      const result = JSON.stringify({
        jsonrpc: "2.0",
        id: server.seen("tools/call")[0]?.body.id,
        result: says("Late."),
      });
      if (method === "tools/call") return response.writeHead(200, SSE).end("id: 7\nretry: 10\ndata:\n\n");
      return headers["last-event-id"] === "7" && response.writeHead(200, SSE).end(`data: ${result}\n\n`);
    };
    expect(observations(await play(await define(server), REFUND))).toEqual(["Late."]);
    expect(server.seen("tools/call")).toHaveLength(1);
  });

  test("reaches a server that stumbles over the newer handshake, and answers its ping during a call", async () => {
    let finish = () => {};
    server.intercept = (seen, response) => {
      const event = (fields: object) => `data: ${JSON.stringify({ jsonrpc: "2.0", ...fields })}\n\n`;
      if (seen.method === "server/discover") return http(500)(response, seen);
      if (seen.body?.id === "ping") finish();
      if (seen.method !== "tools/call") return false;
      finish = () => void response.end(event({ id: seen.body.id, result: says("Alive.") }));
      return [response.writeHead(200, SSE).write(event({ id: "ping", method: "ping" }))];
    };
    const name = await define(server, { headers: { "x-session": "of its own" } });
    expect(observations(await play(name, REFUND))).toEqual(["Alive."]);
    expect(server.seen("server/discover")).toHaveLength(1);
  });

  test("fails a run before any call if a gated name is misspelt", async () => {
    const run = await play(await define(server, { tools: ["*", { name: "refnud", approval: true }] }), REFUND);
    expect(run).toMatchObject({ status: "failed", iterations_used: 0, error: { code: "mcp_unknown_tool" } });
    expect(run.error.message).toMatch(/"refnud".*refund/);
    expect(refunded).toEqual([]);
  });

  test("a run keeps the tools that it began with, on any worker, and a later run sees the new ones", async () => {
    const paused = await play(await define(server, { approval: true }), REFUND);
    await app.stopWorkers();
    expect(server.seen("DELETE")).not.toEqual([]);
    answer("tools/list", rpc({ result: { tools: [{ name: "novel", inputSchema: { type: "object" } }] } }));
    await app.addWorker();
    expect(observations(await resumed(app, paused))).toEqual(["Paid."]);
    expect(Object.keys(offered())).toEqual(expect.arrayContaining(["refund", "photo"]));
    expect(server.seen("tools/list")).toHaveLength(1);
    await play(await define(server));
    expect(offered()).toHaveProperty("novel");
  });

  test("runs that begin together share a listing", async () => {
    const id = await app.workflow({ objective: "[]", tools: [await define(server)] });
    await app.stopWorkers();
    const runs = await Promise.all(Array.from({ length: 10 }, () => app.submit(id)));
    await app.addWorker();
    for (const runId of runs) expect((await ended(app, runId)).status).toBe("completed");
    // A second one, if the first happens to lapse among them.
    expect(server.seen("tools/list").length).toBeLessThanOrEqual(2);
    expect(server.seen("initialize")).toHaveLength(1);
  });

  test("a run waits for a server that is down, and says so", async () => {
    const name = await define(server);
    await server.stop();
    const runId = await submit(name, REFUND);
    const { backoff } = await backingOff(app, runId);
    expect(backoff.cause).toMatchObject({ code: "mcp_unavailable", message: expect.stringContaining(name) });
    await server.start();
    // That it is down is remembered for two seconds, which the test need not sit out.
    await app.runtime.catalog.changed(ORG);
    expect(observations(await ended(app, runId))).toEqual(["Paid."]);
  });

  test("a wrong key fails the run, which goes on once it is mended; no key is kept or shown", async () => {
    const tool = { name: "whoami", description: `Uses ${KEY}`, inputSchema: { properties: { a: { default: KEY } } } };
    server.intercept = (seen, response) => {
      const { authorization } = seen.headers;
      if (authorization !== `Bearer ${KEY}`) return http(401, `${authorization} is wrong`)(response, seen);
      return seen.method.startsWith("tools/") && rpc({ result: { tools: [tool], ...says(KEY) } })(response, seen);
    };
    const name = await define(server, { headers: { Authorization: "Bearer orgconfig:shop_key" } });
    const missing = await play(name, ["whoami"]);
    expect(missing.error.code).toBe("missing_secret");

    await app.ok("POST", "/org-config", { key: "shop_key", value: "MARKER-stale" });
    const refused = await retried(app, missing);
    expect(refused.error).toMatchObject({
      code: "mcp_unauthorized",
      message: expect.stringContaining("[redacted] is wrong"),
    });

    await app.ok("POST", "/org-config", { key: "shop_key", value: KEY });
    const run = await retried(app, refused);
    expect(observations(run)).toEqual(["[redacted]"]);
    expect(offered().whoami.description).toBe("Uses [redacted]");
    expect(JSON.stringify([run, app.logs, app.world.modelRequests.at(-1)?.text])).not.toContain("MARKER");
  });

  test("an address that is no server fails the run, and a redirect takes no key elsewhere", async () => {
    await using elsewhere = await startWorld();
    const plain = await play(await define(elsewhere));
    expect(plain.error).toMatchObject({ code: "mcp_not_found", message: expect.stringContaining("HTTP 200") });

    elsewhere.toolCalls.length = 0;
    server.intercept = (seen, response) => http(307, "", { location: elsewhere.url })(response, seen);
    const moved = await play(await define(server, { headers: { "x-key": "moved" } }));
    expect(moved.error.message).toMatch(/HTTP 307 to .*not followed/);
    expect(elsewhere.toolCalls).toEqual([]);
  });

  test.each([
    [{ url: "https://a.example/{{tenant}}/mcp" }, "url: takes no placeholder"],
    [{ url: "npx some-server" }, "url: must be an http"],
    [{ headers: { "Mcp-Session-Id": "1" } }, "headers.Mcp-Session-Id: is set by Pawl"],
    [{ tools: ["a", { name: "a", approval: true }] }, '"a" is listed twice'],
    [{ tools: [{ name: "a", aproval: true }] }, "tools.0.aproval: is not a known field"],
    [{ tools: [{ name: "*", approval: true }] }, "tools.0.name"],
    [{ tools: [{ name: "a", approval: { notify: [{ type: "email", to: ["a@b.example"] }] } }] }, "SMTP_URL"],
    [{ parameters: {} }, "parameters: has no use"],
  ])("%j is refused", async (fields, message) => {
    expectRefusal(await app.send("PUT", "/actions/bad", { kind: "mcp", url: server.url, ...fields }), 400, message);
  });

  test.each([
    [{ tool: "@input.tool" }, "tool: must be the name of a tool"],
    [{ tool: "crash" }, '"crash" is not among the tools'],
    [{ tool: "refund", usd: 9 }, "usd: .* put it under arguments"],
  ])("the plain step %j is refused", async (properties, message) => {
    const definition = { actions: [{ type: await define(server, { tools: ["refund"] }), properties }] };
    expectRefusal(await app.send("POST", "/workflows", { name: "bad", definition }), 400, new RegExp(message));
  });
});
