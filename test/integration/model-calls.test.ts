import { describe, expect, test } from "vitest";
import { labProvider, lastHistory, orderTool, resumed, urlsCalled } from "../support/agent-loop.ts";
import { startTestApp } from "../support/app.ts";
import { callItem, callPiece, delta, messageItem, reasoningItem, responds, streams } from "../support/model-wire.ts";
import { answers, asks, callsTool, callsTools, completes, says, toolCall } from "../support/replies.ts";

const order = (id: string, more = {}) => ({ ...toolCall("order", { id }), ...more });

describe("a call in an odd form runs", () => {
  test("under an id of its own, when its id is missing, empty, too long or used before", async () => {
    const ids = [undefined, "", "x".repeat(41), "twin", "twin"];
    await using app = await startTestApp({
      replies: [
        callsTools(...ids.map((id, n) => order(`${n}`, { id }))),
        callsTools(order("5", { id: "twin" })),
        answers("Done."),
      ],
      tool: ({ url }) => url,
    });
    await app.run({ tools: [await orderTool(app)] });

    const calls = lastHistory(app).flatMap((message) => message.tool_calls ?? []);
    const results = lastHistory(app).filter(({ role }) => role === "tool");
    expect(new Set(calls.map(({ id }) => id)).size).toBe(6);
    expect(results).toMatchObject(calls.map(({ id }, n) => ({ tool_call_id: id, content: `"/orders/${n}"` })));
    expect(new Set(app.world.toolCalls.map(({ headers }) => headers["idempotency-key"])).size).toBe(6);
  });

  test("with empty arguments, or with an object, and goes back as text", async () => {
    const asObject = order("", { function: { name: "order", arguments: { id: "A1" } } });
    await using app = await startTestApp({ replies: [callsTools(toolCall("ping", ""), asObject), answers("Done.")] });
    await app.run({ tools: [await app.action("ping"), await orderTool(app)] });

    expect(urlsCalled(app).sort()).toEqual(["/orders/A1", "/ping"]);
    expect(lastHistory(app)[0].tool_calls).toMatchObject([
      { function: { arguments: "{}" } },
      { function: { arguments: '{"id":"A1"}' } },
    ]);
  });

  test("without a type, in a reply that finishes with stop", async () => {
    const reply = says({ content: "Looking.", tool_calls: [order("A1", { type: undefined })] }, "stop");
    await using app = await startTestApp({ replies: [reply, answers("Done.")] });

    expect(await app.run({ tools: [await orderTool(app)] })).toMatchObject({ final_answer: "Done." });
    expect(urlsCalled(app)).toEqual(["/orders/A1"]);
    expect(lastHistory(app)[0]).toMatchObject({ content: "Looking.", tool_calls: [{ type: "function" }] });
  });

  test("from streamed pieces with no index, and an empty id after the first", async () => {
    const reply = streams(
      callPiece({ id: "a" }, "order", '{"id":'),
      callPiece({ id: "" }, "", '"A1"}'),
      callPiece({ id: "b" }, "order", ""),
      callPiece({}, undefined, '{"id":"B2"}'),
      delta({}, "tool_calls"),
    );
    await using app = await startTestApp({ replies: [reply, answers("Done.")] });
    await app.run({ ...(await labProvider(app, { stream: true })), tools: [await orderTool(app)] });

    expect(urlsCalled(app).sort()).toEqual(["/orders/A1", "/orders/B2"]);
  });
});

