// What the trials of the `bounds` workload stand on.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { messageOf } from "../../../shared/text.ts";
import { answers, callsTools, toolCall } from "../../support/replies.ts";
import { expectSame } from "../agent.ts";
import type { Client } from "../client.ts";

/** An objective that tells the model what to do: call `fetch` so often for so many bytes, and then say so many. */
export interface Order {
  calls?: number;
  fetch?: number | "endless";
  say?: number | "endless";
}

const BLOCK = Buffer.alloc(64 * 1024, "a");

/** That many letters, or letters without end. */
function* letters(count: number | "endless"): Generator<Buffer> {
  for (let left = count === "endless" ? Infinity : count; left > 0; left -= BLOCK.length)
    yield BLOCK.subarray(0, Math.min(left, BLOCK.length));
}

function* modelReply({ messages }: { messages: { role: string; content: string }[] }): Generator<string | Buffer> {
  const { calls = 0, fetch, say = 2 }: Order = JSON.parse(messages.find(({ role }) => role === "user")?.content ?? "");
  if (calls > 0 && messages.filter(({ role }) => role !== "system").length === 1) {
    yield JSON.stringify(callsTools(...Array.from({ length: calls }, () => toolCall("fetch", { bytes: fetch }))));
    return;
  }
  const [start = "", end = ""] = JSON.stringify(answers("…")).split("…");
  yield start;
  yield* letters(say);
  yield end;
}

async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [, place, size] = request.url?.split("/") ?? [];
  const reply =
    place === "v1" ? modelReply((await json(request)) as never) : letters(size === "endless" ? size : Number(size));
  response.setHeader("content-type", place === "v1" ? "application/json" : "text/plain");
  await pipeline(Readable.from(reply), response);
}

/** Starts a model and a tool whose replies have any size, and defines them with the workflow `agent`. Gives what stops them. */
export async function startSizedWorld(api: Client): Promise<() => void> {
  // Pawl hangs up on a reply without end.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => serve(request, response).catch(() => {}));
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4_096 }), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await api.json("/apply", {
    documents: [
      { name: "sized", base_url: `${url}/v1`, stream: false },
      { action_name: "fetch", kind: "http", http_method: "GET", url: `${url}/letters/{{bytes}}`, timeout_ms: 120_000 },
      { name: "agent", definition: agentWith(["fetch"]) },
      { name: "pause", definition: { actions: [{ type: "PbotApproval", properties: { comment: "Go on?" } }] } },
    ],
  });
  return () => server.close().closeAllConnections();
}

export function agentWith(tools: unknown[], more: object = {}): object {
  const properties = { mode: "react", objective: "{{input.order}}", model: "sized::any", tools, ...more };
  return { actions: [{ type: "loop", properties }] };
}

/** Runs a workflow until it rests, and checks how. */
export async function play(api: Client, workflow: string, input: object, status = "completed"): Promise<StatusView> {
  const run = await patiently(() => api.json<StatusView>(`/workflows/${workflow}/execute?wait=240`, input));
  expectSame(`The status of a run of ${workflow}`, [run.status, run.error], [status, undefined]);
  return run;
}

/** Sends a request again after a 429, as Pawl's client does. */
export async function patiently<T>(request: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!messageOf(error).includes("answered 429")) throw error;
      // At random, or those that crowded each other out would come back together for ever.
      await sleep(1_000 + 500 * Math.random());
    }
  }
}

export async function expectRefused(request: Promise<unknown>, status: number, naming: string | number): Promise<void> {
  const message = await request.then(() => "a success", messageOf);
  if (!message.includes(`answered ${status}`) || !message.includes(`${naming}`))
    throw new Error(`Expected ${status}, naming ${naming}. Found ${message.slice(0, 500)}`);
}

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
