import { describe, expect, test } from "vitest";
import { resumed, retried } from "../support/agent-loop.ts";
import { callsTool, completes } from "../support/replies.ts";
import { expectRefusal } from "../support/scenes.ts";
import { onlyIf, react, review, step, workshop } from "../support/workflows.ts";
import { fails, type Responder } from "../support/world.ts";

const { app, service, script, publish, play, eventsOf } = workshop();

/** Answers in these ways first, and then with the value that it was sent. */
const atFirst =
  (...responders: Responder[]): Responder =>
  (request, response) =>
    (responders.shift() ?? (({ body }) => body.value))(request, response);

describe.concurrent("references", () => {
  test("of every form keep their type as a whole value, and are text inside a string", async () => {
    const [fetch, send] = [await service(() => [{ sku: "A", stock: 0 }, { sku: "B" }]), await service()];
    const input = { order: { id: 17, paid: false, note: null, tags: ["x"] } };
    const written = {
      whole: ["@input.order.id", "@input.order.paid", "@input.order.note", "@input.order", "@rows.0.stock"],
      count: "@rows.length",
      text: `$\{{input.order.id}} for {{ rows.1.sku }} with {{input.order.tags}}`,
      literal: ["@@input", "me@example.com", 1.5],
      run: "@__run_id",
      now: "@now",
    };
    const run = await play([fetch.step(1, "rows"), send.step(written, "sent")], input);
    const sent = {
      whole: [17, false, null, input.order, 0],
      count: 2,
      text: '$17 for B with ["x"]',
      literal: ["@input", "me@example.com", 1.5],
      run: run.run_id,
      now: run.steps[1].timestamp,
    };
    expect(send.got()).toEqual([sent]);
    expect(run).toMatchObject({ status: "completed", context: { sent }, final_answer: sent, reasoning_trace: [] });
    expect(run.steps).toMatchObject([
      { step: "step-1", type: "call", status: "completed", action: fetch.name, action_input: { value: 1 } },
      { step: "step-2", observation: sent, success: true },
    ]);
  });

  test("are never looked for in an input or in an output", async () => {
    await app.ok("POST", "/org-config", { key: "token", value: "a-secret-value" });
    const echo = await service();
    const sly = ["@input.hidden", "{{input.hidden}}", "orgconfig:token", "@@x"];
    const steps = [echo.step("@input.sly", "first"), echo.step("@first"), react("{{first.1}}"), review("@first.0")];
    const run = await play(steps, { sly, hidden: "found" });
    expect(echo.got()).toEqual([sly, sly]);
    expect(run.context.result.answer).toBe("Re: {{input.hidden}}");
    expect(run.pending_approvals[0].question).toBe("@input.hidden");
  });

  test("reach the end of a long output, and carry a long number unrounded", async () => {
    const long = "x".repeat(100_000);
    const fetch = await service(fails(200, `{"long":"${long}","id":9007199254740993}`));
    const send = await service(() => ({}));
    await play([fetch.step(1, "found"), send.step(["@found.long", "@found.id"])]);
    expect(send.calls()[0].text).toBe(`{"value":["${long}",9007199254740993]}`);
  });

  test("to the input are checked at execute if every run needs them, and otherwise when their step begins", async () => {
    const echo = await service();
    const steps = [echo.step(1), onlyIf({ hasKey: "input.rush" }, echo.step("@input.courier")), echo.step("@input.to")];
    expectRefusal(await app.send("POST", `/workflows/${await publish(steps)}/execute`, {}), 400, /^input.to: [^;]*$/);
    expect(echo.got()).toEqual([]);

    expect(await play(steps, { to: "Oslo" })).toMatchObject({ status: "completed" });
    expect((await play(steps, { to: "Oslo", rush: true })).error).toMatchObject({
      code: "unresolved_reference",
      step: "step-2",
      message: expect.stringContaining("input.courier"),
    });
  });

  test("in a bound argument that also needs an earlier step are not judged at execute", async () => {
    const parameters = { type: "object", properties: { value: { type: "string", pattern: "^A-\\d+$" } } };
    const [echo, strict] = [await service(), await service(undefined, { parameters })];
    const tools = [{ type: "action", name: strict.name, bind: { value: "{{input.shop}}-{{number}}" } }];
    script("Look it up.", callsTool(strict.name));
    await play([echo.step(17, "number"), react("Look it up.", { tools })], { shop: "A" });
    expect(strict.got()).toEqual(["A-17"]);
  });
});

