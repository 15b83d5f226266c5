import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import { traceIdOf } from "../../shared/observe/gen-ai.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { byTurn, firstThen } from "../support/durability.ts";
import { startCollector } from "../support/otlp.ts";
import { spawnWorker } from "../support/processes.ts";
import { answers, asks, callsTool, completes } from "../support/replies.ts";
import { reactDefinition, sharedApp } from "../support/scenes.ts";
import { eventually } from "../support/waiting.ts";
import { fails, objectiveOf, type Responder, startWorld } from "../support/world.ts";

const collector = await startCollector();
afterAll(collector[Symbol.asyncDispose]);
vi.stubEnv("OTEL_BSP_SCHEDULE_DELAY", "10");
beforeEach(() => void vi.stubEnv("OTEL_BSP_SCHEDULE_DELAY", "10"));
afterEach(() => void vi.unstubAllEnvs());

const SCRIPTS: Record<string, Responder> = {
  refund: byTurn(callsTool("refund", { note: "private words" }), completes("Refunded in private.")),
  top: byTurn(callsTool("middle"), answers("Done.")),
  middle: byTurn(callsTool("bottom"), answers("Done.")),
  bottom: byTurn(callsTool("summarise"), answers("Done.")),
  ask: byTurn(asks("Go on?")),
  retry: firstThen(fails(401, { error: { message: "private complaint" } }), answers("Done.")),
};
const replies: Responder = (request, response) =>
  request.body.tools ? (SCRIPTS[objectiveOf(request)] ?? SCRIPTS.refund)(request, response) : answers("A summary.");

const app = sharedApp({ env: collector.env, replies });
const NOTE = { parameters: { type: "object", properties: { note: { type: "string" } } } };

const expectOutline = (runId: string, outline: string[]) =>
  eventually(() => expect(collector.outlineOf(runId)).toEqual(outline));
const spansOf = (runId: string) => collector.spans.filter(({ attributes }) => attributes["pawl.run.id"] === runId);

async function publish({ ok }: TestApp, name: string, tools: object[] = []) {
  await ok("POST", "/workflows", { name, definition: reactDefinition({ objective: name, model: "m", tools }) });
  return async () => (await ok("POST", `/workflows/${name}/execute?wait=60`, {})).run_id;
}

test("a run is one trace across a pause and two workers, and says nothing of what was said", async () => {
  const start = await publish(app, "refund", [await app.action("refund", { ...NOTE, approval: true })]);
  const runId = await start();
  await app.stopWorkers();
  await app.addWorker();
  await app.ok("POST", `/agents/${runId}/resume`, { approved: true });

  await expectOutline(runId, [
    "invoke_agent refund",
    "  chat m",
    "  approval tool",
    "  execute_tool refund",
    "  chat m",
  ]);
  const [root, chat, tool] = ["invoke_agent", "chat", "execute_tool"].map((name) =>
    spansOf(runId).find(({ attributes }) => attributes["gen_ai.operation.name"] === name),
  );
  expect(root).toMatchObject({
    resource: { "service.name": "pawl" },
    attributes: { "gen_ai.agent.name": "refund", "pawl.run.status": "completed", "pawl.run.tokens": 240 },
  });
  expect(Number(BigInt(root.startTimeUnixNano) / 1_000_000n)).toBe(Date.parse((await app.status(runId)).created_at));
  expect(chat.attributes).toMatchObject({
    "gen_ai.provider.name": "default",
    "gen_ai.request.model": "m",
    "gen_ai.response.finish_reasons": ["tool_call"],
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 20,
  });
  expect(tool.attributes["gen_ai.tool.call.id"]).toBe(app.world.toolCalls[0].headers["idempotency-key"]);
  expect(JSON.stringify(collector.spans)).not.toContain("private");
});

test("children and their children are in their parent's trace, each below the call that started it", async () => {
  await app.ok("POST", "/actions", { action_name: "summarise", kind: "llm", template: "Sum it up.", model: "small" });
  await publish(app, "bottom", [{ type: "action", name: "summarise" }]);
  await publish(app, "middle", [{ type: "workflow", name: "bottom" }]);
  const start = await publish(app, "top", [{ type: "workflow", name: "middle" }]);

  await expectOutline(await start(), [
    "invoke_agent top",
    "  chat m",
    "  execute_tool middle",
    "    invoke_agent middle",
    "      chat m",
    "      execute_tool bottom",
    "        invoke_agent bottom",
    "          chat m",
    "          execute_tool summarise",
    "            chat small",
    "          chat m",
    "      chat m",
    "  chat m",
  ]);
});

