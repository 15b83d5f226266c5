import { describe, expect, test } from "vitest";
import { labProvider } from "../support/agent-loop.ts";
import { startInspectedApp } from "../support/durability.ts";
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
import { answers, callsTool, callsTools, completes, toolCall } from "../support/replies.ts";
import { expectRefusal, sharedApp, withKey } from "../support/scenes.ts";
import { eventually } from "../support/waiting.ts";
import { latch } from "../support/world.ts";

const { replies, agent } = cast();
const app = sharedApp({ replies, tool: ({ url }) => ({ url }) });
const save = (name: string, ...actions: object[]) =>
  app.send("PUT", `/workflows/${name}`, { definition: { actions }, draft: false });

describe("a workflow as a tool", () => {
  test("takes the input that it refers to, less what is bound, and its answer is the call's result", async () => {
    const steps = [agent("translator {{input.text}} into {{input.language}}", [completes("Hallo.")])];
    await app.ok("PUT", "/workflows/translate", { description: "Translates.", definition: { actions: steps } });
    const calls = [{}, { text: "{{input.language}}", language: "French" }, { text: "more" }];
    const lines = [...calls.map((args) => callsTool("translate", args)), answers("Done.")];
    const tools = [asTool("translate", { bind: { language: "@input.language" }, max_calls: 1 })];
    const run = await execute(app, await publish(app, "edit", agent("editor", lines, { tools })), {
      language: "German",
    });

    const { name, description, parameters } = promptsOf(app, "editor")[0].tools[0].function;
    expect([name, description, parameters.required]).toEqual(["translate", "Translates.", ["text"]]);
    expect(Object.keys(parameters.properties)).toEqual(["text"]);
    expect(promptsOf(app, "translator").map(({ messages }) => messages[1].content)).toEqual([
      "translator {{input.language}} into German",
    ]);
    expect(toldTo(app, "editor")).toEqual([
      expect.stringMatching(/text/),
      "Hallo.",
      expect.stringMatching(/max_calls/),
    ]);
    expect(await Promise.all(childrenOf(run).map(app.status))).toMatchObject([
      { status: "completed", parent_run_id: run.run_id, workflow_version: 1 },
    ]);
  });

  test("has a long answer shown as an excerpt that can be read on, while a step gets it whole", async () => {
    const essay = `${"word ".repeat(10_000)}The end.`;
    await publish(app, "write", agent("writer", [answers(essay)]));
    const readsOn = ({ body }) => callsTool("__read_result__", /\{"result_id.*?\}/.exec(body.messages[3].content)[0]);
    const reader = agent("reader", [callsTool("write"), readsOn, answers("Read.")], { tools: [asTool("write")] });
    const run = await execute(app, await publish(app, "read", asStep("write", {}, { outputKey: "essay" }), reader));

    expect(run.context.essay).toBe(essay);
    expect(toldTo(app, "reader")).toEqual([
      expect.stringContaining(`Truncated: this excerpt is characters 0 to 32000 of ${essay.length}`),
      expect.stringContaining("The end."),
    ]);
    expect(promptsOf(app, "writer")).toHaveLength(2);
  });
});

describe("a workflow as a step", () => {
  test("hands its last output to the steps after it, and its condition may skip it", async () => {
    await app.action("find", { url: `${app.world.url}/find/{{id}}` });
    const definition = {
      condition: { hasKey: "input.go" },
      actions: [{ type: "find", properties: { id: "@input.id" } }],
    };
    await app.ok("PUT", "/workflows/lookup", { definition });
    const steps = [
      asStep("lookup", "@input.first", { outputKey: "first" }),
      asStep("lookup", { id: "@first.url" }, { outputKey: "skipped" }),
    ];
    const run = await execute(app, await publish(app, "twice", ...steps), { first: { id: 7, go: true } });
    expect(run.context).toEqual({ first: { url: "/find/7" }, skipped: { status: "condition_not_met" } });

    expect(await execute(app, "twice", { first: { go: true } })).toMatchObject({
      status: "failed",
      error: { step: "step-1", message: expect.stringMatching(/lookup.*id/) },
    });
  });

  test("runs a hundred children at once, each once, and keeps their order", async () => {
    const allAsked = latch();
    async function doubles({ body }) {
      if (promptsOf(app, "doubler").length === 100) allAsked.open();
      await allAsked.opened;
      return answers(`${2 * body.messages[1].content.split(" ")[1]}`);
    }
    await publish(app, "double", agent("doubler {{input.n}}", [doubles]));
    await publish(app, "all", forEach("@input.list", asStep("double", { n: "@item" }), { max_concurrency: 100 }));
    const stop = await app.addWorker();
    const list = [...Array(100).keys()];
    const run = await execute(app, "all", { list });
    await stop();

    expect(run).toMatchObject({ final_answer: list.map((n) => `${2 * n}`), total_tokens: 100 * 120 });
    expect(promptsOf(app, "doubler")).toHaveLength(100);
    expect(new Set(childrenOf(run)).size).toBe(100);
  });
});

test("a parent waits with no job or timer, and a worker that never saw it takes it on", async () => {
  await using own = await startInspectedApp();
  await publish(own, "child", review("Go on?"));
  const run = await execute(own, await publish(own, "parent", asStep("child")));
  const [child] = childrenOf(run);

  await eventually(async () => expect(await own.listed("paused")).toEqual([child, run.run_id]));
  await eventually(async () => expect(await own.jobs()).toMatchObject([{ state: "delayed", data: { run: child } }]));
  expect(await own.db.collection("runs").findOne({ _id: run.run_id })).not.toHaveProperty("dueAt");
  await own.stopWorkers();
  await own.approve(run.run_id);
  await own.addWorker();
  await own.until(run.run_id, "completed");
  await eventually(async () => expect(await own.jobs()).toEqual([]));
});

test("a run keeps the children that it started with, though they are edited or deleted before it calls them", async () => {
  const ships = (version: string) => ({ type: "ship", properties: { version } });
  await app.action("ship", { url: `${app.world.url}/ship/{{version}}` });
  await publish(app, "leaf", ships("old"));
  await publish(app, "twig", asStep("leaf"));
  const before = await execute(app, await publish(app, "tree", review("Go on?"), asStep("twig")));
  await publish(app, "leaf", ships("new"));
  const after = await execute(app, "tree");
  for (const path of ["/workflows/leaf", "/workflows/twig", "/actions/ship"]) await app.ok("DELETE", path);

  for (const { run_id } of [before, after]) {
    await app.ok("POST", `/agents/${run_id}/resume`, { approved: true });
    await app.until(run_id, "completed");
  }
  expect(callsTo(app, "ship").map(({ url }) => url)).toEqual(["/ship/old", "/ship/new"]);
  expectRefusal(await app.send("POST", "/workflows/tree/execute", {}), 400, 'no workflow "twig"');
});

test("tokens and cost add up through every level, and one unpriced model makes the cost unknown", async () => {
  const priced = await labProvider(app, { prices: { m1: { input: 1_000, output: 5_000 } } });
  const calls = (...names: string[]) => [callsTools(...names.map((name) => toolCall(name))), answers("Done.")];
  await publish(app, "clerk", agent("clerk", [answers("Done.")], priced));
  await publish(app, "manager", agent("manager", calls("clerk", "clerk"), { ...priced, tools: [asTool("clerk")] }));
  await publish(app, "boss", agent("boss", calls("manager"), { ...priced, tools: [asTool("manager")] }));

  const run = await execute(app, "boss");
  expect(run).toMatchObject({ iterations_used: 2, total_tokens: 6 * 120, cost_usd: 1.2 });
  expect(await app.status(childrenOf(run)[0])).toMatchObject({ total_tokens: 4 * 120, cost_usd: 0.8 });
  await publish(app, "clerk", agent("clerk", [answers("Done.")]));
  expect(await execute(app, "boss")).toMatchObject({ total_tokens: 6 * 120, cost_usd: null });
});

describe("what is refused", () => {
  test("a child that is missing, unpublished or another organisation's, or an input that lacks a field", async () => {
    await publish(await withKey(app, "globex"), "theirs", review("Go on?"));
    await app.ok("POST", "/workflows", { name: "unready", draft: true, definition: { actions: [review("Go on?")] } });
    await publish(app, "needy", review("Pay {{input.usd}}?"));

    expectRefusal(await save("caller", asStep("theirs")), 400, /actions\.0\.properties\.name: .*no workflow "theirs"/);
    expectRefusal(await save("caller", agent("x", [], { tools: [asTool("unready")] })), 400, "not published");
    expectRefusal(await save("caller", asStep("needy")), 400, "properties.input.usd: is required");
  });

  test("a cycle, by name or by id, is shown when it would be published", async () => {
    await publish(app, "hen", review("Go on?"));
    await publish(app, "egg", asStep("hen"));
    const { id } = await app.ok("GET", "/workflows/hen");

    expectRefusal(await save("hen", asStep("egg")), 400, "hen → egg → hen");
    for (const self of ["hen", id]) expectRefusal(await save("hen", asStep(self)), 400, "hen → hen");
  });

  test("a fifth level of children, also when it is added at the bottom", async () => {
    await publish(app, "level4", agent("bottom", [answers("Deep.")]));
    for (const level of [3, 2, 1, 0]) await publish(app, `level${level}`, asStep(`level${level + 1}`));
    expect(await execute(app, "level0")).toMatchObject({ final_answer: "Deep.", total_tokens: 120 });

    const tooDeep = "more than 4 levels deep";
    expectRefusal(await save("above", asStep("level0")), 400, tooDeep);
    expectRefusal(
      await app.send("POST", "/agents/execute", { objective: "Go.", tools: [asTool("level0")] }),
      400,
      tooDeep,
    );
    await publish(app, "level4", asStep(await publish(app, "level5", review("Go on?"))));
    expectRefusal(await app.send("POST", "/workflows/level0/execute", {}), 400, tooDeep);
  });

  test("a child's twenty-sixth child: a model is told, and a step fails", async () => {
    await publish(app, "drone", { ...review("Never."), filter: { condition: { hasKey: "input.never" } } });
    const swarm = callsTools(...Array.from({ length: 26 }, () => toolCall("drone")));
    await publish(app, "queen", agent("queen", [swarm, answers("Done.")], { tools: [asTool("drone")] }));
    await publish(app, "hive", forEach("@input.list", asStep("drone"), { max_concurrency: 26 }));
    const steps = [asStep("queen"), asStep("hive", { list: [...Array(26).keys()] })];
    const run = await execute(app, await publish(app, "keeper", ...steps));

    const limit = expect.stringContaining("limit of 25 child runs");
    expect(toldTo(app, "queen")).toEqual([...Array(25).fill("null"), limit]);
    expect(run).toMatchObject({ status: "failed", error: { message: limit } });
    for (const child of childrenOf(run)) expect(childrenOf(await app.status(child))).toHaveLength(25);
  });
});
