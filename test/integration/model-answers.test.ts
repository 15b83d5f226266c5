import { describe, expect, test } from "vitest";
import { lastHistory, orderTool, retried, urlsCalled } from "../support/agent-loop.ts";
import { startTestApp } from "../support/app.ts";
import { answers, callsTool, callsTools, completes, says, toolCall } from "../support/replies.ts";

const CALL = '{"name": "order", "arguments": {"id": "A1"}}';

test("a reply that is no answer never passes as one, and the model is told what was wrong", async () => {
  const complete = toolCall("__complete__", { answer: "Half" });
  const odd = [
    { reply: says({ content: "The total is 4" }, "length"), told: /cut off/ },
    { reply: says({ content: null }, "length"), told: /cut off/ },
    { reply: says({ tool_calls: [complete] }, "length"), told: /cut off/ },
    { reply: says({ content: null }), told: /neither an answer nor a tool call/ },
    { reply: answers(" \n"), told: /neither/ },
    { reply: says({ content: "", reasoning_content: "It is 4." }), told: /neither/ },
    { reply: answers("<think>Perhaps 4"), told: /neither/ },
    { reply: says({ content: "I will look.", tool_calls: [] }, "tool_calls"), told: /neither/ },
    { reply: answers(CALL), told: /as text/ },
    { reply: answers(`\`\`\`json\n${CALL}\n\`\`\``), told: /as text/ },
    { reply: answers(`I will look.\n<tool_call>${CALL}</tool_call>`), told: /as text/ },
    { reply: answers(`[TOOL_CALLS][${CALL}]`), told: /as text/ },
    { reply: callsTool("__complete__", {}), told: /answer/ },
    { reply: callsTool("__complete__", '{"answer": "Hal'), told: /not valid JSON/ },
    { reply: completes(" "), told: /answer/ },
    { reply: completes("Sure.", { confidence: 90 }), told: /confidence/ },
  ];
  await using app = await startTestApp({ replies: [...odd.map(({ reply }) => reply), answers("Done.")] });
  const run = await app.run({ tools: [await orderTool(app)], max_iterations: 50, on_stuck: { iterations: 50 } });

  expect(run).toMatchObject({ status: "completed", final_answer: "Done.", iterations_used: odd.length + 1 });
  expect(run.reasoning_trace.slice(0, -1)).toMatchObject(odd.map(() => ({ success: false })));
  const lastWords = app.world.modelRequests.slice(1).map(({ body }) => body.messages.at(-1).content);
  expect(lastWords).toEqual(odd.map(({ told }) => expect.stringMatching(told)));
  expect(urlsCalled(app)).toEqual([]);
});

test("a call written as text is no answer either when a sentence leads up to it, or in another shape", async () => {
  await using app = await startTestApp({
    replies: [
      answers(`I will look it up.\n\`\`\`json\n${CALL}\n\`\`\``),
      answers(`{"type": "function", "function": ${CALL}}`),
      answers("Done."),
    ],
  });
  expect(await app.run({ tools: [await orderTool(app)] })).toMatchObject({ final_answer: "Done." });
});

test("__complete__ beside another call does not end the run before that call's result is read", async () => {
  await using app = await startTestApp({
    replies: [
      callsTools(toolCall("__complete__", { answer: "Guessed." }), toolCall("order", { id: "A1" })),
      completes("Checked."),
    ],
  });
  expect(await app.run({ tools: [await orderTool(app)] })).toMatchObject({ final_answer: "Checked." });
  expect(urlsCalled(app)).toEqual(["/orders/A1"]);
  expect(lastHistory(app).slice(1)).toMatchObject([
    { content: expect.stringContaining("alone") },
    { content: '{"ok":true}' },
  ]);
});

test.each([
  ["a refusal", says({ content: null, refusal: "I cannot help with that." }), "I cannot help with that."],
  [
    "a filtered reply",
    says({ content: "Mix the", tool_calls: [toolCall("order", { id: 1 })] }, "content_filter"),
    "filter",
  ],
])("%s fails the run with the cause, and a retry asks again", async (_, reply, words) => {
  await using app = await startTestApp({ replies: [reply, answers("Done.")] });
  const run = await app.run({ tools: [await orderTool(app)] });

  expect(run).toMatchObject({
    status: "failed",
    success: false,
    final_answer: null,
    error: { code: "model_refused", message: expect.stringContaining(words) },
  });
  expect(await retried(app, run)).toMatchObject({ status: "completed", final_answer: "Done." });
  expect(urlsCalled(app)).toEqual([]);
});

describe("the result", () => {
  test.each([
    ["plain text has no confidence", answers("<think>Easy.</think>\nFour."), { answer: "Four." }],
    [
      "JSON that calls no tool is an answer",
      answers('{"name":"Box","parameters":2}'),
      { answer: '{"name":"Box","parameters":2}' },
    ],
    ["nulls count as left out", completes("Four.", { confidence: null, summary: null }), { answer: "Four." }],
    [
      "a confidence of 0 is kept",
      completes("Five?", { confidence: 0, summary: "Guessed." }),
      { answer: "Five?", confidence: 0, summary: "Guessed." },
    ],
  ])("%s", async (_, reply, result) => {
    await using app = await startTestApp({ replies: [reply] });
    const run = await app.run({ result_key: "sum" });

    expect(run).toMatchObject({ status: "completed", success: true, final_answer: result.answer });
    expect(run.context).toEqual({ sum: { confidence: null, summary: null, ...result } });
  });
});
