import { expect, test } from "vitest";
import { backingOff, digestTool, ended, labProvider, lastHistory, retried } from "../support/agent-loop.ts";
import { startTestApp } from "../support/app.ts";
import { trickles } from "../support/model-wire.ts";
import { answers, callsTool, says } from "../support/replies.ts";
import { fails, type Responder } from "../support/world.ts";

/** The agent calls `digest` once, which gets these replies, and then it answers. */
const digestGets = (...replies: (object | Responder)[]) =>
  startTestApp({ replies: [callsTool("digest", { text: "{{input.pin}}" }), ...replies, answers("Done.")] });
const rejects = (message: string) => fails(400, { error: { message } });
const LIMITED = { max_tokens: 50, temperature: 0 };
const messages = [{ role: "user", content: "Digest: {{input.pin}}" }];

test("an llm action asks the agent's model within its own limits, and its observation is a string", async () => {
  await using app = await digestGets(answers('<think>Easy.</think>{"n": 1}'));
  const run = await app.run({ tools: [await digestTool(app, LIMITED)] }, { pin: "1234" });

  expect(app.world.modelRequests[1].body).toEqual({ model: "test-model", ...LIMITED, messages });
  expect(run.reasoning_trace[0]).toMatchObject({ observation: '{"n": 1}', success: true });
  expect(run).toMatchObject({ iterations_used: 2, total_tokens: 360 });
});

test("a limit is renamed and a temperature dropped when the model turns them down", async () => {
  await using app = await digestGets(
    rejects("This model takes max_completion_tokens, not max_tokens."),
    rejects("This model has a fixed temperature."),
    answers("Short."),
  );
  const run = await app.run({ tools: [await digestTool(app, LIMITED)] });

  expect(app.world.modelRequests[3].body).toEqual({ model: "test-model", max_completion_tokens: 50, messages });
  expect(run.reasoning_trace[0]).toMatchObject({ observation: "Short.", success: true });
});

test.each([
  ["a cut reply", [says({ content: "It beg" }, "length")], /^It beg\n.*cut off/],
  ["a refusal", [says({ refusal: "Not that." })], /refused.*Not that/],
  ["an empty reply", [answers("")], /empty/],
  ["a rejected request", [rejects("The prompt is too long.")], /too long/],
  [
    "a rejection that dropping a parameter does not mend",
    [rejects("Bad temperature"), rejects("Bad temperature")],
    /Bad/,
  ],
])("%s goes to the agent as a failure", async (_, replies, told) => {
  await using app = await digestGets(...replies);
  const run = await app.run({ tools: [await digestTool(app, LIMITED)] });

  expect(run).toMatchObject({ final_answer: "Done.", reasoning_trace: [{ success: false }, {}] });
  expect(lastHistory(app).at(-1).content).toMatch(told);
});

test.concurrent.each([
  ["action", { timeout_ms: 1_000 }, {}],
  ["provider", { timeout_ms: 3_600_000 }, { timeout_ms: 1_000 }],
])(
  "a reply that trickles past the timeout_ms of its %s goes to the agent as a failure",
  async (_, action, provider) => {
    await using app = await digestGets(trickles);
    const run = await app.run({ tools: [await digestTool(app, { ...action, ...(await labProvider(app, provider)) })] });

    expect(run.reasoning_trace[0]).toMatchObject({ observation: expect.stringContaining("timed out"), success: false });
  },
);

test.concurrent("a 429 parks the call, and the agent sees only its result", async () => {
  await using app = await digestGets(fails(429, "Slow down", { "retry-after": "2" }), answers("Short."));
  const runId = await app.submit(await app.workflow({ tools: [await digestTool(app)] }));

  expect(await backingOff(app, runId)).toMatchObject({
    status: "running",
    backoff: { cause: { code: "rate_limited" } },
  });
  expect((await ended(app, runId)).reasoning_trace[0]).toMatchObject({ observation: "Short." });
  const [, first, second] = app.world.modelRequests;
  expect(second.at - first.at).toBeGreaterThanOrEqual(2_000);
});

test("no quota fails the run, and a retry repeats the call but not the turn that asked for it", async () => {
  await using app = await digestGets(fails(429, { error: { code: "insufficient_quota" } }), answers("Short."));
  const run = await app.run({ tools: [await digestTool(app)] });

  expect(run).toMatchObject({ status: "failed", error: { code: "insufficient_quota" } });
  expect(await retried(app, run)).toMatchObject({
    final_answer: "Done.",
    reasoning_trace: [{ observation: "Short." }, {}],
  });
});
