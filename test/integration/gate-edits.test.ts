import { beforeAll, describe, expect, test } from "vitest";
import { refundDesk, refunds } from "../support/gates.ts";
import { asks, callsTool } from "../support/replies.ts";
import { expectRefusal } from "../support/scenes.ts";

const { app, play } = refundDesk();
const BOUND = { tool: { bind: { order: "@input.order" } }, input: { order: "A-17" } };

test("an edit is what runs, the trace records it, and the model is told", async () => {
  const { run, paid, told, decide, until } = await play({ ...BOUND, replies: [refunds(500, { note: "late" })] });
  await decide({ approved: true, action_input: { usd: 120 }, comment: "Only the teapot." });
  await until("completed");
  expect(paid()).toEqual([{ usd: 120, order: "A-17" }]);
  expect(told()).toEqual([expect.stringMatching(/edited .*\{"usd":120\}.*Only the teapot\..*\{"ok":true\}/s)]);
  expect(told()[0], "a bound argument stays hidden from the model").not.toContain("A-17");

  const [row] = (await app.ok("GET", `/agents/${run.run_id}/trace`)).reasoning_trace;
  expect(row).toMatchObject({
    action_input: { usd: 120, order: "A-17" },
    success: true,
    decisions: [{ status: "approved", decided_by: "local", channel: "api", decided_at: expect.any(String) }],
  });
  expect(row.decisions[0].changes).toEqual({ usd: { from: 500, to: 120 }, note: { from: "late" } });
});

test("arguments that are sent back as they were shown are no edit", async () => {
  const { asked, told, decide, until } = await play(BOUND);
  const { body } = await decide({ approved: true, action_input: asked.action_input });
  expect(body.status).toBe("approved");
  expect(body).not.toHaveProperty("changes");
  await until("completed");
  expect(told()).toEqual(['{"ok":true}']);
});

test("an edit is sent exactly: no number is rounded, and no text is expanded", async () => {
  await app.ok("POST", "/org-config", { key: "pay", value: "sk-the-payment-key" });
  const action = { parameters: { type: "object", properties: { id: { type: "integer" }, note: {} } } };
  const { calls, decide, until } = await play({ action, replies: [callsTool("refund", '{"id":9007199254740992}')] });
  const edit = '{"id":9007199254740993,"note":["orgconfig:pay","{{id}}","@input"]}';
  await decide(`{"approved":true,"action_input":${edit}}`);
  await until("completed");
  expect(calls().map(({ text }) => text)).toEqual([edit]);
});

describe("an edit is refused, and the approval stays open", () => {
  let scene: Awaited<ReturnType<typeof play>>;
  beforeAll(async () => {
    scene = await play({ ...BOUND, action: { headers: { "x-note": "{{note}}" } } });
  });

  test.each([
    ["action_input.usd: must be number", { usd: "120" }],
    ["action_input.usd: must be <= 10000", { usd: 10_001 }],
    ["action_input.usd: is required", {}],
    ["action_input.account: ", { usd: 120, account: "another" }],
    ["action_input.order: is bound", { usd: 120, order: "B-99" }],
    ["action_input.order: is bound", { usd: 120, order: null }],
    ["action_input: note: must not hold a line break", { usd: 120, note: "one\r\ntwo" }],
    ["action_input: has no use when the call is refused", { usd: 120 }, false],
  ])("%s (%j)", async (says, action_input, approved = true) => {
    expectRefusal(await scene.decide({ approved, action_input }), 400, says);
    expect(await scene.approval()).toEqual(scene.asked);
    expect(scene.paid()).toEqual([]);
  });

  test("if the approval is not about a gated call", async () => {
    const { asked, decide, approval } = await play({ replies: [asks("Go on?")] });
    expectRefusal(await decide({ approved: true, action_input: {} }), 400, "action_input: edits a gated call");
    expect(await approval()).toEqual(asked);
  });
});
