import { describe, expect, test } from "vitest";
import { Journal } from "../../shared/runtime/journal.ts";
import { reportToParent } from "../../shared/runtime/reports.ts";
import { resumed, retried, statusWhen } from "../support/agent-loop.ts";
import { firstThen } from "../support/durability.ts";
import {
  asStep,
  asTool,
  callsTo,
  cast,
  childrenOf,
  execute,
  forEach,
  promptsOf,
  publish,
  review,
  toldTo,
} from "../support/family.ts";
import { answers, callsTool } from "../support/replies.ts";
import { sharedApp } from "../support/scenes.ts";
import { fails } from "../support/world.ts";

const { replies, agent } = cast();
const app = sharedApp({ replies });
const noQuota = fails(402, { error: { message: "Out of credit." } });

/** Publishes a workflow that calls an action of its own name, and then fails, unless it is the second to get there. */
async function failsOnceAfter(name: string, fields = {}) {
  const tools = [await app.action(name, { http_method: "POST", ...fields })];
  return publish(app, name, agent(name, [callsTool(name), firstThen(noQuota, answers("Mended."))], { tools }));
}

describe("a failed child is told to the model, and calling it again", () => {
  async function callTwice(name: string, fields: object) {
    const lines = [callsTool(name), callsTool(name), answers("Done.")];
    const tools = [asTool(await failsOnceAfter(name, fields))];
    return execute(app, await publish(app, `${name}-caller`, agent(`${name}-caller`, lines, { tools })));
  }

  test("asks nobody if it only read", async () => {
    expect(await callTwice("read", { http_method: "GET" })).toMatchObject({ status: "completed" });
    expect(toldTo(app, "read-caller")).toEqual([expect.stringMatching(/failed.*Out of credit/), "Mended."]);
  });

  test.each([
    ["posted", {}, true],
    ["keyed", { idempotent: true }, false],
  ])("asks first if it had side effects (%s), since a new child sends new keys", async (name, fields, approved) => {
    const run = await callTwice(name, fields);
    expect(run.pending_approvals).toMatchObject([
      { kind: "unknown_outcome", action: name, question: expect.stringContaining("may have taken effect") },
    ]);
    expect(callsTo(app, name)).toHaveLength(1);
    expect(await resumed(app, run, { approved })).toMatchObject({ status: "completed" });
    expect(callsTo(app, name)).toHaveLength(approved ? 2 : 1);
  });
});

describe("retrying a parent whose step failed", () => {
  test("resumes the same child and grandchild, and repeats nothing", async () => {
    await publish(app, "middle", asStep(await failsOnceAfter("charge")));
    const run = await execute(app, await publish(app, "top", asStep("middle")));
    expect(run).toMatchObject({
      status: "failed",
      total_tokens: 120,
      error: { step: "step-1", message: expect.stringContaining("Out of credit.") },
    });

    const after = await retried(app, run);
    expect(after).toMatchObject({ status: "completed", final_answer: "Mended.", total_tokens: 240 });
    expect(childrenOf(after)).toEqual(childrenOf(run));
    expect([callsTo(app, "charge").length, promptsOf(app, "charge").length]).toEqual([1, 3]);
  });

  test("takes the answer of a child that was itself retried in the meantime", async () => {
    const run = await execute(app, await publish(app, "patient", asStep(await failsOnceAfter("book"))));
    await retried(app, { run_id: childrenOf(run)[0] });
    expect(await statusWhen(app, run.run_id, ({ total_tokens }) => total_tokens === 240)).toMatchObject({
      status: "failed",
    });

    expect(await retried(app, run)).toMatchObject({ status: "completed", final_answer: "Mended.", total_tokens: 240 });
    expect(callsTo(app, "book")).toHaveLength(1);
  });

  test("is not undone by the old failure, when a late entry has the child tell it again", async () => {
    const item = { ...asStep(await failsOnceAfter("bill")), filter: { condition: { equal: ["@item", "bill"] } } };
    const loop = forEach("@input.list", { ...item, onFalse: asStep(await publish(app, "sign", review("Sign?"))) });
    await publish(app, "both", { ...loop, properties: { ...loop.properties, max_concurrency: 2 } });
    const runId = await app.submit(await publish(app, "office", asStep("both", { list: ["sign", "bill"] })));
    const [child] = childrenOf(await app.until(runId, "failed"));
    const [signing] = childrenOf(await app.status(child));
    await app.until(signing, "paused");

    await app.stopWorkers();
    await app.ok("POST", `/agents/${signing}/resume`, { approved: true });
    await app.ok("POST", `/runs/${runId}/retry`);
    await reportToParent(app.runtime, (await Journal.open(app.runtime, child, undefined)).run, 0, 0);
    await app.addWorker();
    expect(await app.until(runId, "completed", "failed")).toMatchObject({ status: "completed" });
    expect(callsTo(app, "bill")).toHaveLength(1);
  });

  test("fails again, and starts no other child, if its child went straight to an error card", async () => {
    const nodes = [
      { id: "start", type: "start" },
      { id: "closed", type: "end", data: { status: "error", label: "Closed today." } },
    ];
    await app.ok("PUT", "/workflows/closed", { definition: { nodes, edges: [{ source: "start", target: "closed" }] } });
    const run = await execute(app, await publish(app, "visit", asStep("closed")));
    const failed = { status: "failed", error: { message: expect.stringContaining("Closed today.") } };
    expect(run).toMatchObject(failed);
    expect(await retried(app, run)).toMatchObject(failed);
    expect((await app.ok("GET", "/runs?workflow_id=closed")).data).toHaveLength(1);
  });
});
