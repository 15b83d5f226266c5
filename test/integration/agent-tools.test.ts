import { expect, test } from "vitest";
import { lastHistory, orderTool, resumed, urlsCalled } from "../support/agent-loop.ts";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, callsTools, toolCall } from "../support/replies.ts";
import { latch } from "../support/world.ts";

const orders = (...ids: string[]) => callsTools(...ids.map((id) => toolCall("order", { id })));

test("the calls of a turn run side by side, each is recorded as it ends, and the model reads them in its own order", async () => {
  const slow = latch();
  await using app = await startTestApp({
    replies: [orders("slow", "quick"), answers("Done.")],
    tool: async ({ url }) => {
      if (url.endsWith("slow")) await slow.opened;
      return { url };
    },
  });
  const runId = await app.submit(await app.workflow({ tools: [await orderTool(app)] }));

  await expect
    .poll(async () => (await app.status(runId)).reasoning_trace[1]?.observation)
    .toEqual({ url: "/orders/quick" });
  expect((await app.status(runId)).reasoning_trace[0]).not.toHaveProperty("observation");
  expect(app.world.modelRequests).toHaveLength(1);

  slow.open();
  expect((await app.until(runId, "completed")).reasoning_trace).toMatchObject(
    [1, 1, 2].map((iteration) => ({ iteration })),
  );
  expect(lastHistory(app).slice(1)).toMatchObject([
    { content: '{"url":"/orders/slow"}' },
    { content: '{"url":"/orders/quick"}' },
  ]);
});

test("a bound argument is hidden from the model, keeps its type, and cannot be overridden", async () => {
  await using app = await startTestApp({
    replies: [
      callsTool("refund", { reason: "late" }),
      callsTool("refund", { reason: "lost", cents: 1e6 }),
      answers("Done."),
    ],
  });
  const refund = await app.action("refund", {
    http_method: "POST",
    body: { cents: "{{cents}}", reason: "{{reason}}" },
  });
  const run = await app.run({ tools: [{ ...refund, bind: { cents: "@input.cents" } }] }, { cents: 4217 });

  const [first] = app.world.modelRequests;
  expect(first.body.tools[0].function.parameters.required).toEqual(["reason"]);
  expect(first.text).not.toMatch(/cents|4217/);
  const sent = ["late", "lost"].map((reason) => ({ cents: 4217, reason }));
  expect(app.world.toolCalls.map(({ body }) => body)).toEqual(sent);
  expect(run.reasoning_trace.slice(0, 2)).toMatchObject(sent.map((action_input) => ({ action_input })));
});

test("max_calls holds within a turn, across turns and across workers, and counts only calls that ran", async () => {
  await using app = await startTestApp({
    replies: [callsTool("order", {}), orders("A"), orders("B", "C"), asks("More?"), orders("D"), answers("Done.")],
  });
  const paused = await app.run({ tools: [{ ...(await orderTool(app)), max_calls: 2 }] });
  await app.stopWorkers();
  await app.addWorker();
  const run = await resumed(app, paused);

  expect(urlsCalled(app)).toEqual(["/orders/A", "/orders/B"]);
  const overLimit = { success: false, observation: expect.stringContaining("max_calls") };
  expect(run.reasoning_trace).toMatchObject([{}, {}, {}, overLimit, {}, overLimit, { action: "__complete__" }]);
});
