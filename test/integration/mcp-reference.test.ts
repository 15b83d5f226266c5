import { afterAll, beforeAll, expect, test } from "vitest";
import { resumed } from "../support/agent-loop.ts";
import { mcpDesk, observations } from "../support/mcp-scenes.ts";
import { startEverything } from "../support/mcp-servers.ts";

const { app, define, play, submit, offered, steps } = mcpDesk();
let server: Awaited<ReturnType<typeof startEverything>>;
beforeAll(async () => {
  server = await startEverything();
});
afterAll(() => server.stop());

const SLOW = "trigger-long-running-operation";

test("the reference server's tools give text, images, resources and errors", async () => {
  const run = await play(
    await define(server),
    ["get-sum", { a: 2, b: 3 }],
    ["get-sum", { a: "two", b: 3 }],
    ["get-tiny-image"],
    ["get-resource-links", { count: 1 }],
    ["get-resource-reference", { resourceType: "Text", resourceId: 1 }],
    ["get-resource-reference", { resourceType: "Text", resourceId: -1 }],
  );
  expect(run.status).toBe("completed");
  expect(offered()["get-sum"].parameters).toMatchObject({ required: ["a", "b"] });
  expect(observations(run)).toEqual([
    "The sum of 2 and 3 is 5.",
    expect.stringContaining("a: must be number"),
    expect.stringMatching(/\[\d+ bytes of image\/png, which is not text\]/),
    expect.stringContaining('"uri":"demo://resource/'),
    expect.stringContaining("Resource 1: This is a plaintext resource"),
    expect.stringContaining("Invalid resourceId"),
  ]);
  expect(run.reasoning_trace[5].success).toBe(false);
});

test("a plain step computes with a structured result", async () => {
  const type = await define(server);
  const run = await steps([
    { type, properties: { tool: "get-structured-content", arguments: { location: "Chicago" } }, outputKey: "weather" },
    { type, properties: { tool: "get-sum", arguments: { a: "@weather.humidity", b: 1 } }, outputKey: "sum" },
  ]);
  const { weather, sum } = run.context;
  expect(sum).toBe(`The sum of ${weather.humidity} and 1 is ${weather.humidity + 1}.`);
});

test("a call that outlasts its time is cancelled, and its outcome is unknown", async () => {
  const run = await play(await define(server, { timeout_ms: 500 }), [SLOW, { duration: 60, steps: 1 }]);
  expect(run.pending_approvals).toMatchObject([{ kind: "unknown_outcome", action: SLOW }]);
  await expect.poll(() => server.seen("notifications/cancelled")).toHaveLength(1);
});

test("a restart leaves the call in flight unknown, and the next call opens a new session", async () => {
  const before = { calls: server.seen("tools/call").length, sessions: server.seen("initialize").length };
  const runId = await submit(await define(server), [SLOW, { duration: 60, steps: 1 }], ["echo", { message: "back" }]);
  await expect.poll(() => server.seen("tools/call")).toHaveLength(before.calls + 1);
  await server.restart();

  const paused = await app.until(runId, "paused");
  expect(paused.pending_approvals).toMatchObject([{ kind: "unknown_outcome" }]);
  const run = await resumed(app, paused, { approved: false });
  expect(observations(run)[1]).toBe("Echo: back");
  expect(server.seen("initialize")).toHaveLength(before.sessions + 1);
  const called = server.seen("tools/call").map(({ body }) => body.params.name);
  // It is a ping that the old session is refused to.
  expect(called.slice(before.calls)).toEqual([SLOW, "echo"]);
});
