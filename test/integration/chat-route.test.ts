import { expect, test } from "vitest";
import { chat, openStream } from "../support/live.ts";
import { answers } from "../support/replies.ts";
import { expectRefusal, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";

const app = sharedApp({ replies: ({ body }) => answers(`Asked: ${body.messages[1].content}`) });

test("the published version answers the message, which stays text, in a stream that names its run", async () => {
  const id = await app.workflow({ objective: "{{input.message}}" });
  await app.ok("PUT", `/workflows/${id}`, { definition: reactDefinition({ objective: "The draft." }) });
  const stream = await openStream(app, `/v1/agents/${id}/run`, { message: "What is {{input.message}}?" });
  expect(await stream.until()).toEqual([
    { id: "1", event: "workflow_node_start", data: { node_id: expect.any(String), run_id: stream.runId } },
    { id: "2", event: "agent_message", data: { content: "Asked: What is {{input.message}}?" } },
    { id: "3", event: "done", data: { status: "completed", run_id: stream.runId } },
  ]);
  expect(await app.status(stream.runId)).toMatchObject({ status: "completed" });

  const draft = await openStream(app, `/v1/agents/${id}/run?draft=true`, { message: "Hello" });
  expect((await draft.until())[1]?.data.content).toMatch(/^Asked: The draft\./);
});

test("a repeated Idempotency-Key follows the same run, from the start or from Last-Event-ID", async () => {
  const id = await app.workflow();
  const key = { "idempotency-key": "turn-1" };
  const before = app.world.modelRequests.length;
  const [first, second] = await Promise.all([chat(app, id, key), chat(app, id, key)]);
  const events = await first.until();
  expect(await second.until()).toEqual(events);
  expect(await (await chat(app, id, { ...key, "last-event-id": "1" })).until()).toEqual(events.slice(1));
  expect(app.world.modelRequests).toHaveLength(before + 1);
  expectRefusal(await app.send("POST", `/v1/agents/${id}/run`, { message: "Other" }, key), 409, "Idempotency-Key");
});

test("a request that is refused gets JSON and starts no run", async () => {
  const { id } = await app.ok("POST", "/workflows", { name: "unready", definition: reactDefinition(), draft: true });
  const [path, hello] = [`/v1/agents/${id}/run`, { message: "Hello" }];
  expectRefusal(await app.send("POST", path, hello), 409, "draft=true");
  await app.ok("POST", `/workflows/${id}/publish`);

  expectRefusal(await app.send("POST", path, {}), 400, "message");
  expectRefusal(await app.send("POST", path, { message: "" }), 400, "message");
  expectRefusal(await app.send("POST", path, { ...hello, history: [] }), 400, "history");
  expectRefusal(await app.send("POST", path, hello, { "last-event-id": "latest" }), 400, "Last-Event-ID");
  expectRefusal(await (await withKey(app, "other")).send("POST", path, hello), 404, id);
  expect((await app.ok("GET", `/runs?workflow_id=${id}`)).data).toEqual([]);
});
