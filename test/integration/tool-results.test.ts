import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { expect, test } from "vitest";
import { LIMITS } from "../../shared/limits.ts";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, callsTools, says, toolCall } from "../support/replies.ts";
import { toldToModel } from "../support/scenes.ts";
import { fails, latch } from "../support/world.ts";

/** The text of the model's latest excerpt, and the arguments that its mark gives for reading on. */
function latestExcerpt({ body }) {
  const [, text, readOn] = /^(.*)\n\[Truncated[^{]*(\{.*\})?.*\]$/s.exec(body.messages.at(-1).content);
  return { text, readOn: readOn && JSON.parse(readOn) };
}

test("of a 2 MB result the model gets a marked excerpt, and can read on from anywhere", async () => {
  const whole = `a${"😀".repeat(40_000)}${"-".repeat(2_000_000)}the end`;
  const pages: string[] = [];
  const reads = (change) => (request) => {
    const { text, readOn } = latestExcerpt(request);
    pages.push(text);
    return callsTools(...change.map((fields) => toolCall("__read_result__", { ...readOn, ...fields })));
  };
  const farOn = [{ offset: whole.length - 7 }, { offset: whole.length }, { result_id: "made-up" }];
  await using app = await startTestApp({
    replies: [callsTool("dump"), reads([{}]), reads([{}]), reads(farOn), answers("Read.")],
    tool: fails(200, whole),
  });
  const run = await app.run({ tools: [await app.action("dump")] });

  expect(run.status).toBe("completed");
  expect(JSON.stringify(run).length).toBeLessThan(5 * LIMITS.excerptCharacters);
  expect(pages.map((page) => page.isWellFormed() && page.length <= LIMITS.excerptCharacters)).toEqual([
    true,
    true,
    true,
  ]);
  expect(whole.startsWith(pages.join(""))).toBe(true);
  expect(toldToModel(app).slice(3)).toEqual([
    expect.stringMatching(/^the end\n\[[^{]*\]$/),
    expect.stringContaining(`only ${whole.length} characters`),
    expect.stringContaining("no such result"),
  ]);
});

test("a run cannot read another run's result", async () => {
  let theirs = {};
  const remembers = (request) => {
    theirs = latestExcerpt(request).readOn;
    return answers("Done.");
  };
  const borrows = () => callsTool("__read_result__", theirs);
  await using app = await startTestApp({
    replies: [callsTool("dump"), remembers, callsTool("absent"), callsTool("dump"), borrows, answers("Done.")],
    tool: fails(200, "x".repeat(2 * LIMITS.excerptCharacters)),
  });
  const tools = [await app.action("dump")];
  await app.run({ tools });
  await app.run({ tools });
  expect(toldToModel(app).at(-1)).toContain("no such result");
});

test("a tool that never stops sending is cut off, at the size limit or at its deadline", async () => {
  const hungUp = latch();
  function* forEver() {
    for (;;) yield "x".repeat(65_536);
  }
  await using app = await startTestApp({
    replies: [callsTools(toolCall("flood"), toolCall("drip")), answers("Done.")],
    tool: ({ url }, response) =>
      void (url === "/drip" ? response.write("drip") : pipeline(Readable.from(forEver()), response).catch(hungUp.open)),
  });
  const tools = [await app.action("flood"), await app.action("drip", { timeout_ms: 700 })];
  expect(await app.run({ tools })).toMatchObject({ status: "completed" });
  await hungUp.opened;
  const [flood, drip] = toldToModel(app);
  expect(flood.slice(LIMITS.excerptCharacters)).toMatch(new RegExp(`of ${LIMITS.toolReplyBytes}.*incomplete`, "s"));
  expect(drip).toMatch(/^drip\n.*incomplete.*timed out/);
});

test("a run goes on when its history has passed 16 MB, also on a worker that must load it", async () => {
  const thinksAtLength = (n: number) => says({ content: "x".repeat(3_500_000), tool_calls: [toolCall("look", { n })] });
  await using app = await startTestApp({
    replies: [...[1, 2, 3, 4, 5].map(thinksAtLength), asks("Go on?"), answers("Done.")],
  });
  const { run_id } = await app.run({ tools: [await app.action("look", { url: `${app.world.url}/{{n}}` })] });
  await app.stopWorkers();
  await app.addWorker();
  await app.ok("POST", `/agents/${run_id}/resume`, { approved: true });
  await expect.poll(async () => (await app.ok("GET", "/runs")).data).toMatchObject([{ status: "completed" }]);
  expect(app.world.modelRequests.at(-1).text.length).toBeGreaterThan(16 * 1024 * 1024);
});

test("awkward JSON from the input, the model and a tool is stored, shown and passed on intact", async () => {
  const awkward = (id: string) =>
    `{"empty":{},"a.b":1,"$set":{"$gt":""},"nul\\u0000":"\\u0000","__proto__":{"admin":true},"id":${id},"tiny":0.12345678901234567890123}`;
  const [input, args, result] = ["9007199254740993", "-9007199254740995", "18446744073709551617"].map(awkward);
  await using app = await startTestApp({
    replies: [callsTool("save", `{"data":${args},"id":9007199254740997}`), asks("Go on?"), answers("Done.")],
    tool: fails(200, result),
  });
  const save = await app.action("save", {
    http_method: "POST",
    url: `${app.world.url}/save/{{id}}`,
    parameters: { type: "object", properties: { id: { type: "integer" }, data: {}, given: { type: "object" } } },
  });
  const { run_id } = await app.run({ objective: "{{input}}", tools: [{ ...save, bind: { given: "@input" } }] }, input);
  // The last request is built from what was stored.
  await app.stopWorkers();
  await app.addWorker();
  await app.ok("POST", `/agents/${run_id}/resume`, { approved: true });
  const events = await app.send("GET", `/runs/${run_id}/events`);

  expect(app.world.toolCalls).toMatchObject([
    { url: "/save/9007199254740997", text: `{"data":${args},"given":${input}}` },
  ]);
  const [, objective, call, observation] = app.world.modelRequests[2].body.messages;
  expect([objective.content, observation.content]).toEqual([input, result]);
  expect(call.tool_calls[0].function.arguments).toContain(args);
  for (const { text } of [events, await app.send("GET", `/runs/${run_id}/status`)]) {
    for (const json of [input, args, result]) expect(text).toContain(json);
  }
  expect({}).not.toHaveProperty("admin");
});
