import { describe, expect, test } from "vitest";
import {
  digestTool,
  labProvider,
  lastHistory,
  orderTool,
  resumed,
  retried,
  urlsCalled,
} from "../support/agent-loop.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { callItem, delta, messageItem, responds, streams } from "../support/model-wire.ts";
import { answers, asks, callsTool } from "../support/replies.ts";
import { fails } from "../support/world.ts";

const keysSent = (app: TestApp) => app.world.modelRequests.map(({ headers }) => headers.authorization);
const storeSecret = (app: TestApp, key: string, value: string) => app.ok("POST", "/org-config", { key, value });

describe("a provider", () => {
  test("is sent the alias of a model, at its own path and query", async () => {
    await using app = await startTestApp({ replies: () => answers("Done.") });
    const base_url = `${app.world.url}/v1/team/?api-version=7`;
    await labProvider(app, { base_url, aliases: { big: "maker/large:v2" } });
    for (const model of ["lab::big", "lab::constructor"]) await app.run({ model });

    expect(app.world.modelRequests).toMatchObject([
      { url: "/v1/team/chat/completions?api-version=7", body: { model: "maker/large:v2" } },
      { body: { model: "constructor" } },
    ]);
  });

  test("prices the agent's calls and its llm tools, and one unpriced call makes the cost null", async () => {
    const script = [callsTool("digest", { text: "x" }), answers("Short."), answers("Done.")];
    await using app = await startTestApp({ replies: [...script, ...script] });
    const large = { input: 10, output: 50 };
    const tools = [await digestTool(app, { model: "default::small" })];
    const define = (prices: object) =>
      app.ok("PUT", "/providers/default", {
        name: "default",
        base_url: `${app.world.url}/v1`,
        aliases: { big: "large" },
        prices,
      });

    // Each reply counts 100 tokens in and 20 out.
    await define({ large, small: { input: 1, output: 5 } });
    expect(await app.run({ model: "big", tools })).toMatchObject({ total_tokens: 360, cost_usd: 0.0042 });
    await define({ large });
    expect(await app.run({ model: "big", tools })).toMatchObject({ total_tokens: 360, cost_usd: null });
  });

  test.each([
    [
      "chat",
      "/v1/chat/completions",
      [delta({ content: "Do" }), delta({ content: "ne." }, "stop"), { usage: answers("").usage }],
    ],
    ["responses", "/v1/responses", [{ type: "response.completed", response: responds(messageItem("Done.")) }]],
  ])("streams over %s when told to, usage included", async (api, url, events) => {
    await using app = await startTestApp({ replies: [streams(...events)] });

    const run = await app.run(await labProvider(app, { api, stream: true }));
    expect(run).toMatchObject({ final_answer: "Done.", total_tokens: 120 });
    expect(app.world.modelRequests).toMatchObject([{ url, body: { stream: true } }]);
  });

  test("may change its protocol while a run waits", async () => {
    await using app = await startTestApp({
      replies: [responds(callItem("q", "__pause_for_human__", { question: "Go on?" })), answers("Done.")],
    });
    const paused = await app.run(await labProvider(app, { api: "responses" }));
    await labProvider(app, { api: "chat" });

    expect(await resumed(app, paused)).toMatchObject({ final_answer: "Done." });
    expect(lastHistory(app)).toMatchObject([{ tool_calls: [{ id: "q" }] }, { tool_call_id: "q" }]);
  });

  test("that was deleted fails a waiting run, which a retry finishes once it is back", async () => {
    await using app = await startTestApp({ replies: [asks("Go on?"), answers("Done.")] });
    const paused = await app.run(await labProvider(app));
    await app.ok("DELETE", "/providers/lab");

    expect(await resumed(app, paused)).toMatchObject({ status: "failed", error: { code: "missing_provider" } });
    await labProvider(app);
    expect(await retried(app, paused)).toMatchObject({ final_answer: "Done." });
  });

  test("whose address is a secret fails the run until that secret is an http address", async () => {
    await using app = await startTestApp({ replies: [answers("Done.")] });
    const run = await app.run(await labProvider(app, { base_url: "orgconfig:lab_url" }));
    expect(run.error).toMatchObject({ code: "missing_secret", message: expect.stringContaining("lab_url") });

    for (const address of ["no address", app.world.host.replace("127.0.0.1", "localhost"), `ftp://${app.world.host}`]) {
      await storeSecret(app, "lab_url", address);
      expect((await retried(app, run)).error).toMatchObject({ code: "invalid_url" });
    }
    await storeSecret(app, "lab_url", `${app.world.url}/v1`);
    expect(await retried(app, run)).toMatchObject({ final_answer: "Done." });
  });
});