test.concurrent("a search, a model's text and two agents each build on the step before, and the events tell it", async () => {
  const engine = await service(() => ({ results: [{ title: "Tides", url: "https://a.example/", content: "At 6." }] }));
  const url = `${app.world.url}/${engine.name}`;
  await app.ok("POST", "/actions", { action_name: "search", kind: "web_search", engine: "searxng", url });
  await app.ok("POST", "/actions", { action_name: "digest", kind: "llm", template: "Digest {{text}}" });
  script("Re: Digest At 6.", completes("Six.", { confidence: 0.5 }));
  const run = await play([
    step("search", { query: "tides" }, { outputKey: "found" }),
    step("digest", { text: "@found.results.0.snippet" }, { outputKey: "digest" }),
    react("{{digest}}", { result_key: "draft" }),
    react("Check {{draft.answer}} ({{draft.confidence}})"),
  ]);
  expect(run).toMatchObject({
    final_answer: "Re: Check Six. (0.5)",
    iterations_used: 2,
    total_tokens: 360,
    reasoning_trace: [
      { iteration: 1, step: "step-3" },
      { iteration: 2, step: "step-4" },
    ],
  });
  expect((await app.ok("GET", `/runs/${run.run_id}/iterations/2`)).request.messages).toHaveLength(2);
  expect(await eventsOf(run)).toMatchObject([
    { event: "workflow_node_start", node_id: "step-1" },
    { event: "tool_use", action: "search", action_input: { query: "tides" } },
    { event: "tool_result", action: "search", observation: run.context.found },
    { event: "workflow_node_start", node_id: "step-2" },
    { event: "tool_use", action: "digest" },
    { event: "tool_result", observation: "Re: Digest At 6." },
    { event: "workflow_node_start", node_id: "step-3" },
    { event: "agent_message", content: "Six." },
    { event: "workflow_node_start", node_id: "step-4" },
    { event: "agent_message" },
    { event: "done", status: "completed" },
  ]);
});

describe.concurrent("conditions", () => {
  const over = (usd: number) => ({ greaterThan: ["@input.usd", usd] });

  test.for([
    [{ usd: 500 }, "completed", ["paid"]],
    [{ usd: 5 }, "condition_not_met", []],
    [{ usd: "500" }, "condition_not_met", []],
    [{}, "condition_not_met", []],
  ])("the definition's own, given %j, ends the run %s", async ([input, status, sent]) => {
    const echo = await service();
    const run = await play({ condition: over(100), actions: [echo.step("paid")] }, input);
    expect([run.status, run.success, echo.got()]).toEqual([status, status === "completed", sent]);
    if (status !== "completed") expect(await eventsOf(run)).toMatchObject([{ event: "done", status }]);
  });

  test.for([
    [500, ["large", "after"], ["step-1", "step-2"]],
    [50, ["middling", "after"], ["step-1-else", "step-2"]],
    [5, ["after"], ["step-2"]],
  ])("a filter, given %i, runs its step, its onFalse or neither", async ([usd, sent, nodes]) => {
    const echo = await service();
    const choice = onlyIf(over(100), echo.step("large"), onlyIf(over(10), echo.step("middling")));
    const run = await play([choice, echo.step("after")], { usd });
    expect(echo.got()).toEqual(sent);
    expect((await eventsOf(run)).flatMap(({ node_id }) => node_id ?? [])).toEqual(nodes);
  });

  test("a filter that cannot be evaluated runs neither way, but in front of an approval it asks", async () => {
    const echo = await service();
    const run = await play([onlyIf(over(100), echo.step("yes"), echo.step("no"))], { usd: "500" });
    expect(run).toMatchObject({ status: "failed", error: { code: "condition_unknown" } });
    expect(await play([onlyIf(over(100), review("Pay?")), echo.step("paid")])).toMatchObject({ status: "paused" });
    expect(echo.got()).toEqual([]);
  });
});

