import { describe, expect, test, vi } from "vitest";
import { ended, retried, statusWhen } from "../support/agent-loop.ts";
import { firstThen } from "../support/durability.ts";
import { byEmail, mailbox, newAddress } from "../support/mail.ts";
import { callsTool } from "../support/replies.ts";
import { forEach, graph, onlyIf, react, review, upTo, workshop } from "../support/workflows.ts";
import { fails, latch, type Responder } from "../support/world.ts";

const mail = mailbox();
const { app, service, script, publish, play, eventsOf } = workshop(mail.env);

const start = async (written: object, items: unknown) => app.submit(await publish(written), { items });
const failsOn =
  (...values: unknown[]): Responder =>
  (request, response) =>
    values.includes(request.body.value) ? fails(404, "unknown")(request, response) : request.body.value;

/** A service that holds the call of the value "slow" until it is told to answer. */
async function withSlowItem(respond: Responder = ({ body }) => body.value, fields = {}) {
  const { open, opened } = latch();
  const slow = await service(
    (request, response) => (request.body.value === "slow" ? opened.then(() => "slow") : respond(request, response)),
    fields,
  );
  return { ...slow, answer: open, [Symbol.dispose]: open };
}

describe.concurrent("a foreach", () => {
  test.for([1, 4])("works on %i at once and never more, and keeps its results in order", async (bound) => {
    const held: (() => void)[] = [];
    let most = 0;
    // It answers only when the bound is reached, and then the newest call first.
    const lazy = await service(
      ({ body }) =>
        new Promise((resolve) => {
          most = Math.max(
            most,
            held.push(() => resolve(body.value * 10)),
          );
          if (held.length < bound) return;
          setTimeout(() => {
            for (const answer of held.splice(0).reverse()) answer();
          }, 20);
        }),
    );
    const run = await play([forEach([lazy.step("@item")], { max_concurrency: bound })], { items: upTo(12) });
    expect(run.context.results).toEqual(upTo(12).map((n) => n * 10));
    expect(most).toBe(bound);
  });

  test("gives each item its own outputs, also in a loop inside a loop", async () => {
    const echo = await service();
    const inner = forEach([echo.step("{{shop}}/{{id}}/{{item}}/{{__index}}")], {
      items_path: "order.lines",
      max_concurrency: 2,
    });
    const outer = forEach([echo.step("@order.id", "id"), inner], { item_variable_name: "order", max_concurrency: 3 });
    const items = [
      { id: "A", lines: ["x", "y", "z"] },
      { id: "B", lines: [] },
      { id: "C", lines: ["x"] },
    ];
    const run = await play([echo.step("S", "shop"), outer], { items });
    expect(run.context).toEqual({ shop: "S", results: [["S/A/x/0", "S/A/y/1", "S/A/z/2"], [], ["S/C/x/0"]] });
  });

  test.for([
    [[], true, []],
    [[1, null, 3], true, [1, null, 3]],
    [[1, null, 3], false, { total: 3, succeeded: 3, failed: 0 }],
  ])("over %j, with collect_results %s, gives %j", async ([items, collect_results, result]) => {
    const echo = await service();
    const loop = forEach([onlyIf({ notEqual: ["@item", null] }, echo.step("@item"))], { collect_results });
    expect((await play([loop, echo.step("@results")], { items })).final_answer).toEqual(result);
  });

  test.for([["abc"], [{ length: 1 }], [null]])("over %j fails, and names the reference", async ([items]) => {
    const { error } = await play([forEach([react("Never.")])], { items });
    expect(error).toMatchObject({ step: "step-1", message: expect.stringMatching(/@input.items must be a list/) });
  });

  test("runs an agent for each item, and every event says whose it is", async () => {
    const look = await service();
    for (const name of ["Ada", "Bo"]) script(`Greet ${name}`, callsTool(look.name));
    const tools = [{ type: "action", name: look.name, bind: { value: "@item" } }];
    const run = await play([forEach([react("Greet {{item}}", { tools })], { max_concurrency: 2 })], {
      items: ["Ada", "Bo"],
    });
    expect(run.context.results).toMatchObject([{ answer: "Re: Greet Ada" }, { answer: "Re: Greet Bo" }]);
    expect(run.iterations_used).toBe(4);
    expect((await eventsOf(run)).filter(({ step }) => step === "step-1/1/step-1-1")).toMatchObject([
      { event: "workflow_node_start", node_id: "step-1-1" },
      { event: "tool_use", action_input: { value: "Bo" } },
      { event: "tool_result", observation: "Bo" },
      { event: "agent_message", content: "Re: Greet Bo" },
    ]);
  });
});

