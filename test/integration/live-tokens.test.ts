import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { Redis } from "ioredis";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { digestTool, labProvider, orderTool } from "../support/agent-loop.ts";
import { ORG } from "../support/app.ts";
import { chat, openStream, story } from "../support/live.ts";
import { callPiece, delta, messageItem, responds, sse, streams } from "../support/model-wire.ts";
import { answers, asks, callsTool } from "../support/replies.ts";
import { sharedApp } from "../support/scenes.ts";
import { fails, latch, type Responder } from "../support/world.ts";

let replies: (object | Responder)[] = [];
const app = sharedApp({
  replies(request, response) {
    const reply = replies.shift();
    return typeof reply === "function" ? reply(request, response) : reply;
  },
});
beforeEach(() => void app.world.modelRequests.splice(0));

const speaks = (...words: string[]) => streams(...words.map((content) => delta({ content })), delta({}, "stop"));
const streamed = () => app.world.modelRequests.map(({ body }) => body.stream);

async function expectExactIteration(runId: string) {
  const { request } = await app.ok("GET", `/runs/${runId}/iterations/1`);
  expect(request).toEqual(app.world.modelRequests.at(-1)?.body);
}

const textDelta = (text: string) => ({ type: "response.output_text.delta", delta: text });

test.each([
  ["chat", [delta({ content: "Good " })], [delta({ content: "day." }, "stop")]],
  [
    "responses",
    [textDelta("Good ")],
    [textDelta("day."), { type: "response.completed", response: responds(messageItem("Good day.")) }],
  ],
])("over %s, the first tokens arrive while the model is still speaking", async (api, first, rest) => {
  const heard = latch();
  replies = [
    async (_, response) => {
      response.write(sse(...first));
      await heard.opened;
      response.end(sse(...rest));
    },
  ];
  const stream = await chat(app, await app.workflow(await labProvider(app, { api })));
  expect((await stream.until("agent_delta")).at(-1)).toEqual({ event: "agent_delta", data: { content: "Good " } });
  heard.open();

  expect(story(await stream.until())).toEqual(["workflow_node_start", "> Good day.", "agent_message", "done"]);
  expect(streamed()).toEqual([true]);
  await expectExactIteration(stream.runId);
  const replay = await openStream(app, `/runs/${stream.runId}/events`);
  expect(story(await replay.until())).toEqual(["workflow_node_start", "agent_message", "done"]);
});

test("tokens keep their place among the events, without thinking and without an llm tool's text", async () => {
  replies = [
    streams(delta({ content: "One moment." }), callPiece({ id: "a" }, "digest", '{"text":"x"}'), delta({}, "stop")),
    speaks("A digest."),
    speaks("<thi", "nk>Easy.</th", "ink>\n", "Here ", "it is."),
  ];
  const stream = await chat(app, await app.workflow({ tools: [await digestTool(app)] }));
  expect(story(await stream.until())).toEqual([
    "workflow_node_start",
    "> One moment.",
    "tool_use",
    "tool_result",
    "> Here it is.",
    "agent_message",
    "done",
  ]);
  expect(streamed()).toEqual([true, undefined, true]);
});

test("a script provider's text is told too", async () => {
  await app.ok("POST", "/providers", { name: "play", api: "script", replies: ["<think>Hm.</think>As written."] });
  const stream = await chat(app, await app.workflow({ model: "play::any" }));
  expect(story(await stream.until())).toEqual(["workflow_node_start", "> As written.", "agent_message", "done"]);
});

const refuses = (message: string) => fails(400, { error: { message } });

test.each([
  ["a provider with stream: false is not asked to stream", { stream: false }, [], [undefined]],
  ["a server that refuses stream is asked again", {}, [refuses("'stream' is not supported")], [true, undefined]],
  ["so is one that refuses stream_options", {}, [refuses("Unknown field: stream_options")], [true, undefined]],
])("%s", async (_, provider, refusals, asked) => {
  replies = [...refusals, answers("All at once.")];
  const stream = await chat(app, await app.workflow(await labProvider(app, provider)));
  expect(story(await stream.until())).toEqual(["workflow_node_start", "agent_message", "done"]);
  expect(streamed()).toEqual(asked);
  await expectExactIteration(stream.runId);
});

test("a run that nobody watches is not streamed, and nothing is published for it", async () => {
  const redis = new Redis(app.env.REDIS_URL);
  onTestFinished(() => redis.disconnect());
  const channels = new Set<string>();
  redis.on("pmessage", (_, channel) => channels.add(channel.split(":").at(-1) ?? ""));
  const workflow = await app.workflow();
  await redis.psubscribe(`${app.runtime.redis.prefix}:*`);

  replies = [speaks("Streamed unasked.")];
  expect(await app.ok("POST", `/workflows/${workflow}/execute?wait=30`)).toMatchObject({ status: "completed" });
  await vi.waitUntil(() => channels.has("runs"));
  expect([...channels]).toEqual(["runs"]);
  expect(streamed()).toEqual([undefined]);
});

test("every listener gets the tokens from a worker that started after it came, though another has left", async () => {
  replies = [asks("Go on?"), speaks("Going ", "on.")];
  const { run_id } = await app.run();
  const follow = () => openStream(app, `/runs/${run_id}/events`);
  const [leaving, ...staying] = await Promise.all([follow(), follow(), follow()]);
  await leaving.leave();
  await app.stopWorkers();
  await app.addWorker();
  await new Promise((resolve) => app.runtime.signals.listen("watched", resolve));

  await app.ok("POST", `/agents/${run_id}/resume`, { approved: true });
  for (const stream of staying) {
    expect(story(await stream.until()).slice(2)).toEqual(["approval_resolved", "> Going on.", "agent_message", "done"]);
  }
});

test("a listener that reads nothing holds up no run, loses tokens, and later gets every stored event", async () => {
  // More than the kernel buffers between the two ends of a socket.
  const [turns, words] = [8, "word ".repeat(400_000)];
  const look = (id: number) => callPiece({ id: `c${id}` }, "order", `{"id":${id}}`);
  const listening = latch();
  replies = [
    () => listening.opened.then(() => callsTool("order", { id: "first" })),
    ...Array.from({ length: turns }, (_, id) => streams(delta({ content: words }), look(id), delta({}, "stop"))),
    speaks("Done."),
  ];
  const runId = await app.submit(await app.workflow({ tools: [await orderTool(app)] }));
  const request = get(`${app.url}/runs/${runId}/events`, { headers: { "x-org-id": ORG } });
  const [unread] = (await once(request, "response")) as [IncomingMessage];
  listening.open();
  await app.until(runId, "completed");

  const told = await text(unread);
  const count = (pattern: RegExp) => told.match(pattern)?.length;
  expect(count(/"word /g)).toBeGreaterThan(0);
  expect(count(/"word /g)).toBeLessThan(turns);
  const stored = await (await openStream(app, `/runs/${runId}/events`)).until();
  expect(stored).toHaveLength(2 * (turns + 1) + 3);
  expect(told.match(/^id: .*\n.*/gm)).toEqual(stored.map(({ id, event }) => `id: ${id}\nevent: ${event}`));
});
