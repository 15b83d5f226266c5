import { describe, expect, test } from "vitest";
import { ended, lastHistory, orderTool, resumed, retried, urlsCalled } from "../support/agent-loop.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { answers, asks, callsTool, callsTools, toolCall } from "../support/replies.ts";
import { fails } from "../support/world.ts";

const orders = (ids: string) => [...ids].map((id) => callsTool("order", { id }));
const lastResult = (app: TestApp) => JSON.parse(lastHistory(app).at(-1).content);
const DONE = answers("Done.");

describe("a question", () => {
  test("is listed with its options for a week, and its answer reaches the model", async () => {
    const details = { options: ["Post", "Courier"], context_summary: "It is fragile.", urgency: "high" };
    await using app = await startTestApp({ replies: [asks("Ship how?", details), DONE] });
    const run = await app.run();

    const [approval] = run.pending_approvals;
    expect(approval).toMatchObject({ run_id: run.run_id, kind: "question", question: "Ship how?", ...details });
    expect(Date.parse(approval.expires_at) - Date.parse(approval.created_at)).toBe(604_800_000);
    await expect.poll(async () => (await app.ok("GET", "/approvals?status=pending")).data).toEqual([approval]);

    expect((await app.send("POST", `/approvals/${approval.id}`, {})).status).toBe(400);
    await app.ok("POST", `/approvals/${approval.id}`, { answer: "Courier", comment: "Insure it." });
    await app.until(run.run_id, "completed");
    expect(lastResult(app)).toEqual({ approved: true, answer: "Courier", comment: "Insure it." });
  });

  test("that is refused tells the model, which goes on", async () => {
    await using app = await startTestApp({ replies: [asks("Refund?", { options: ["Yes"] }), DONE] });
    const run = await resumed(app, await app.run(), { approved: false, human_input: "Send a voucher." });

    expect(run).toMatchObject({ status: "completed", reasoning_trace: [{ success: false }, {}] });
    expect(lastResult(app)).toEqual({ approved: false, answer: "Send a voucher." });
  });

  test("among several has its own approval even under a shared id, and the model waits for them all", async () => {
    const question = (text: string) => ({ ...toolCall("__pause_for_human__", { question: text }), id: "twin" });
    await using app = await startTestApp({
      replies: [callsTools(question("Colour?"), toolCall("order", { id: "A" }), question("Size?")), DONE],
    });
    const run = await app.run({ tools: [await orderTool(app)] });
    const [colour, size] = run.pending_approvals;
    expect((await app.send("POST", `/agents/${run.run_id}/resume`, { approved: true })).status).toBe(409);

    await app.ok("POST", `/approvals/${size.id}`, { answer: "Large" });
    expect(await app.status(run.run_id)).toMatchObject({
      status: "paused",
      pending_approvals: [{ question: "Colour?" }],
    });
    await app.ok("POST", `/approvals/${colour.id}`, { answer: "Red" });
    await app.until(run.run_id, "completed");

    const results = lastHistory(app)
      .slice(1)
      .map(({ content }) => JSON.parse(content));
    expect(results).toMatchObject([{ answer: "Red" }, { ok: true }, { answer: "Large" }]);
    expect(urlsCalled(app)).toEqual(["/orders/A"]);
  });
});

describe("the budget", () => {
  test("pauses a run that has spent it, grants as much again when approved, and cancels when refused", async () => {
    await using app = await startTestApp({ replies: orders("ABCD") });
    const spent = { status: "paused", pending_approvals: [{ kind: "budget" }] };
    const run = await app.run({ tools: [await orderTool(app)], max_iterations: 2 });

    expect(run).toMatchObject({
      ...spent,
      iterations_used: 2,
      reasoning_trace: [{ success: true }, { success: true }],
    });
    expect(await resumed(app, run)).toMatchObject({ ...spent, iterations_used: 4 });
    expect(await resumed(app, run, { approved: false })).toMatchObject({ status: "cancelled", final_answer: null });
  });

  test("lets an answer in its last iteration stand", async () => {
    await using app = await startTestApp({ replies: [...orders("A"), DONE] });

    expect(await app.run({ tools: [await orderTool(app)], max_iterations: 2 })).toMatchObject({ status: "completed" });
  });
});

describe.concurrent("left unanswered,", () => {
  const CAUSES = {
    question: { replies: [asks("Go on?")], step: {} },
    stuck: { replies: orders("AA"), step: { on_stuck: { iterations: 2, action: "escalate" } } },
    budget: { replies: orders("A"), step: { max_iterations: 1 } },
    unknown_outcome: { replies: [callsTool("charge")], step: {} },
  };
  type Kind = keyof typeof CAUSES;

  const appThatAsks = (kind: Kind) =>
    startTestApp({
      replies: [...CAUSES[kind].replies, DONE],
      tool: (request, response) => (request.method === "POST" ? fails(500)(request, response) : { ok: true }),
    });

  async function runOut(app: TestApp, kind: Kind, on_timeout?: string) {
    const tools = [await orderTool(app), await app.action("charge", { http_method: "POST" })];
    const approval = { timeout_seconds: 1, on_timeout };
    const runId = await app.submit(await app.workflow({ ...CAUSES[kind].step, tools, approval }));
    return ended(app, runId);
  }

  async function approvalsAsked(app: TestApp, runId: string) {
    const asked = [];
    for await (const { event, data } of app.events(runId)) if (event === "approval_requested") asked.push(data);
    return asked;
  }

  test("a question counts as refused, and can no longer be answered", async () => {
    await using app = await appThatAsks("question");
    const run = await runOut(app, "question");

    expect(run).toMatchObject({ status: "completed" });
    expect(lastResult(app)).toMatchObject({ approved: false, note: expect.stringContaining("expired") });
    const [asked, told] = app.world.modelRequests;
    expect(told.at - asked.at).toBeGreaterThanOrEqual(1_000);
    const late = await app.send("POST", `/agents/${run.run_id}/resume`, { approved: true });
    expect(late).toMatchObject({ status: 409, text: expect.stringContaining("expired") });
  });

  test.each<Kind>(["stuck", "budget"])("a %s approval counts as refused, which cancels the run", async (kind) => {
    await using app = await appThatAsks(kind);

    expect(await runOut(app, kind)).toMatchObject({
      status: "cancelled",
      pending_approvals: [],
      error: { code: "approval_expired", message: expect.stringContaining(kind) },
    });
  });

  test.each<[Kind, string]>([
    ["question", "fail"],
    ["stuck", "fail"],
    ["budget", "fail"],
    ["unknown_outcome", "fail"],
    ["unknown_outcome", "reject"],
  ])("a %s approval with on_timeout %s fails the run, and a retry only asks again", async (kind, onTimeout) => {
    await using app = await appThatAsks(kind);
    const run = await runOut(app, kind, onTimeout);
    expect(run).toMatchObject({ status: "failed", pending_approvals: [], error: { code: "approval_expired" } });
    const calls = urlsCalled(app);

    await retried(app, run);
    expect(await approvalsAsked(app, run.run_id)).toMatchObject([{ kind }, { kind }]);
    expect(urlsCalled(app)).toEqual(calls);
    expect(app.world.modelRequests).toHaveLength(CAUSES[kind].replies.length);
  });
});
