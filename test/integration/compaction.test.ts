import { expect, test } from "vitest";
import { answers, callsTools, toolCall } from "../support/replies.ts";
import { sharedApp } from "../support/scenes.ts";
import type { Wire } from "../support/valid-history.ts";
import { fails, type Received, type Responder } from "../support/world.ts";

let scene: {
  turns: number;
  limit?: number;
  summary?: string;
  made?: number;
  refusal?: Responder;
  /** The tokens of each turn's reasoning. */
  thinks?: number[];
};
const isSummary = ({ body }: Received) => !body.tools;

// The world's model also fails any test whose history parts a call from its result.
const app = sharedApp({
  replies(request, response) {
    const tokens = Math.ceil(request.text.length / 4);
    if (tokens > (scene.limit ?? Infinity)) {
      const refuse = scene.refusal ?? fails(400, { error: { code: "context_length_exceeded", message: "Too long." } });
      return refuse(request, response);
    }
    const usage = { prompt_tokens: tokens, completion_tokens: 10, prompt_tokens_details: { cached_tokens: 100 } };
    if (isSummary(request)) return { ...answers(scene.summary ?? `Summary at ${scene.made}.`), usage };
    const n = scene.made++;
    const reply = n < scene.turns ? callsTools(toolCall("page", { n }), toolCall("page", { n: -n })) : answers("Read.");
    const thought = scene.thinks?.[n] ?? 0;
    if (thought) reply.choices[0].message.reasoning_content = "hmm ".repeat(thought);
    return { ...reply, usage: { ...usage, completion_tokens: 10 + thought } };
  },
  tool: ({ url }) => ({ url, text: "word ".repeat(100) }),
});

async function begin(given: typeof scene, provider = {}) {
  scene = { ...given, made: 0 };
  app.world.modelRequests.length = 0;
  await app.ok("PUT", "/providers/small", { base_url: `${app.world.url}/v1`, ...provider });
  await app.ok("PUT", "/actions/page", { kind: "http", http_method: "GET", url: `${app.world.url}/page/{{n}}` });
  return app.workflow({ model: "small::m", tools: ["page"], max_iterations: 100 });
}
const play = (id: string, query = "") => app.ok("POST", `/workflows/${id}/execute?wait=60${query}`, {});

test("near the window old turns are summarised whole, the rest is sent as before, and the trace keeps everything", async () => {
  const run = await play(await begin({ turns: 30 }, { context_window: 3_000 }));
  expect(run).toMatchObject({ status: "completed", iterations_used: 31 });
  expect(run.reasoning_trace).toHaveLength(61);

  const requests = app.world.modelRequests;
  expect(Math.max(...requests.map(({ text }) => text.length / 4))).toBeLessThan(3_000);
  const summaries = requests.filter(isSummary);
  expect(summaries.length).toBeGreaterThan(2);
  expect(summaries.length).toBeLessThan(10);
  expect(run.reasoning_trace.filter(({ compaction }: Wire) => compaction)).toHaveLength(summaries.length);
  expect(summaries[1].body.messages[1].content).toMatch(/Do the job.*Summary at \d+.*Calls page/s);

  for (const [index, request] of requests.entries()) {
    const before = requests[index - 1];
    if (!before || isSummary(request)) continue;
    if (isSummary(before))
      expect(request.body.messages.map(({ role }: Wire) => role).slice(0, 3)).toEqual(["system", "user", "assistant"]);
    else expect(request.text.startsWith(before.text.slice(0, before.text.indexOf('],"tools"')))).toBe(true);
  }
  // Each call is read by a summary or is in the last request.
  const read = [...summaries, requests.at(-1)].map(({ text }) => text).join();
  for (let n = 0; n < 30; n++) expect(read).toContain(`/page/${n}\\"`);

  const turns = requests.filter((request) => !isSummary(request));
  for (const n of [1, 12, 31])
    expect((await app.ok("GET", `/runs/${run.run_id}/iterations/${n}`)).request).toEqual(turns[n - 1].body);
});

test.each([
  { thinks: [0, 0, 0, 0, 950], kept: 1 },
  { thinks: [0, 2_500], kept: 0 },
])("the newest turn's reasoning counts towards the window: $thinks", async ({ thinks, kept }) => {
  const id = await begin({ turns: thinks.length, thinks, limit: 3_000 }, { context_window: 3_000 });
  expect(await play(id)).toMatchObject({ status: "completed" });

  const requests = app.world.modelRequests;
  expect(requests.map(isSummary)).toEqual([...thinks.map(() => false), true, false]);
  expect(requests.at(-1).body.messages.filter(({ reasoning_content }) => reasoning_content)).toHaveLength(kept);
});

test("with no window set, the provider's refusal leads to a summary, also across a conversation", async () => {
  const id = await begin({ turns: 12, limit: 2_000 });
  const first = await play(id);
  expect(first).toMatchObject({ status: "completed", iterations_used: 13 });

  scene.made = 0;
  const before = app.world.modelRequests.length;
  expect(await play(id, `&previous_run_id=${first.run_id}`)).toMatchObject({
    status: "completed",
    iterations_used: 13,
  });
  expect(app.world.modelRequests[before].body.messages[1].content).toContain("Summary at");
});

test("a request that no summary can shorten fails with the cause, and an empty summary loses nothing", async () => {
  expect((await play(await begin({ turns: 1, limit: 50 }))).error).toMatchObject({ code: "context_too_long" });
  expect(app.world.modelRequests).toHaveLength(1);

  const runId = await app.submit(await begin({ turns: 10, summary: " " }, { context_window: 3_000 }));
  await app.world.until(() => app.world.modelRequests.some(isSummary));
  await expect.poll(async () => (await app.status(runId)).backoff?.cause.message).toContain("no summary");
  scene.summary = "Pages were read.";
  await app.until(runId, "completed");
});

test("cached tokens cost their own price", async () => {
  const run = await play(await begin({ turns: 0 }, { prices: { m: { input: 10, output: 0, cached_input: 1 } } }));
  const { usage } = await app.ok("GET", `/runs/${run.run_id}/iterations/1`);
  expect(usage.cached_tokens).toBe(100);
  expect(run.cost_usd).toBeCloseTo(((usage.input_tokens - 100) * 10 + 100) / 1e6, 12);
});

test.each([
  [422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096"],
  [429, "Request too large for m on tokens per min (TPM): Limit 1000, Requested 1200."],
  [413, "Request Entity Too Large"],
])("a refusal with %i and %j leads to a summary too", async (status, message) => {
  const id = await begin({ turns: 3, limit: 1_000, refusal: fails(status, { error: { message } }) });
  expect(await play(id)).toMatchObject({ status: "completed" });
  expect(app.world.modelRequests.some(isSummary)).toBe(true);
});

test("a rate limit that speaks of too many tokens is waited out, also inside a 200", async () => {
  const refusal = () => {
    scene.limit = undefined;
    return { error: { code: 429, message: "Too many tokens, please wait before trying again." } };
  };
  expect(await play(await begin({ turns: 0, limit: 1, refusal }))).toMatchObject({ status: "completed" });
});

test("a request that was too long is not sent again when a rate limit holds its summary back", async () => {
  const id = await begin({ turns: 3, limit: 1_000 }, { requests_per_minute: 240 });
  expect(await play(id)).toMatchObject({ status: "completed" });
  expect(app.world.modelRequests.filter(({ text }) => text.length > 4_000)).toHaveLength(1);
});