describe("keys", () => {
  test.each([
    ["the operator has none", { OPENAI_API_KEY: "" }, "OPENAI_API_KEY"],
    ["the operator shares with nobody", { PAWL_SHARED_KEY_ORGS: "" }, "PAWL_SHARED_KEY_ORGS"],
    ["the operator shares with others", { PAWL_SHARED_KEY_ORGS: "acme-2,globex" }, "PAWL_SHARED_KEY_ORGS"],
  ])(
    "a run fails and names the repair when %s, and is retried with the organisation's own",
    async (_, env, setting) => {
      await using app = await startTestApp({ env, replies: [answers("Done.")] });
      const run = await app.run();
      expect(run).toMatchObject({ status: "failed", error: { code: "missing_api_key" } });
      expect(run.error.message).toMatch(new RegExp(`api:llm_api_key.*${setting}`));

      await storeSecret(app, "api:llm_api_key", "sk-acme-own-key\n");
      expect(await retried(app, run)).toMatchObject({ final_answer: "Done." });
      expect(keysSent(app)).toEqual(["Bearer sk-acme-own-key"]);
    },
  );

  test("the operator's goes only to the operator's address, and the default provider's to no other provider", async () => {
    await using app = await startTestApp({
      env: { PAWL_SHARED_KEY_ORGS: "globex, acme" },
      replies: () => answers("Done."),
    });
    await app.run();
    await app.run(await labProvider(app));
    await app.ok("POST", "/providers", { name: "default", base_url: `${app.world.url}/v1/own` });
    await app.run();
    await storeSecret(app, "api:llm_api_key", "sk-acme-own-key");
    await app.run();
    await app.run(await labProvider(app));

    expect(keysSent(app)).toEqual([
      "Bearer sk-operator-key",
      undefined,
      undefined,
      "Bearer sk-acme-own-key",
      undefined,
    ]);
  });

  test("the operator's is not shown to an organisation when the provider quotes it", async () => {
    await using app = await startTestApp({
      replies: [fails(401, { error: { message: "Wrong key sk-operator-key" } })],
    });
    const run = await app.run();

    expect(run.error.message).toContain("Wrong key");
    expect(JSON.stringify([run, app.logs])).not.toContain("sk-operator-key");
  });

  test("a new one reaches a run that waits, whether the provider holds it or names a secret", async () => {
    await using app = await startTestApp({ replies: [asks("One?"), asks("Two?"), answers("Done.")] });
    await storeSecret(app, "lab_key", "sk-first");
    const paused = await app.run(await labProvider(app, { api_key: "orgconfig:lab_key" }));
    await storeSecret(app, "lab_key", "sk-second");
    await resumed(app, paused);
    await labProvider(app, { api_key: "sk-third" });
    await resumed(app, paused);

    expect(keysSent(app)).toEqual(["Bearer sk-first", "Bearer sk-second", "Bearer sk-third"]);
  });
});

describe("a script", () => {
  const define = (app: TestApp, replies: unknown[]) =>
    app.ok("PUT", "/providers/play", { name: "play", api: "script", replies });
  const digest = (text?: string) => ({ name: "digest", arguments: { text } });

  test("plays from its start to each run, serves llm tools in their order, and uses no network", async () => {
    await using app = await startTestApp();
    await define(app, [
      {
        content: "Both.",
        tool_calls: [digest("a"), digest(), { name: "order", arguments: { id: "A1" } }, digest("b")],
      },
      "First.",
      "Second.",
      "Done.",
    ]);
    const tools = [await digestTool(app), await orderTool(app)];

    for (const run of await Promise.all([1, 2].map(() => app.run({ model: "play::any", tools })))) {
      expect(run.reasoning_trace).toMatchObject([
        { thought: "Both.", observation: "First." },
        { success: false },
        { observation: { ok: true } },
        { observation: "Second." },
        { action_input: { answer: "Done." } },
      ]);
    }
    expect(urlsCalled(app)).toEqual(["/orders/A1", "/orders/A1"]);
    expect(app.world.modelRequests).toEqual([]);
  });

  test("that runs out fails the run, which another worker goes on with once it is longer", async () => {
    await using app = await startTestApp();
    const start = { tool_calls: [digest("a")] };
    await define(app, [start]);
    const run = await app.run({ model: "play::any", tools: [await digestTool(app)] });
    expect(run).toMatchObject({ status: "failed", error: { code: "script_exhausted" } });

    await app.stopWorkers();
    await app.addWorker();
    await define(app, [start, "Short."]);
    expect(await retried(app, run)).toMatchObject({
      error: { code: "script_exhausted" },
      reasoning_trace: [{ observation: "Short." }],
    });
    await define(app, [start, "Short.", "Done."]);
    expect(await retried(app, run)).toMatchObject({ final_answer: "Done." });
  });
});
