// The instant model and HTTP tool. It is a process of its own, so that it counts towards no figure of Pawl's.
import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../support/loopback.ts";
import { answers, asks, says, toolCall } from "../support/replies.ts";
import { lastWords, type Script, type Tally, toolOf } from "./script.ts";
import { now } from "./workload.ts";

interface ChatRequest {
  messages: { role: string; content: string }[];
}

/** Brings a tool result to about 1.1 kB. */
const SCANS = Array.from({ length: 12 }, (_, hour) => ({
  depot: `North yard, gate ${hour + 10}`,
  event: "Sorted for delivery",
  at: `2026-03-01T${hour + 10}:00Z`,
}));

const tallies = new Map<string, Tally>();
const progress = new EventEmitter();
let lastReplies = 0;

function tallyOf(name: string): Tally {
  const tally = tallies.get(name) ?? { requests: [], toolCalls: [] };
  tallies.set(name, tally);
  return tally;
}

async function model({ messages }: ChatRequest, apiKey: string | undefined): Promise<object> {
  const script: Script = JSON.parse(messages.find(({ role }) => role === "user")?.content ?? "");
  const request: Tally["requests"][number] = { at: now(), apiKey };
  if (tallyOf(script.name).requests.push(request) === script.hangsAt) await new Promise(() => {});
  if (script.modelMs) await sleep(script.modelMs);

  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  if (results.length === script.calls) progress.emit(`${++lastReplies}`);
  const reply = replyTo(script, results);
  request.repliedAt = now();
  return reply;
}

function replyTo(script: Script, results: string[]): object {
  const parcel = (index: number): string => `${script.name}.${index}`;
  if (results.length < script.calls) {
    const call = toolCall(toolOf(script), { parcel: parcel(results.length) });
    return says({ content: "On to the next parcel.", tool_calls: [call] }, "tool_calls");
  }
  const wrong = results.findIndex((result, index) => !result.includes(`"${parcel(index)}"`));
  if (wrong >= 0) return answers(`Result ${wrong + 1} is not its call's: ${results[wrong]}`);
  return script.asks ? asks(lastWords(script)) : answers(lastWords(script));
}

function tool(parcel: string): object {
  tallyOf(parcel.slice(0, parcel.indexOf("."))).toolCalls.push(now());
  return { parcel, state: "in transit", scans: SCANS };
}

/** Gives up after a second, because a run that fails never gets its last reply. */
async function awaitLastReplies(count: number): Promise<number> {
  if (lastReplies < count) await once(progress, `${count}`, { signal: AbortSignal.timeout(1_000) }).catch(() => {});
  return lastReplies;
}

async function route(request: IncomingMessage): Promise<unknown> {
  const [, place, detail = ""] = request.url?.split("/") ?? [];
  const apiKey = request.headers.authorization?.replace("Bearer ", "");
  if (place === "v1") return model((await json(request)) as ChatRequest, apiKey);
  if (place === "parcels") return tool(detail);
  if (place === "tallies") return ((await json(request)) as string[]).map(tallyOf);
  if (place === "last-replies") return awaitLastReplies(Number(detail));
  throw new Error(`there is no ${request.url}`);
}

const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  route(request).then(
    (body) => response.setHeader("content-type", "application/json").end(JSON.stringify(body)),
    (error) => response.writeHead(400).end(JSON.stringify({ error: { message: String(error) } })),
  );
});
process.on("disconnect", () => process.exit());
process.send?.((await listen(server)).port);
