import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { runRoutes } from "../api/run-routes.ts";
import type { Json } from "../json.ts";
import type { ApprovalView, StatusView } from "../run/views/schemas.ts";
import { type ClientOptions, type Endpoint, type Given, mayPass, parseReply, send, unexpectedReply } from "./http.ts";
import { sleep } from "./sleep.ts";

type OfCall = { action: string; call_id: string; iteration?: number; step?: string };

interface EventData {
  workflow_node_start: { node_id: string; step?: string };
  tool_use: OfCall & { action_input: Json };
  tool_result: OfCall & { observation: Json; success: boolean };
  approval_requested: ApprovalView;
  approval_resolved: ApprovalView;
  agent_delta: { content: string };
  agent_message: { content: Json; step?: string };
  done: Pick<StatusView, "status" | "error">;
}

/** An `agent_delta` has no id, and is not told again after a break. */
export type RunEvent = {
  [Name in keyof EventData]: { event: Name; data: EventData[Name]; id?: string; run_id: string };
}[keyof EventData];

const EVENTS: Pick<typeof runRoutes.events, "method" | "path"> = { method: "get", path: "/runs/:id/events" };

/** Three of the server's heartbeats. A connection that is silent for longer is dead. */
const SILENCE_MS = 45_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5_000;

/** The run's events up to `done`, each once. The first request is never repeated, since it may start a run. */
export async function* followEvents(
  options: ClientOptions,
  route: Endpoint,
  given: Given,
): AsyncGenerator<RunEvent, void> {
  const { signal } = given;
  let response = await send(options, route, given);
  const runId = route.method === "get" ? String(given.id) : response.headers.get("x-run-id");
  let lastId = given.headers?.["Last-Event-ID"];

  while (response.status !== 204) {
    if (!runId || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
      await response.body?.cancel();
      throw unexpectedReply(options, response, response.headers.get("content-type") ?? "");
    }
    for await (const { event, data, id } of messagesIn(response)) {
      signal?.throwIfAborted();
      lastId = id ?? lastId;
      yield { event, data: parseReply(data), id, run_id: runId } as RunEvent;
      if (event === "done") return;
    }
    response = await reconnect(options, { id: runId, headers: { "Last-Event-ID": lastId }, signal });
  }
}

/** Ends when the connection does, for whatever reason. A message that was cut short is left out. */
async function* messagesIn({ body }: Response): AsyncGenerator<EventSourceMessage> {
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const hangUp = (): Promise<void> => reader.cancel().catch(() => {});
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  try {
    for (;;) {
      const silence = setTimeout(hangUp, SILENCE_MS);
      const chunk = await reader.read().catch(() => undefined);
      clearTimeout(silence);
      if (!chunk || chunk.done) return;
      parser.feed(chunk.value);
      yield* messages.splice(0);
    }
  } finally {
    await hangUp();
  }
}

async function reconnect(options: ClientOptions, given: Given): Promise<Response> {
  const deadline = Date.now() + (options.reconnectSeconds ?? 300) * 1000;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    // At random, so that the listeners of a stopped ingress do not all come back at once.
    await sleep(pause * (0.5 + Math.random() / 2), given.signal);
    try {
      return await send(options, EVENTS, given);
    } catch (error) {
      if (!mayPass(error) || Date.now() >= deadline) throw error;
    }
  }
}