describe.concurrent("a plain step whose call fails", () => {
  test.for([
    ["a 503 from a safe call", { idempotent: true }, fails(503)],
    ["a 429 from an unsafe one", {}, fails(429)],
  ])("backs off after %s, and sends it again under the same key", async ([, fields, trouble]) => {
    const flaky = await service(atFirst(trouble, trouble), fields);
    const run = await play([flaky.step("through")]);
    expect(run).toMatchObject({ final_answer: "through", steps: [{ attempts: 3 }] });
    const [first, second, third] = flaky.calls();
    expect(second.at - first.at).toBeGreaterThanOrEqual(500);
    expect(third.at - second.at).toBeGreaterThanOrEqual(1_000);
    expect(third.headers["idempotency-key"]).toBe(first.headers["idempotency-key"]);
  });

  test("fails the run with the cause after a 4xx, and a retry goes on from there", async () => {
    const [echo, picky] = [await service(), await service(atFirst(fails(422, "no such order")))];
    const failed = await play([
      echo.step("before", "one"),
      react("Think once."),
      picky.step("@one"),
      echo.step("after"),
    ]);
    const error = { code: "step_failed", step: "step-3", message: expect.stringMatching(/422.*no such order/) };
    expect(failed).toMatchObject({ status: "failed", error, steps: [{}, {}, { status: "failed", error }] });

    expect(await retried(app, failed)).toMatchObject({ status: "completed", iterations_used: 1, total_tokens: 120 });
    expect(echo.got()).toEqual(["before", "after"]);
    expect(picky.got()).toEqual(["before", "before"]);
  });

  test("asks after a 5xx from an unsafe call, and sends it again only when told to", async () => {
    const pay = await service(atFirst(fails(502)));
    const paused = await play([pay.step("paid")]);
    expect(paused.pending_approvals).toMatchObject([{ kind: "unknown_outcome", action: pay.name }]);
    expect(pay.calls()).toHaveLength(1);

    expect(await resumed(app, paused)).toMatchObject({ final_answer: "paid" });
    expect(new Set(pay.calls().map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
  });

  test("fails if that is refused, and a retry asks before it sends anything", async () => {
    const [pay, echo] = [await service(fails(502)), await service()];
    const failed = await resumed(app, await play([pay.step(1), echo.step("after")]), { approved: false });
    expect(failed).toMatchObject({ status: "failed", error: { message: expect.stringContaining("may have taken") } });
    expect(await retried(app, failed)).toMatchObject({ pending_approvals: [{ kind: "unknown_outcome" }] });
    expect([pay.got(), echo.got()]).toEqual([[1], []]);
  });

  test("sends nothing if its arguments do not fit the action", async () => {
    const pay = await service(undefined, { parameters: { properties: { value: { type: "number" } } } });
    const run = await play([pay.step("@input.usd")], { usd: "ten" });
    expect(run).toMatchObject({ status: "failed", error: { message: expect.stringMatching(/value: must be number/) } });
    expect(pay.calls()).toEqual([]);
  });
});

test.concurrent("a waiting run goes on with the steps and actions that it started with", async () => {
  const [edited, deleted] = [await service(), await service()];
  const id = await publish([review("Go on?"), edited.step("old"), deleted.step("still here")]);
  const paused = await app.ok("POST", `/workflows/${id}/execute?wait=30`, {});
  await app.ok("PUT", `/workflows/${id}`, { definition: { actions: [edited.step("new")] }, draft: false });
  await app.ok("PUT", `/actions/${edited.name}`, { kind: "llm", template: "{{value}}" });
  await app.ok("DELETE", `/actions/${deleted.name}`);
  await app.ok("DELETE", `/workflows/${id}`);

  expect(await resumed(app, paused)).toMatchObject({ status: "completed", workflow_version: 1 });
  expect([edited.got(), deleted.got()]).toEqual([["old"], ["still here"]]);
});
