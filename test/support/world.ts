import { EventEmitter, once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { listen } from "./loopback.ts";
import { historyProblem, type Wire } from "./valid-history.ts";

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  text: string;
  /** The body, if it is JSON. */
  body: Wire;
  at: number;
}

/** What it returns is sent as JSON with status 200. If it returns nothing, the response is its own to write or leave hanging. */
export type Responder = (request: Received, response: ServerResponse) => unknown;

export interface Script {
  /** The model's replies in order, each a body or a responder; or one responder for them all. */
  replies?: (object | Responder)[] | Responder;
  /** Answers every request outside /v1. By default with `{"ok": true}`. */
  tool?: Responder;
}

/** How many turns the model has had in this conversation. */
export const turnOf = ({ body }: Received): number =>
  body.messages.filter(({ role }: Wire) => role === "assistant").length;

export const objectiveOf = ({ body }: Received): string => body.messages[1].content;

/** The tool results in a request to the model. */
export const resultsIn = ({ messages }: Wire): string[] =>
  messages.flatMap(({ role, content }: Wire) => (role === "tool" ? content : []));

export function fails(status: number, body: object | string = "", headers = {}): Responder {
  return (_, response) =>
    void response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
}

/** The outside world on loopback: a model under /v1 that is as strict as a real one, and tools everywhere else. */
export async function startWorld({ replies = [], tool = () => ({ ok: true }) }: Script = {}) {
  const modelRequests: Received[] = [];
  const toolCalls: Received[] = [];
  /** What the model had to turn down. A test's app fails on these when it is disposed of. */
  const problems: string[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);

  const model: Responder = (request, response) => {
    const reply = Array.isArray(replies) ? replies[modelRequests.length - 1] : replies;
    const problem = reply
      ? historyProblem(request.body.messages ?? [])
      : "a model call that the script has no reply for";
    if (!problem) return typeof reply === "function" ? reply(request, response) : reply;
    problems.push(problem);
    return fails(400, { error: { message: problem } })(request, response);
  };

  const server = createServer(async (incoming, response) => {
    const { method = "", url = "", headers } = incoming;
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const request = { method, url, headers, text: body, body: parse(body), at: Date.now() };
    const isModel = url.startsWith("/v1/");
    (isModel ? modelRequests : toolCalls).push(request);
    const answer = (isModel ? model : tool)(request, response);
    arrivals.emit("request");
    const value = await answer;
    if (value !== undefined) response.setHeader("content-type", "application/json").end(JSON.stringify(value));
  });
  server.keepAliveTimeout = 120_000;
  const { host, url } = await listen(server);

  return {
    host,
    url,
    modelRequests,
    toolCalls,
    problems,
    /** Resolves once `condition` holds, checking it at each request. */
    async until(condition: () => boolean) {
      while (!condition()) await once(arrivals, "request");
    },
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
    },
  };
}

export type World = Awaited<ReturnType<typeof startWorld>>;

export function parse(body: string): Wire {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** A promise for a test to keep a responder waiting with. */
export function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