describe.concurrent("when an item fails", () => {
  test("stop_on_error begins no other, records those in flight, and a retry repeats only the failed one", async () => {
    using slow = await withSlowItem(firstThen(fails(404), { mended: true }));
    const runId = await start([forEach([slow.step("@item")], { max_concurrency: 2 })], ["slow", "bad", "later"]);
    const failed = await ended(app, runId);
    expect(failed).toMatchObject({ status: "failed", error: { step: "step-1/1/step-1-1" } });
    slow.answer();
    await statusWhen(app, runId, ({ steps }) => steps[1].success);
    expect(slow.got().sort()).toEqual(["bad", "slow"]);

    expect((await retried(app, failed)).context.results).toEqual(["slow", { mended: true }, { mended: true }]);
    expect(slow.got().sort()).toEqual(["bad", "bad", "later", "slow"]);
  });

  test("an error's end card that another reaches meanwhile still fails the run after a retry", async () => {
    using slow = await withSlowItem(firstThen(fails(404), {}));
    const definition = graph(
      {
        loop: ["foreach", { items_path: "@input.items", max_concurrency: 2 }],
        bad: ["condition", { condition: { equal: ["@item", "bad"] } }],
        one: slow.card("@item"),
        other: slow.card("@item"),
        sorry: ["end", { status: "error", label: "Too slow." }],
      },
      "start > loop.each > bad.true > one",
      "bad.false > other > sorry",
    );
    const failed = await ended(app, await start(definition, ["slow", "bad"]));
    slow.answer();
    await statusWhen(app, failed.run_id, ({ steps }) => steps.some(({ success }) => success));
    expect((await retried(app, failed)).error).toEqual({
      code: "ended_in_error",
      message: "Too slow.",
      step: "loop/0/sorry",
    });
  });

  test("continue_on_error puts the cause in its place, skips the rest of that item, and goes on", async () => {
    const [picky, echo] = [await service(failsOn(2)), await service()];
    const loop = forEach([picky.step("@item"), echo.step("@item")], { failure_strategy: "continue_on_error" });
    const run = await play([loop], { items: [1, 2, 3] });
    const error = { code: "step_failed", message: expect.stringContaining("404") };
    expect(run).toMatchObject({ status: "completed", context: { results: [1, { error }, 3] } });
    expect(run.steps[0].items).toEqual({ total: 3, finished: 3, failed: 1 });
    expect(echo.got()).toEqual([1, 3]);
  });

  test("in an inner loop that stops, an outer one that goes on gives up that item and its open approval", async () => {
    const picky = await service(failsOn("bad"));
    const body = [onlyIf({ equal: ["@item", "ask"] }, review("Sure?"), picky.step("@item"))];
    const inner = forEach(body, { items_path: "@row", max_concurrency: 2 });
    const outer = forEach([inner], { item_variable_name: "row", failure_strategy: "continue_on_error" });
    const run = await ended(app, await start([outer], [["ask", "bad", "never"], ["good"]]));
    expect(run).toMatchObject({ context: { results: [{ error: {} }, ["good"]] }, pending_approvals: [] });
    expect(picky.got()).toEqual(["bad", "good"]);
  });

  test("for want of a secret, even continue_on_error fails the run, which can then be retried", async () => {
    const keyed = await service(undefined, { headers: { "x-key": "orgconfig:shop_key" } });
    const loop = forEach([keyed.step("@item")], { failure_strategy: "continue_on_error" });
    const failed = await play([loop], { items: [1, 2] });
    expect(failed).toMatchObject({ status: "failed", error: { message: expect.stringContaining("shop_key") } });
    await app.ok("POST", "/org-config", { key: "shop_key", value: "a-secret-value" });
    expect((await retried(app, failed)).context.results).toEqual([1, 2]);
  });
});

