import { describe, expect, test } from "vitest";
import { lastHistory, orderTool, resumed, retried } from "../support/agent-loop.ts";
import { startTestApp } from "../support/app.ts";
import { answers, callsTool, callsTools, says, toolCall } from "../support/replies.ts";

const order = (id: string) => toolCall("order", { id });
/** One turn for each word, and one call for each of its letters. */
const turns = (words: string) => words.split(" ").map((word) => callsTools(...[...word].map(order)));
const DONE = answers("Done.");

test.each([
  ["one call repeated", turns("A A A"), 3],
  ["one call repeated after real progress", turns("B C A A A"), 3],
  ["one call repeated as often as the step allows", turns("A A A A A"), 5],
  [
    "one call spelt in different ways",
    ['{"id":"A"}', '{ "id": "A" }', '{"id":"\\u0041"}'].map((args) => callsTool("order", args)),
    3,
  ],
  ["two calls in alternation", turns("A B A B"), 3],
  ["the same calls in another order", turns("AB BA AB"), 3],
  ["no usable call", [answers(""), callsTool("shred"), callsTool("order", "{")], 3],
  ["one call in alternation with nothing usable", [...turns("A"), answers(""), ...turns("A"), callsTool("shred")], 3],
])("%s is stuck", async (_, replies, iterations) => {
  await using app = await startTestApp({ replies });
  const run = await app.run({ tools: [await orderTool(app)], on_stuck: { iterations } });

  expect(run).toMatchObject({ status: "failed", error: { code: "stuck" }, iterations_used: replies.length });
});

test.each([
  ["polling a result that changes", turns("P P P P")],
  ["one thought with new calls", [..."ABCD"].map((id) => says({ content: "Next.", tool_calls: [order(id)] }))],
  ["coming back to a call", turns("A A B A C A")],
  ["a repeated call beside a new one", turns("AB AC AD AE")],
  ["mistakes with progress between them", [answers(""), answers(""), ...turns("A"), answers(""), answers("")]],
])("%s is not stuck", async (_, replies) => {
  let percent = 0;
  await using app = await startTestApp({
    replies: [...replies, DONE],
    tool: ({ url }) => (url.endsWith("P") ? { percent: ++percent } : { ok: true }),
  });

  expect(await app.run({ tools: [await orderTool(app)] })).toMatchObject({ status: "completed" });
});

describe("a stuck agent", () => {
  test("fails after three turns by default, and a retry gives it a clean slate", async () => {
    await using app = await startTestApp({ replies: [...turns("A A A A A"), DONE] });
    const run = await app.run({ tools: [await orderTool(app)] });

    expect(run).toMatchObject({
      iterations_used: 3,
      error: { code: "stuck", message: expect.stringContaining("order") },
    });
    expect(await retried(app, run)).toMatchObject({ status: "completed", iterations_used: 6 });
  });

  test("with escalate goes on with a person's words, and is cancelled by their refusal", async () => {
    await using app = await startTestApp({ replies: turns("A A A A A A") });
    const run = await app.run({ tools: [await orderTool(app)], on_stuck: { action: "escalate" } });
    const stuck = { status: "paused", pending_approvals: [{ kind: "stuck" }] };
    expect(run).toMatchObject({ ...stuck, iterations_used: 3 });
    expect((await app.send("POST", `/agents/${run.run_id}/resume`, { human_input: "Hm." })).status).toBe(400);

    const again = await resumed(app, run, { approved: true, human_input: "Try order B." });
    expect(again).toMatchObject({ ...stuck, iterations_used: 6 });
    expect(app.world.modelRequests[3].body.messages.at(-1)).toEqual({
      role: "user",
      content: expect.stringContaining("Try order B."),
    });
    expect(await resumed(app, run, { approved: false })).toMatchObject({ status: "cancelled", success: false });
  });

  test("with retry_with_hint is given the hint", async () => {
    await using app = await startTestApp({ replies: [...turns("A A A"), DONE] });
    const on_stuck = { action: "retry_with_hint", hint: "Try order {{input.other}}." };

    expect(await app.run({ tools: [await orderTool(app)], on_stuck }, { other: "B" })).toMatchObject({
      status: "completed",
    });
    expect(lastHistory(app).at(-1)).toEqual({ role: "user", content: "Try order B." });
  });

  test("with retry_with_hint fails when the hint does not help", async () => {
    await using app = await startTestApp({ replies: turns("A A A A A A") });
    const run = await app.run({ tools: [await orderTool(app)], on_stuck: { action: "retry_with_hint" } });

    expect(run).toMatchObject({ status: "failed", error: { code: "stuck" }, iterations_used: 6 });
  });
});
