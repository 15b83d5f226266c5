import { expect, onTestFinished, test, vi } from "vitest";
import { startIngress } from "../../services/ingress/start.ts";
import { apiClient, type Event } from "../support/api.ts";
import { ORG, startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, completes, says, toolCall } from "../support/replies.ts";
import { expectRefusal } from "../support/scenes.ts";
import { fails, latch } from "../support/world.ts";

/** Reads until the stream closes or `last` has come, and leaves the stream open. */
async function read(stream: AsyncGenerator<Event>, last?: string) {
  const events: Event[] = [];
  for (let next = await stream.next(); !next.done; next = await stream.next()) {
    events.push(next.value);
    if (next.value.event === last) break;
  }
  return events;
}

const names = (events: Event[]) => events.map(({ event }) => event);

test("a stream tells the run in order, stays open through a pause, and resumes after any event", async () => {
  const forgery = "one\r\n\r\nevent: done\ndata: {}\n\n";
  await using app = await startTestApp({
    replies: [
      says({ content: "Only a thought.", tool_calls: [toolCall("look", { id: 7 })] }),
      asks("Go on?"),
      completes(forgery),
    ],
    tool: fails(200, '{\r\n\n  "found": true\n}'),
  });
  const look = await app.action("look", { url: `${app.world.url}/{{id}}` });
  const runId = await app.submit(await app.workflow({ tools: [look] }));
  const stream = app.events(runId);
  const events = await read(stream, "approval_requested");
  await app.ok("POST", `/approvals/${events.at(-1).data.id}`, { approved: true });
  events.push(...(await read(stream)));

  expect(events).toMatchObject([
    { event: "workflow_node_start", data: { node_id: expect.any(String) } },
    { event: "tool_use", data: { action: "look", action_input: { id: 7 } } },
    { event: "tool_result", data: { action: "look", observation: { found: true } } },
    { event: "approval_requested", data: { kind: "question", question: "Go on?" } },
    { event: "approval_resolved", data: { approved: true } },
    { event: "agent_message", data: { content: forgery } },
    { event: "done", data: { status: "completed" } },
  ]);
  expect(await read(app.events(runId))).toEqual(events);
  for (const [index, { id }] of events.entries()) {
    expect(await read(app.events(runId, id))).toEqual(events.slice(index + 1));
  }

  const after = (id: string) => app.send("GET", `/runs/${runId}/events`, undefined, { "last-event-id": id });
  // Only this status stops a browser from reconnecting.
  expect(await after(events.at(-1).id)).toMatchObject({ status: 204 });
  expectRefusal(await after("latest"), 400, "Last-Event-ID");
});

test("a client whose ingress stops mid-run gets each later event once from another", async () => {
  const { open, opened } = latch();
  await using app = await startTestApp({
    replies: [callsTool("look"), answers("Found.")],
    tool: () => opened.then(() => ({ found: true })),
  });
  const runId = await app.submit(await app.workflow({ tools: [await app.action("look")] }));
  const leaving = await startIngress(app.runtime);
  const stream = apiClient(leaving.url, { "x-org-id": ORG }).events(runId);
  const before = await read(stream, "tool_use");
  await leaving.stop();
  expect(await read(stream)).toEqual([]);

  const resumed = read(app.events(runId, before.at(-1).id));
  open();
  const after = await resumed;
  expect(names(after)).toEqual(["tool_result", "agent_message", "done"]);
  expect([...before, ...after]).toEqual(await read(app.events(runId)));
});

test("after a retry, the stream goes on past the failure to the run's real end", async () => {
  await using app = await startTestApp({ replies: [fails(401), answers("Done.")] });
  const runId = await app.submit(await app.workflow());
  const [start, failed] = await read(app.events(runId));
  expect(failed).toMatchObject({ event: "done", data: { status: "failed" } });

  await app.ok("POST", `/runs/${runId}/retry`);
  const later = await read(app.events(runId, failed.id));
  expect(later).toMatchObject([{ event: "agent_message" }, { event: "done", data: { status: "completed" } }]);
  expect(await read(app.events(runId))).toEqual([start, ...later]);
});

test("a cancel closes every stream that follows the run", async () => {
  await using app = await startTestApp({ worker: false });
  const runId = await app.submit(await app.workflow());
  const streams = Array.from({ length: 5 }, () => app.events(runId));
  await Promise.all(streams.map((stream) => read(stream, "workflow_node_start")));
  await app.ok("POST", `/runs/${runId}/cancel`);
  for (const stream of streams)
    expect(await read(stream)).toMatchObject([{ event: "done", data: { status: "cancelled" } }]);
});

test("a stream tells proxies to hold nothing back, and is never idle for as long as they allow", async () => {
  await using app = await startTestApp({ worker: false });
  const runId = await app.submit(await app.workflow());
  const { headers, body } = await fetch(`${app.url}/runs/${runId}/events`, { headers: { "x-org-id": ORG } });
  expect(Object.fromEntries(headers)).toMatchObject({
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
  });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toContain("workflow_node_start");

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 20_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  expect((await reader.read()).value).toBe(": waiting\n\n");
  await reader.cancel();
});