describe.concurrent("while one item is slow", () => {
  test("the others go on", async () => {
    using slow = await withSlowItem();
    const items = ["slow", ...upTo(20)];
    const runId = await start([forEach([slow.step("@item")], { max_concurrency: 2 })], items);
    await statusWhen(app, runId, ({ steps }) => steps[0].items.finished === 20);
    slow.answer();
    expect((await ended(app, runId)).context.results).toEqual(items);
  });

  test("another's reviewer is told at once, and each decision reaches its own item", async () => {
    using slow = await withSlowItem();
    const to = newAddress();
    const asking = onlyIf({ in: ["@item", ["yes", "no"]] }, review("Send {{item}}?", { notify: byEmail(to) }));
    const loop = forEach([asking, slow.step("@item")], { max_concurrency: 4, failure_strategy: "continue_on_error" });
    const runId = await start([loop], ["slow", "yes", "no", "a", "b"]);
    await mail.email(to, 1);
    const paused = await statusWhen(app, runId, ({ steps }) => steps[0].items.finished === 2);
    expect(paused.status).toBe("paused");

    for (const { id, question } of paused.pending_approvals.reverse())
      await app.ok("POST", `/approvals/${id}`, { approved: question === "Send yes?" });
    slow.answer();
    const refused = { error: { code: "approval_rejected" } };
    expect((await ended(app, runId)).context.results).toMatchObject(["slow", "yes", refused, "a", "b"]);
    expect(slow.got().sort()).toEqual(["a", "b", "slow", "yes"]);
  });

  test("another that is approved goes on", async () => {
    using slow = await withSlowItem();
    const body = [onlyIf({ equal: ["@item", "asks"] }, review("Send?")), slow.step("@item")];
    const { run_id } = await play([forEach(body, { max_concurrency: 2 })], { items: ["slow", "asks"] });
    await vi.waitUntil(() => slow.got().includes("slow"), { timeout: 30_000 });
    await app.ok("POST", `/agents/${run_id}/resume`, { approved: true });
    await vi.waitUntil(() => slow.got().includes("asks"), { timeout: 2_000 });
  });

  test("another that backed off is tried again", async () => {
    using slow = await withSlowItem(firstThen(fails(429), {}));
    await start([forEach([slow.step("@item")], { max_concurrency: 2 })], ["slow", "busy"]);
    await vi.waitUntil(() => slow.calls().length === 3, { timeout: 2_000 });
  });

  test("a cancel withdraws the open approvals and begins no further item", async () => {
    using slow = await withSlowItem();
    const body = [onlyIf({ equal: ["@item", "asks"] }, review("Send?")), slow.step("@item")];
    const { run_id } = await play([forEach(body, { max_concurrency: 2 })], { items: ["slow", "asks", "never"] });
    await vi.waitUntil(() => slow.calls().length > 0, { timeout: 30_000 });
    await app.ok("POST", `/runs/${run_id}/cancel`);
    slow.answer();

    const run = await statusWhen(app, run_id, ({ steps }) => steps.some(({ success }) => success));
    expect(run).toMatchObject({ status: "cancelled", pending_approvals: [] });
    expect((await eventsOf(run)).at(-1)).toMatchObject({ event: "done", status: "cancelled" });
    expect(slow.got()).toEqual(["slow"]);
  });
});