test("a run that the ingress cancels has its root span, though no worker sees it end", async () => {
  const runId = await (await publish(app, "ask"))();
  await app.ok("POST", `/runs/${runId}/cancel`);

  await expectOutline(runId, ["invoke_agent ask", "  chat m", "  approval question"]);
});

test("a failure is named by its code alone, and a retry sends no id twice", async () => {
  const runId = await (await publish(app, "retry"))();
  await app.ok("POST", `/runs/${runId}/retry`);

  await expectOutline(runId, [
    "invoke_agent retry (provider_unauthorized)",
    "  chat m (provider_unauthorized)",
    "  invoke_agent retry",
    "  chat m",
  ]);
  expect(new Set(spansOf(runId).map(({ spanId }) => spanId)).size).toBe(4);
  expect(JSON.stringify(collector.spans)).not.toContain("private");
});

test("asked for content, it sends each message once, and never a secret", async () => {
  const secret = "hunter2-hunter2";
  const env = { ...collector.env, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true" };
  await using own = await startTestApp({ env, replies });
  await own.ok("POST", "/org-config", { key: "shop:token", value: secret });
  const tools = [await own.action("refund", NOTE)];
  const { run_id } = await own.run(
    { objective: "Use {{input.pasted}}", tools },
    { pasted: `${secret} sk-operator-key` },
  );

  await eventually(() => expect(spansOf(run_id)).toHaveLength(4));
  const [first, tool, second] = spansOf(run_id).map(({ attributes }) => attributes);
  expect(JSON.parse(first["gen_ai.input.messages"])[1]).toEqual({
    role: "user",
    parts: [{ type: "text", content: "Use [redacted] [redacted]" }],
  });
  expect(JSON.parse(first["gen_ai.output.messages"])).toMatchObject([
    { parts: [{ type: "tool_call", name: "refund" }] },
  ]);
  expect(tool).toMatchObject({ "gen_ai.tool.call.arguments": '{"note":"private words"}' });
  expect(JSON.parse(second["gen_ai.input.messages"])).toMatchObject([{ parts: [{ response: '{"ok":true}' }] }]);
  expect(JSON.stringify(collector.spans)).not.toMatch(/hunter2|sk-operator-key/);
});

test("a sampler keeps or drops whole runs", async () => {
  vi.stubEnv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio").stubEnv("OTEL_TRACES_SAMPLER_ARG", "0.5");
  const own = await startTestApp({ env: collector.env, replies: () => answers("Done.") });
  const runIds = await Promise.all(Array.from({ length: 30 }, await publish(own, "sampled")));
  await own[Symbol.asyncDispose]();

  expect(new Set(runIds.map((runId) => spansOf(runId).length))).toEqual(new Set([0, 2]));
});

test("a collector that turns spans down costs a warning, and no run", async () => {
  await using refusing = await startWorld({ tool: fails(403) });
  const env = { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${refusing.url}/traces` };
  await using own = await startTestApp({ env, replies: [answers("Done.")] });

  expect(await own.run()).toMatchObject({ status: "completed" });
  await eventually(() => expect(own.logs.join()).toContain("Spans were lost"));
});

test("a worker sends protobuf with the standard headers, and what it holds when it drains", async () => {
  await using own = await startTestApp({ worker: false, replies: [answers("Done.")] });
  await using worker = await spawnWorker({
    ...own.env,
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.env.OTEL_EXPORTER_OTLP_ENDPOINT,
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=drained",
    OTEL_SERVICE_NAME: "night-shift",
    OTEL_BSP_SCHEDULE_DELAY: "600000",
  });
  const { run_id } = await own.run();
  const sent = () => collector.requests.filter(({ headers }) => headers["x-team"] === "drained");
  expect(sent()).toEqual([]);

  expect(await worker.drain()).toMatchObject({ code: 0 });
  expect(sent()).toMatchObject([{ url: "/v1/traces", headers: { "content-type": "application/x-protobuf" } }]);
  for (const part of [Buffer.from(traceIdOf(run_id), "hex"), "night-shift", "invoke_agent", "chat test-model"])
    expect(sent()[0].body.includes(part), `${part}`).toBe(true);
});
