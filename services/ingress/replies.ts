import { pipeline } from "node:stream/promises";
import type { ErrorRequestHandler, Response } from "express";
import type { Route } from "../../shared/api/route.ts";
import { HTTP_STATUS, invalid, Refusal } from "../../shared/errors.ts";
import { toJson } from "../../shared/json.ts";
import type { Html } from "../../shared/review/html.ts";
import { HEAVY_BYTES } from "../../shared/room.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { isStoreError } from "../../shared/store/mongo.ts";
import { messageOf, quote } from "../../shared/text.ts";
import { messagePage, PAGE_HEADERS } from "./pages/layout.ts";

function send(response: Response, text: string, headers: Record<string, string>): void {
  // As bytes, a long reply waits for a slow client outside the heap.
  const body = text.length < HEAVY_BYTES ? text : Buffer.from(text);
  const always = { "content-length": Buffer.byteLength(body), "x-content-type-options": "nosniff" };
  response.writeHead(response.statusCode, { ...headers, ...always }).end(body);
}

/** Undefined is sent as no body at all. */
export function sendJson(response: Response, value: unknown): void {
  send(response, value === undefined ? "" : toJson(value), { "content-type": "application/json; charset=utf-8" });
}

const LINES_HEADERS = { "content-type": "application/x-ndjson; charset=utf-8", "x-content-type-options": "nosniff" };
const CHUNK_CHARACTERS = 64 * 1024;
/** A client that takes nothing for this long is cut off. */
const STALL_MS = 120_000;

/** Takes the values no faster than the client reads them. If they fail, the reply is broken off and never looks whole. */
export async function sendLines(response: Response, values: AsyncIterable<unknown>): Promise<void> {
  async function* chunks(): AsyncGenerator<string> {
    let chunk = "";
    for await (const value of values) {
      chunk += `${toJson(value)}\n`;
      if (chunk.length < CHUNK_CHARACTERS) continue;
      yield chunk;
      chunk = "";
    }
    yield chunk;
  }
  await pipeline(chunks, response.setTimeout(STALL_MS).writeHead(200, LINES_HEADERS)).catch((error) => {
    if (error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  });
}

export function sendPage(response: Response, page: Html): void {
  send(response, page.markup, PAGE_HEADERS);
}

const OWN_FAULT = {
  code: "internal_error",
  message: "Pawl hit a fault of its own. Its log has the details.",
  details: undefined,
};

export function answerError({ log }: Runtime, route?: Route): ErrorRequestHandler {
  return function answer(error, { method }, response, _next) {
    const refusal = asRefusal(error);
    // The route's pattern and never the path, which may hold a link's token.
    const where = { method, route: route?.path };
    if (!refusal) log.error({ ...where, err: error }, "a request failed");
    if (isStoreError(error)) log.warn(where, `MongoDB failed a request: ${messageOf(error)}`);
    if (response.headersSent) return void response.destroy();

    const { code, message, details } = refusal ?? OWN_FAULT;
    response.status(refusal ? HTTP_STATUS[refusal.code] : 500);
    if (code === "unavailable") response.setHeader("retry-after", "2");
    if (code === "rate_limited") response.setHeader("retry-after", "1");
    if (code === "unauthorized") response.setHeader("www-authenticate", "Bearer");
    if (route?.response !== "page") sendJson(response, { error: { code, message, details } });
    else if (response.statusCode < 500) sendPage(response, messagePage("This did not work", message));
    else
      sendPage(
        response,
        messagePage("Please try again", "The server is having trouble. Open the link again in a moment."),
      );
  };
}

function asRefusal(error: Error & { status?: number }): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (isStoreError(error)) {
    return new Refusal(
      "unavailable",
      "MongoDB is unavailable. Send the request again shortly, with the same Idempotency-Key if it had one.",
    );
  }
  // What is left with a status comes from Express: a path that it could not read.
  return error.status && error.status < 500
    ? invalid({ field: "request", message: quote(error.message, 200) })
    : undefined;
}