describe("a call does not run, and the model is told why,", () => {
  test("when its name or its arguments are wrong, while the good call beside it runs", async () => {
    const wrong = [
      { name: "shred.all files", args: {}, told: /no tool named "shred.all files".*order/ },
      { name: "", args: {}, told: /no tool named/ },
      { name: "order", args: '{"id": "A', told: /not valid JSON/ },
      { name: "order", args: '{"id":"A"}{"id":"B"}', told: /not valid JSON/ },
      { name: "order", args: '["A"]', told: /must be a JSON object/ },
      { name: "order", args: {}, told: /\bid\b.*required|required.*\bid\b/ },
      { name: "order", args: { id: { $ne: null } }, told: /\bid\b.*must be/ },
      { name: "order", args: { id: "A", force: true }, told: /force/ },
      { name: "__pause_for_human__", args: { options: ["Yes"] }, told: /question/ },
    ];
    await using app = await startTestApp({
      replies: [callsTools(...wrong.map(({ name, args }) => toolCall(name, args)), order("good")), answers("Done.")],
    });
    await app.action("unlisted");
    const run = await app.run({ tools: [await orderTool(app)] });

    expect(run).toMatchObject({ status: "completed", final_answer: "Done." });
    expect(urlsCalled(app)).toEqual(["/orders/good"]);
    expect(lastHistory(app).slice(1, -1)).toMatchObject(
      wrong.map(({ told }) => ({ content: expect.stringMatching(told) })),
    );
    expect(run.reasoning_trace[2]).toMatchObject({ action: "order", action_input: '{"id": "A', success: false });
  });

  test.each([
    ["its action exists but is not the agent's", callsTool("unlisted"), /no tool named "unlisted"/],
    [
      "the reply around it was cut off",
      says({ tool_calls: [order("A"), toolCall("order", '{"i')] }, "length"),
      /cut off/,
    ],
    ["it is one of too many", callsTools(...Array.from({ length: 129 }, (_, n) => order(`${n}`))), /at most 128/],
  ])("when %s", async (_, reply, told) => {
    await using app = await startTestApp({ replies: [reply, answers("Done.")] });
    await app.action("unlisted");

    expect(await app.run({ tools: [await orderTool(app)] })).toMatchObject({ final_answer: "Done." });
    expect(urlsCalled(app)).toEqual([]);
    expect(lastHistory(app).at(-1).content).toMatch(told);
  });
});

describe("what a provider wants back goes back unchanged, also after a pause and from another worker,", () => {
  test("in Chat Completions", async () => {
    const signed = order("A1", { extra_content: { vendor: { signature: "c2ln", "a.b": {} } } });
    const first = { role: "assistant", content: null, reasoning_content: "Check the order.", tool_calls: [signed] };
    const second = { ...asks("Go on?").choices[0].message, reasoning_content: "", reasoning_details: [{ data: "x" }] };
    await using app = await startTestApp({ replies: [says(first), says(second), completes("Done.")] });

    const paused = await app.run({ tools: [await orderTool(app)] });
    expect(lastHistory(app)[0]).toEqual(first);
    expect(paused.reasoning_trace[0].thought).toBe("Check the order.");

    await app.stopWorkers();
    await app.addWorker();
    expect(await resumed(app, paused)).toMatchObject({ final_answer: "Done." });
    expect(lastHistory(app).filter(({ role }) => role === "assistant")).toEqual([first, second]);
  });

  test("in Responses", async () => {
    const first = [reasoningItem("Check the order."), { ...callItem("a", "order", { id: "A1" }), novelty: [1] }];
    const second = [
      messageItem("I must ask.", { id: "msg_1" }),
      callItem("b", "__pause_for_human__", { question: "Go on?" }),
    ];
    const resultOf = (call_id: string) => ({ type: "function_call_output", call_id, output: expect.any(String) });
    await using app = await startTestApp({
      replies: [responds(...first), responds(...second), responds(messageItem("Done."))],
    });

    const paused = await app.run({ ...(await labProvider(app, { api: "responses" })), tools: [await orderTool(app)] });
    expect(lastHistory(app)).toEqual([...first, resultOf("a")]);

    await app.stopWorkers();
    await app.addWorker();
    expect(await resumed(app, paused)).toMatchObject({ final_answer: "Done." });
    expect(lastHistory(app)).toEqual([...first, resultOf("a"), ...second, resultOf("b")]);
  });
});
