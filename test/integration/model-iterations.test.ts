import { expect, test } from "vitest";
import { labProvider, orderTool, resumed } from "../support/agent-loop.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { callItem, messageItem, reasoningItem, responds } from "../support/model-wire.ts";
import { answers, asks, callsTool, says } from "../support/replies.ts";
import { fails, type Responder } from "../support/world.ts";

const iteration = (app: TestApp, runId: string, n: number) => app.ok("GET", `/runs/${runId}/iterations/${n}`);

test("each iteration shows the request that was really sent, through rejections, hints, long results and a pause", async () => {
  const lookUp = callsTool("order", { id: "A1" });
  await using app = await startTestApp({
    replies: [
      lookUp,
      lookUp,
      callsTool("order", '{"id": "A'),
      callsTool("order", { id: "long" }),
      says({ content: "Cut", reasoning_content: "Hm." }, "length"),
      asks("Go on?"),
      answers("Done."),
    ],
    tool: ({ url }) => (url.endsWith("long") ? "x".repeat(40_000) : { ok: true }),
  });
  const step = {
    ...(await labProvider(app, { aliases: { m1: "first" }, prices: { first: { input: 10, output: 50 } } })),
    objective: "Help {{input.who}} at {{now}}.",
    system_prompt: "Be kind.",
    tools: [await orderTool(app)],
    on_stuck: { iterations: 2, action: "retry_with_hint" },
  };
  const paused = await app.run(step, { who: "the buyer" });
  await labProvider(app, { aliases: { m1: "second" }, stream: true });
  expect(await resumed(app, paused)).toMatchObject({ status: "completed", iterations_used: 7 });

  const shown = await Promise.all(app.world.modelRequests.map((_, n) => iteration(app, paused.run_id, n + 1)));
  expect(shown.map(({ request }) => request)).toEqual(app.world.modelRequests.map(({ body }) => body));
  expect(shown[2]).toMatchObject({
    reply: { tool_calls: [{ name: "order", arguments: '{"id": "A' }] },
    usage: { input_tokens: 100, output_tokens: 20, cost_usd: 0.002 },
  });
  for (const n of ["0", "8", "first"]) {
    expect((await app.send("GET", `/runs/${paused.run_id}/iterations/${n}`)).status).toBe(404);
  }
});

test("an iteration over Responses shows its request too", async () => {
  await using app = await startTestApp({
    replies: [responds(reasoningItem("Hm."), callItem("a", "order", { id: "A1" })), responds(messageItem("Done."))],
  });
  const run = await app.run({ ...(await labProvider(app, { api: "responses" })), tools: [await orderTool(app)] });

  expect((await iteration(app, run.run_id, 2)).request).toEqual(app.world.modelRequests[1].body);
});

const neverReasons: Responder = (request, response) =>
  request.body.include
    ? fails(400, { error: { message: "Encrypted content is not supported here.", param: "include" } })(
        request,
        response,
      )
    : responds(messageItem("Done."));

test("a model that turns down the request for its reasoning is asked without it", async () => {
  await using app = await startTestApp({ replies: neverReasons });

  expect(await app.run(await labProvider(app, { api: "responses" }))).toMatchObject({ final_answer: "Done." });
});

test("the iteration then shows the request that the model accepted", async () => {
  await using app = await startTestApp({ replies: neverReasons });
  const run = await app.run(await labProvider(app, { api: "responses" }));

  expect((await iteration(app, run.run_id, 1)).request).toEqual(app.world.modelRequests[1].body);
});
