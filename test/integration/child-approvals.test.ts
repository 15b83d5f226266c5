import { beforeAll, describe, expect, test } from "vitest";
import { statusWhen } from "../support/agent-loop.ts";
import { asStep, asTool, callsTo, cast, childrenOf, execute, forEach, publish, review } from "../support/family.ts";
import { openStream } from "../support/live.ts";
import { answers, callsTool } from "../support/replies.ts";
import { expectRefusal, sharedApp } from "../support/scenes.ts";

const { replies, agent } = cast();
const app = sharedApp({ replies });
const listed = async ({ id }) => (await app.ok("GET", "/approvals")).data.filter((row) => row.id === id);
const eachOf = (workflow: string, settings = {}) =>
  forEach("@input.list", asStep(workflow, { n: "@item" }), { max_concurrency: 2, ...settings });

beforeAll(async () => {
  const refund = await app.action("refund", { http_method: "POST", body: { usd: "{{usd}}" }, approval: true });
  await publish(
    app,
    "clerk",
    agent("clerk", [callsTool("refund", { usd: 500 }), answers("Paid.")], { tools: [refund] }),
  );
  await publish(app, "manager", agent("manager", [callsTool("clerk"), answers("Done.")], { tools: [asTool("clerk")] }));
  await publish(app, "boss", asStep("manager"));
  await publish(app, "ask", review("Number {{input.n}}?"));
});

describe.each(["manager", "boss"])("an approval of a run below the %s", (top) => {
  test.each(["by its id", "by resuming the top"])("shows there, is listed once, and is decided %s", async (way) => {
    const paidBefore = callsTo(app, "refund").length;
    const { run_id, status, pending_approvals } = await execute(app, top);
    const [asked] = pending_approvals;
    expect([status, pending_approvals]).toMatchObject(["paused", [{ kind: "tool", action_input: { usd: 500 } }]]);
    expect((await app.status(asked.run_id)).pending_approvals).toEqual([asked]);
    await expect.poll(() => listed(asked)).toEqual([asked]);
    const stream = await openStream(app, `/runs/${run_id}/events`);
    await stream.until("approval_requested");

    // With no worker about, only the decision itself can have reached the top.
    await app.stopWorkers();
    await app.ok("POST", way === "by its id" ? `/approvals/${asked.id}` : `/agents/${run_id}/resume`, {
      approved: true,
    });
    const decided = await app.until(run_id, "running");
    await app.addWorker();
    expect(decided).toMatchObject({ status: "running", waiting_on: "child", pending_approvals: [] });

    expect((await stream.until()).filter(({ event }) => /^(approval|done)/.test(event))).toMatchObject([
      { event: "approval_requested", data: asked },
      { event: "approval_resolved", data: { id: asked.id, status: "approved" } },
      { event: "done", data: { status: "completed" } },
    ]);
    expect(callsTo(app, "refund")).toHaveLength(paidBefore + 1);
    expect(await listed(asked)).toEqual([]);
  });
});

test("several children's approvals are decided one by one, and the parent knows a repeated resume by its key", async () => {
  const runId = await app.submit(await publish(app, "poll", eachOf("ask")), { list: [1, 2, 3] });
  const asking = (...numbers: number[]) =>
    statusWhen(app, runId, ({ pending_approvals }) => {
      const questions = pending_approvals.map(({ question }) => question).sort();
      return `${questions}` === `${numbers.map((n) => `Number ${n}?`)}`;
    });
  const resume = (key: string) =>
    app.send("POST", `/agents/${runId}/resume`, { approved: true }, { "idempotency-key": key });
  const approve = ({ pending_approvals }, n: number) => {
    const { id } = pending_approvals.find(({ question }) => question.includes(n));
    return app.ok("POST", `/approvals/${id}`, { approved: true, comment: `Yes to ${n}.` });
  };

  const run = await asking(1, 2);
  expectRefusal(await resume("early"), 409, "2 approvals");
  await approve(run, 2);
  await approve(await asking(1, 3), 3);
  await asking(1);
  await resume("last");
  const { final_answer } = await app.until(runId, "completed");
  expect([(await resume("last")).status, (await resume("other")).status]).toEqual([200, 409]);
  expect(final_answer.map(({ comment }) => comment)).toEqual(["", "Yes to 2.", "Yes to 3."]);
});

describe("cancelling", () => {
  test("a run reaches its children and grandchildren with no worker about, and withdraws their approvals", async () => {
    const paidBefore = callsTo(app, "refund").length;
    const run = await execute(app, "boss");
    const [asked] = run.pending_approvals;
    await app.stopWorkers();
    await app.ok("POST", `/runs/${run.run_id}/cancel`);
    for (const id of [run.run_id, ...childrenOf(run), asked.run_id]) {
      expect(await app.until(id, "cancelled")).toMatchObject({ pending_approvals: [] });
    }
    await app.addWorker();

    expectRefusal(await app.send("POST", `/approvals/${asked.id}`, { approved: true }), 409, "withdrawn");
    await expect.poll(() => listed(asked)).toEqual([]);
    expect(callsTo(app, "refund")).toHaveLength(paidBefore);
  });

  test("a child alone is told to its parent's model, which goes on", async () => {
    const run = await execute(app, "manager");
    await app.ok("POST", `/runs/${childrenOf(run)[0]}/cancel`);
    expect((await app.until(run.run_id, "completed")).reasoning_trace[0]).toMatchObject({
      success: false,
      observation: expect.stringContaining("was cancelled"),
      decisions: [{ status: "withdrawn" }],
    });
  });

  /** Runs `top` until two children of one loop ask, refuses one of them, and gives the other's approval. */
  async function refuseOneOfTwo(top: string) {
    const runId = await app.submit(top, { list: [1, 2], lists: [[1, 2]] });
    const { pending_approvals } = await statusWhen(app, runId, (run) => run.pending_approvals.length === 2);
    await app.ok("POST", `/approvals/${pending_approvals[0].id}`, { approved: false });
    return { runId, other: pending_approvals[1] };
  }

  test("reaches the children of an item that a loop has given up", async () => {
    const inner = eachOf("ask", { items_path: "@list" });
    const outer = forEach("@input.lists", inner, { item_variable_name: "list", failure_strategy: "continue_on_error" });
    const { runId, other } = await refuseOneOfTwo(await publish(app, "nested", outer));
    await app.until(runId, "completed");
    await app.until(other.run_id, "cancelled");
  });

  test("reaches the grandchildren that a failed child has left at work", async () => {
    await publish(app, "pair", eachOf("ask"));
    const tools = [asTool("pair", { bind: { list: "@input.list" } })];
    const lines = [callsTool("pair"), callsTool("__pause_for_human__", { question: "What now?" })];
    const { runId, other } = await refuseOneOfTwo(await publish(app, "owner", agent("owner", lines, { tools })));
    await statusWhen(app, runId, (run) => run.pending_approvals.some(({ kind }) => kind === "question"));

    await app.until(other.run_id, "cancelled");
    await statusWhen(app, runId, (run) => run.pending_approvals.length === 1);
  });
});
