import { stringify } from "lossless-json";
import type { Route } from "../api/route.ts";
import { isObject, type Json, parseJson, RawJson, tryParse } from "../json.ts";
import { messageOf, quote } from "../text.ts";
import { sleep } from "./sleep.ts";

export interface ClientOptions {
  /** The ingress, such as `https://pawl.example.com`. */
  url: string;
  apiKey?: string;
  /** Stands in for a key under `pawl dev`. */
  org?: string;
  /** How long a broken event stream is tried again. Five minutes unless set. */
  reconnectSeconds?: number;
  /** How long a call that gets 429 is tried again. A minute unless set. */
  rateLimitSeconds?: number;
}

/** All that a call needs to know of its route. It holds no schema, so a page can do without them. */
export interface Endpoint extends Pick<Route, "method" | "path"> {
  hasBody?: true;
  /** Absent if the reply is JSON. */
  stream?: Extract<Route["response"], string> | "lines";
}

/** A call that failed. `status` is 0 if no reply came. */
export class PawlError extends Error {
  override readonly name = "PawlError";
  readonly status: number;
  readonly code: string;
  readonly details: Json | undefined;

  constructor(status: number, code: string, message: string, details?: Json) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

/** Whether the same call may succeed later. */
export const mayPass = (error: unknown): error is PawlError =>
  error instanceof PawlError && (error.code === "unreachable" || error.status === 429 || error.status >= 500);

/** The arguments of any call. The other fields are the path's parameters. */
export interface Given {
  query?: Record<string, unknown>;
  body?: unknown;
  headers?: Record<string, string | undefined>;
  signal?: AbortSignal;
  [parameter: string]: unknown;
}

const RAW_JSON = [
  { test: (value: unknown) => value instanceof RawJson, stringify: (raw: unknown) => (raw as RawJson).text },
];

/** `JSON.stringify`, but a RawJson or a bigint is written with all its digits. */
export function stringifyJson(value: unknown, indent?: number): string {
  return stringify(value, undefined, indent, RAW_JSON) ?? "null";
}

/** A tool's reply may nest deeper than a request may. */
export const parseReply = (text: string): Json => parseJson(text, Number.POSITIVE_INFINITY);

function fieldsOf(record: Record<string, unknown> = {}): [string, string][] {
  return Object.entries(record).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
}

function pathOf({ path }: Endpoint, given: Given): string {
  const filled = path.replace(/:(\w+)/g, (_, name: string) => {
    const value = String(given[name] ?? "");
    // No encoding keeps these from leading to another route.
    if (/^\.{0,2}$/.test(value)) throw new PawlError(0, "invalid_request", `${name}: must not be empty, . or ..`);
    return encodeURIComponent(value);
  });
  const query = new URLSearchParams(fieldsOf(given.query)).toString();
  return query ? `${filled}?${query}` : filled;
}

/** Gives the response if it is a success. Only a request that Pawl put off, and so did nothing for, is sent again. */
export async function send(options: ClientOptions, route: Endpoint, given: Given): Promise<Response> {
  const deadline = Date.now() + (options.rateLimitSeconds ?? 60) * 1000;
  for (;;) {
    const response = await sendOnce(options, route, given);
    if (response.ok) return response;
    const error = await errorIn(options, given, response);
    // At random, so that those who were put off together do not come back together.
    const pause = (Number(response.headers.get("retry-after")) || 1) * 1000 * (1 + Math.random() / 2);
    if (error.code !== "rate_limited" || Date.now() + pause > deadline) throw error;
    await sleep(pause, given.signal);
  }
}

function sendOnce(options: ClientOptions, route: Endpoint, given: Given): Promise<Response> {
  const { url, apiKey, org } = options;
  const body = route.hasBody && stringifyJson(given.body ?? {});
  const headers = fieldsOf({
    authorization: apiKey && `Bearer ${apiKey}`,
    "x-org-id": org,
    "content-type": body && "application/json",
    ...given.headers,
  });
  // A redirect that was followed would turn a POST into a GET, whose reply could pass for success.
  const request = { method: route.method.toUpperCase(), headers, body, redirect: "manual" } as const;
  const sending = fetch(url.replace(/\/+$/, "") + pathOf(route, given), { ...request, signal: given.signal });
  return orUnreachable(options, given, sending);
}

async function errorIn(options: ClientOptions, given: Given, response: Response): Promise<PawlError> {
  const text = await orUnreachable(options, given, response.text());
  const reply = tryParse(text, parseReply);
  const { code, message, details } = isObject(reply) && isObject(reply.error) ? reply.error : {};
  if (typeof code !== "string" || typeof message !== "string") return unexpectedReply(options, response, text);
  return new PawlError(response.status, code, message, details);
}

export async function call(options: ClientOptions, route: Endpoint, given: Given): Promise<Json> {
  const response = await send(options, route, given);
  const text = await orUnreachable(options, given, response.text());
  const reply = tryParse(text, parseReply);
  if (reply === undefined) throw unexpectedReply(options, response, text);
  return reply;
}

export function unexpectedReply({ url }: ClientOptions, { status, headers }: Response, text: string): PawlError {
  const what = headers.has("location") ? `a redirect to ${headers.get("location")}` : JSON.stringify(quote(text, 200));
  const message = `${url} answered ${status} with ${what}, which is no reply of Pawl's: check the address.`;
  return new PawlError(status, "unexpected_reply", message);
}

export function orUnreachable<T>({ url }: ClientOptions, { signal }: Given, work: Promise<T>): Promise<T> {
  return work.catch((error: Error) => {
    signal?.throwIfAborted();
    const message = `No reply from Pawl at ${url} (${messageOf(error.cause ?? error)}): check the address, and that it is running.`;
    throw new PawlError(0, "unreachable", message);
  });
}
