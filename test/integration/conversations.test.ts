import { beforeEach, describe, expect, test } from "vitest";
import { labProvider, retried } from "../support/agent-loop.ts";
import { startInspectedApp } from "../support/durability.ts";
import { publish } from "../support/family.ts";
import { openStream } from "../support/live.ts";
import { callItem, messageItem, reasoningItem, responds } from "../support/model-wire.ts";
import { answers, asks, callsTools, completes, toolCall } from "../support/replies.ts";
import { expectRefusal, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";
import type { Wire } from "../support/valid-history.ts";
import { fails, latch, type Responder } from "../support/world.ts";

const lines: (object | Responder)[] = [];
const slowTool = latch();
const app = sharedApp({
  replies(request, response) {
    const line = lines.shift();
    return typeof line === "function" ? line(request, response) : line;
  },
  tool: ({ url }) => (url === "/slow" ? slowTool.opened.then(() => "late") : url === "/long" ? "x".repeat(40_000) : 7),
});
beforeEach(() => void lines.splice(0));

const noQuota = fails(402, { error: { message: "Out of credit." } });
/** As a provider that numbers its calls afresh in every reply. */
const calls = (...names: string[]) => callsTools(...names.map((name, n) => ({ ...toolCall(name), id: `call_${n}` })));
const lastRequest = () => app.world.modelRequests.at(-1);
const continuing = (previous?: Wire) => (previous ? `&previous_run_id=${previous.run_id}` : "");

async function chatbot(properties = {}, ...tools: string[]) {
  for (const name of tools) {
    await app.ok("PUT", `/actions/${name}`, { kind: "http", http_method: "GET", url: `${app.world.url}/${name}` });
  }
  return app.workflow({ objective: "{{input.message}}", tools, ...properties });
}

/** One turn of a conversation, in which the model says these lines. */
function say(workflow: string, message: string, previous: Wire, ...said: (object | Responder)[]) {
  lines.push(...said);
  return app.ok("POST", `/workflows/${workflow}/execute?wait=60${continuing(previous)}`, { message });
}

/** What the model was last sent after the system prompt, a line for each message. */
const transcript = (): string[] =>
  lastRequest()
    .body.messages.slice(1)
    .map(({ role, content, tool_calls }) => `${role}: ${content ?? tool_calls.map((call) => call.function.name)}`);

describe("a run with a previous_run_id", () => {
  test("is sent all that was said before, whichever route started each turn, and its iterations are exact", async () => {
    const workflow = await chatbot({}, "look");
    const first = await say(workflow, "One", undefined, calls("look"), completes("First."));

    lines.push(calls("look"), answers("Second."));
    const second = await app.ok("POST", `/agents/execute?${continuing(first)}`, { objective: "Two", tools: ["look"] });

    lines.push(calls("look"), answers("Third."));
    const stream = await openStream(app, `/v1/agents/${workflow}/run`, {
      message: "Three",
      previous_run_id: second.run_id,
    });
    expect((await stream.until()).at(-2)).toMatchObject({ data: { content: "Third." } });

    const looks = ["assistant: look", "tool: 7"];
    expect(transcript()).toEqual([
      ...["user: One", ...looks, "assistant: First."],
      ...["user: Two", ...looks, "assistant: Second."],
      ...["user: Three", ...looks],
    ]);
    expect(await app.status(stream.runId)).toMatchObject({ previous_run_id: second.run_id, total_tokens: 240 });
    const rebuilt = [first.run_id, second.run_id, stream.runId].flatMap((id) =>
      [1, 2].map(async (n) => (await app.ok("GET", `/runs/${id}/iterations/${n}`)).request),
    );
    expect(await Promise.all(rebuilt)).toEqual(app.world.modelRequests.slice(-6).map(({ body }) => body));
  });

  test("is sent a long conversation in order", async () => {
    const workflow = await chatbot();
    const numbers = Array.from({ length: 20 }, (_, n) => `${n}`);
    let previous: Wire;
    for (const n of numbers) previous = await say(workflow, n, previous, answers(`Got ${n}.`));
    expect(transcript()).toEqual(numbers.flatMap((n) => [`user: ${n}`, `assistant: Got ${n}.`]).slice(0, -1));
  });

  test("is sent whole turns under Responses too, and may change protocol on the way", async () => {
    const byChat = await chatbot({}, "look");
    const byResponses = await chatbot(await labProvider(app, { api: "responses" }), "look");
    const looks = responds(reasoningItem("I should look."), callItem("call_0", "look"));
    const first = await say(byChat, "One", undefined, calls("look"), answers("First."));
    const second = await say(
      byResponses,
      "Two",
      first,
      looks,
      responds(callItem("c", "__complete__", { answer: "2." })),
    );
    const third = await say(byResponses, "Three", second, responds(messageItem("Third.")));

    const { input } = lastRequest().body;
    const [one, two] = input.filter(({ type }) => type === "function_call").map(({ call_id }) => call_id);
    const looked = (call_id: string) => [
      { type: "function_call", call_id, name: "look" },
      { type: "function_call_output", call_id, output: "7" },
    ];
    expect(one).not.toBe(two);
    expect(input.slice(1)).toMatchObject([
      ...[{ role: "user", content: "One" }, ...looked(one), { role: "assistant", content: "First." }],
      ...[{ content: "Two" }, reasoningItem("I should look."), ...looked(two), { role: "assistant", content: "2." }],
      { role: "user", content: "Three" },
    ]);
    expect((await app.ok("GET", `/runs/${third.run_id}/iterations/1`)).request).toEqual(lastRequest().body);

    await say(byChat, "Four", third, answers("Fourth."));
    expect(transcript().slice(-3)).toEqual(["user: Three", "assistant: Third.", "user: Four"]);
    expect(lastRequest().text).not.toContain("encrypted_content");
  });

  test("gives each agent its own part, with distinct call ids though the workflow changes between turns", async () => {
    const solo = await chatbot({}, "look");
    const step = (objective: string) => reactDefinition({ objective, tools: ["look"] }).actions[0];
    const duo = await publish(app, "duo", step("Draft {{input.message}}"), step("Check {{input.message}}"));
    const first = await say(duo, "1", undefined, answers("Drafted."), calls("look"), answers("Checked."));
    const second = await say(solo, "2", first, calls("look"), answers("Alone."));
    expect(transcript().slice(0, 3)).toEqual(["user: Draft 1", "assistant: Drafted.", "user: 2"]);

    expect(await say(duo, "3", second, answers("Drafted."), answers("Checked."))).toMatchObject({ success: true });
    expect(transcript().filter((line) => line.startsWith("user"))).toEqual([
      "user: Check 1",
      "user: 2",
      "user: Check 3",
    ]);
  });

  test("is told of each call that a cancel interrupted, even if its result comes in afterwards", async () => {
    const workflow = await chatbot({}, "look", "slow");
    lines.push(callsTools(toolCall("look"), toolCall("slow"), toolCall("__pause_for_human__", { question: "Sure?" })));
    const first = { run_id: await app.submit(workflow, { message: "One" }) };
    const observed = async () => (await app.status(first.run_id)).reasoning_trace.map((row) => row.observation);
    await expect.poll(observed).toContain(7);
    await app.ok("POST", `/runs/${first.run_id}/cancel`);

    const second = await say(workflow, "Two", first, answers("Second."));
    const interrupted = expect.stringMatching(/^tool: .*interrupted/);
    expect(transcript().slice(2)).toEqual(["tool: 7", interrupted, interrupted, "user: Two"]);

    slowTool.open();
    await expect.poll(observed).toContain("late");
    expect((await app.ok("GET", `/runs/${second.run_id}/iterations/1`)).request).toEqual(lastRequest().body);
  });

  test("keeps the previous run as it stood, though that is retried later", async () => {
    const workflow = await chatbot({}, "look");
    const first = await say(workflow, "One", undefined, calls("look"), noQuota);
    const second = await say(workflow, "Two", first, answers("Second."));
    const asked = lastRequest().body;
    lines.push(answers("First, at last."));
    expect(await retried(app, first)).toMatchObject({ status: "completed" });

    await say(workflow, "Three", second, answers("Third."));
    expect(transcript().slice(2)).toEqual(["tool: 7", "user: Two", "assistant: Second.", "user: Three"]);
    expect((await app.ok("GET", `/runs/${second.run_id}/iterations/1`)).request).toEqual(asked);
  });

  test("sees an earlier long result as an excerpt, and is not told to read on where it cannot", async () => {
    const workflow = await chatbot({}, "long");
    const first = await say(workflow, "One", undefined, calls("long"), answers("First."));
    expect(transcript()[2]).toContain("__read_result__");
    await say(workflow, "Two", first, answers("Second."));
    expect(transcript()[2].slice(-80)).toMatch(/x\n\[Truncated: this excerpt is characters 0 to 32000 of 40002\.\]$/);
  });

  test("stores nothing again that an earlier run holds", async () => {
    await using own = await startInspectedApp({ replies: ({ body }) => answers(`Answer ${body.messages.length}.`) });
    const workflow = await own.workflow({ objective: "{{input.message}}" });
    let previous: Wire;
    for (const message of ["Question A", "Question B", "Question C"]) {
      previous = await own.ok("POST", `/workflows/${workflow}/execute?wait=60${continuing(previous)}`, { message });
    }
    const collections = await own.db.collections();
    const stored = JSON.stringify(await Promise.all(collections.map((collection) => collection.find().toArray())));
    expect(stored.match(/Question \w|Answer \d/g).sort()).toEqual([
      ...["Answer 2", "Answer 4", "Answer 6"],
      ...["Question A", "Question B", "Question C"],
    ]);
  });
});

describe("a previous_run_id", () => {
  test("is refused on every route if that run is still going, unknown or another organisation's", async () => {
    const workflow = await chatbot();
    const paused = await say(workflow, "One", undefined, asks("Sure?"));
    const other = await withKey(app, "globex");
    const theirs = await other.workflow();

    for (const [caller, id, run_id, status, words] of [
      [app, workflow, paused.run_id, 409, "still paused"],
      [app, workflow, "run_unknown", 404, "no run"],
      [other, theirs, paused.run_id, 404, "no run"],
    ]) {
      const refusals = await Promise.all([
        caller.send("POST", `/workflows/${id}/execute?previous_run_id=${run_id}`, { message: "Two" }),
        caller.send("POST", `/agents/execute?previous_run_id=${run_id}`, { objective: "Two" }),
        caller.send("POST", `/v1/agents/${id}/run`, { message: "Two", previous_run_id: run_id }),
      ]);
      for (const refusal of refusals) expectRefusal(refusal, status, new RegExp(`^previous_run_id: .*${words}`));
    }
    expect((await app.ok("GET", `/runs?workflow_id=${workflow}`)).data).toHaveLength(1);
    expect((await other.ok("GET", "/runs")).data).toEqual([]);
  });

  /** A failed run, and a request under an Idempotency-Key that has continued it. */
  async function continuedUnderKey() {
    const workflow = await chatbot();
    const first = await say(workflow, "One", undefined, noQuota);
    const send = (previous?: Wire) =>
      app.send(
        "POST",
        `/workflows/${workflow}/execute?wait=60${continuing(previous)}`,
        { message: "Two" },
        { "idempotency-key": "k" },
      );
    lines.push(answers("Second."));
    return { first, send, second: (await send(first)).body };
  }

  test("is part of what an Idempotency-Key stands for", async () => {
    const { first, second, send } = await continuedUnderKey();
    expect((await send(first)).body.run_id).toBe(second.run_id);
    for (const previous of [undefined, second]) expectRefusal(await send(previous), 409, "Idempotency-Key");
  });

  test("does not keep a repeated request from its run, when the previous one is going again", async () => {
    const { first, second, send } = await continuedUnderKey();
    lines.push(asks("Sure?"));
    await retried(app, first);
    expect((await send(first)).body).toMatchObject({ run_id: second.run_id });
  });
});
