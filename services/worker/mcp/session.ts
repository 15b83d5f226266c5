import {
  Client,
  type JSONRPCMessage,
  type RequestOptions,
  StreamableHTTPClientTransport,
  type Tool,
} from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import { asObject, type JsonObject, rounded, toJson } from "../../../shared/json.ts";
import { type Exchange, send } from "../../../shared/net/exchange.ts";
import { messageOf } from "../../../shared/text.ts";
import { VERSION } from "../../../shared/version.ts";
import { type Delivery, deliver } from "./deliver.ts";

/** Where a server is, with the secrets filled in. */
export interface Address {
  url: URL;
  headers: Record<string, string>;
}

interface ToolCall {
  method: "tools/call";
  name: string;
  parameters: JsonObject;
  args: JsonObject;
  idempotencyKey: string;
  /** It is harmless to repeat. */
  isSafe: boolean;
}

export type Question = ToolCall | { method: "tools/list"; cursor?: string } | { method: "ping" };

/** A question on its way through the client, which hands `fetch` nothing of the caller's but headers. */
interface Errand {
  question: Question;
  deadline: number;
  giveUp: AbortController;
  delivery?: Promise<Delivery>;
}

const ERRAND_HEADER = "pawl-errand";
/** For each message that is no question: those of the handshake, a cancellation, the answer to a ping. */
const OTHER_MESSAGE_MS = 15_000;
const FAREWELL_MS = 1_000;
const IDLE_MS = 1_000;
/** The client's own timer only backs up a request's deadline. */
const SLACK_MS = 1_000;

/**
 * The official client, connected to one server in whichever generation of the protocol that speaks. It shakes hands and
 * words the requests. Their responses are taken as they came, since it would refuse a whole list for one odd schema.
 */
export class Session {
  readonly #dispatcher: Dispatcher;
  readonly #address: Address;
  readonly #client = new Client(
    { name: "pawl", version: VERSION },
    // To fulfil a server's request for input, it would send the call again.
    { versionNegotiation: { mode: "auto" }, inputRequired: { autoFulfill: false } },
  );
  readonly #transport: StreamableHTTPClientTransport;
  readonly #errands = new Map<string, Errand>();
  #errandsMade = 0;
  #lastOther: Delivery | undefined;
  #idleAt = 0;

  constructor(dispatcher: Dispatcher, address: Address) {
    this.#dispatcher = dispatcher;
    this.#address = address;
    this.#transport = new StreamableHTTPClientTransport(address.url, {
      fetch: (_, init) => this.#fetch(init ?? {}),
      // This leaves them to `fetch`, which follows none that could take a secret elsewhere.
      redirectPolicy: "follow",
    });
  }

  /** The server has given it an id, and so can forget it. None does under the protocol of 2026. */
  get isKeptByServer(): boolean {
    return Boolean(this.#transport.sessionId);
  }

  /** The server has not responded just now, so it may have restarted or let the session lapse. */
  get isIdle(): boolean {
    return Date.now() >= this.#idleAt;
  }

  /** Gives what stood in the way, if anything did. */
  async open(): Promise<Delivery | undefined> {
    try {
      await this.#client.connect(this.#transport, { timeout: OTHER_MESSAGE_MS + SLACK_MS });
      return undefined;
    } catch (error) {
      const last = this.#lastOther;
      return last && "exchange" in last ? last : { response: { error: { message: messageOf(error) } } };
    }
  }

  /** Sends the question at most once. Never throws. */
  async ask(question: Question, deadline: number): Promise<Delivery> {
    const id = `${++this.#errandsMade}`;
    const errand: Errand = { question, deadline, giveUp: new AbortController() };
    const timeout = Math.max(0, deadline - Date.now()) + SLACK_MS;
    this.#errands.set(id, errand);
    const options = { headers: { [ERRAND_HEADER]: id }, timeout, signal: errand.giveUp.signal };
    const complaint = await this.#request(question, options).then(() => "", messageOf);
    this.#errands.delete(id);
    return errand.delivery ?? { exchange: { kind: "unsent", error: new Error(complaint) } };
  }

  async close(): Promise<void> {
    await this.#transport.terminateSession().catch(() => {});
    await this.#client.close();
  }

  #request(question: Question, options: RequestOptions): Promise<unknown> {
    if (question.method === "ping") return this.#client.request(question, options);
    if (question.method === "tools/list")
      return this.#client.request({ method: question.method, params: { cursor: question.cursor } }, options);
    const { name, parameters, args, idempotencyKey } = question;
    return this.#client.callTool(
      { name, arguments: rounded(args), _meta: { "pawl/idempotency-key": idempotencyKey } },
      // Without a definition it would answer some errors by listing the tools and calling again.
      { ...options, toolDefinition: { name, inputSchema: rounded(parameters) as Tool["inputSchema"] } },
    );
  }

  async #fetch({ method, headers: given, body }: RequestInit): Promise<Response> {
    // A standing stream would hold a connection for news that a pinned list has no use for.
    if (method === "GET") return new Response(null, { status: 405 });
    const { [ERRAND_HEADER]: id, ...own } = Object.fromEntries(new Headers(given));
    const { url } = this.#address;
    const headers = { "user-agent": "pawl", ...this.#address.headers, ...own };
    if (method === "DELETE") {
      await send(this.#dispatcher, { url, method, headers, deadline: Date.now() + FAREWELL_MS, maxBytes: 0 });
      return new Response(null, { status: 204 });
    }
    const message: JsonObject = JSON.parse(body as string);
    const errand = id ? this.#errands.get(id) : undefined;
    if (id && (!errand || errand.delivery)) throw new Error("a request is never sent twice");
    if (errand?.question.method === "tools/call") {
      asObject(message.params).arguments = errand.question.args;
      Object.assign(headers, { "idempotency-key": errand.question.idempotencyKey });
    }
    const route = { url, headers, deadline: errand?.deadline ?? Date.now() + OTHER_MESSAGE_MS };
    const onRequest = (request: JsonObject): void => this.#transport.onmessage?.(rounded(request) as JSONRPCMessage);
    const delivering = deliver(this.#dispatcher, route, message, onRequest);
    if (errand) errand.delivery = delivering;
    const delivery = await delivering;
    if ("response" in delivery) this.#idleAt = Date.now() + IDLE_MS;
    else if (errand) this.#idleAt = 0;
    if (!errand) this.#lastOther = delivery;
    // The client then tells the server that nobody waits any more.
    else if ("exchange" in delivery && isUnfinished(delivery.exchange)) errand.giveUp.abort();
    return asResponse(message, delivery);
  }
}

const isUnfinished = (outcome: Exchange): boolean =>
  outcome.kind === "unanswered" || (outcome.kind === "answered" && outcome.status < 300);

function asResponse({ id, method }: JsonObject, delivery: Delivery): Response {
  if ("response" in delivery)
    return new Response(toJson(delivery.response), {
      headers: { "content-type": "application/json", "mcp-session-id": delivery.sessionId ?? "" },
    });
  const { exchange } = delivery;
  if (exchange.kind !== "answered") throw exchange.error;
  if (exchange.status < 300 && id === undefined) return new Response(null, { status: 202 });
  // An older server may stumble over the question which generation it speaks. A refusal has the client try the older.
  const isStumble = method === "server/discover" && exchange.status === 500;
  const status = isStumble || exchange.status < 400 ? 400 : exchange.status;
  return new Response(exchange.body.toString(), { status });
}
