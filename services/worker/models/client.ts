import { OpenAI } from "openai";
import type { Dispatcher } from "undici";
import { LIMITS } from "../../../shared/limits.ts";
import { type Exchange, exchange, type Outgoing } from "../../../shared/net/exchange.ts";
import { readErrorBody } from "../../../shared/protocols/protocols.ts";

/** Rides along with a request, through the client and down to the transport. */
type Tap = Pick<Outgoing, "onChunk">;
type RequestOptions = Parameters<OpenAI["buildRequest"]>[0] & Tap;
type BuiltRequest = Awaited<ReturnType<OpenAI["buildRequest"]>>;

/** The request or its reply never got through whole. The details stand apart, or the client would reword them. */
export class TransportError extends Error {
  readonly outcome: Exchange;

  constructor(outcome: Exchange) {
    super("no whole reply");
    this.outcome = outcome;
  }
}

/**
 * The `openai` client over Pawl's own transport. That puts every call behind the address guard and under a deadline
 * that covers its body (the client's ends at the headers), and spares it the cost of web streams and header objects.
 * It also keeps what the client reads from the operator's environment out of requests to an organisation's provider.
 */
export class ModelClient extends OpenAI {
  readonly #dispatcher: Dispatcher;
  readonly #headers: Record<string, string>;
  readonly #urls = new Map<string, string>();

  constructor(baseUrl: URL, key: string | undefined, dispatcher: Dispatcher) {
    super({
      baseURL: baseUrl.origin + baseUrl.pathname,
      defaultQuery: Object.fromEntries(baseUrl.searchParams),
      apiKey: key || "none",
      // A retry belongs in the queue, where waiting is free.
      maxRetries: 0,
      logLevel: "off",
    });
    this.#dispatcher = dispatcher;
    this.#headers = {
      "content-type": "application/json",
      "user-agent": "pawl",
      ...(key && { authorization: `Bearer ${key}` }),
    };
  }

  /** Posts JSON and gives the body of a successful reply. Throws an APIError, with a TransportError as its cause if no reply came. */
  async send(path: string, json: Buffer, timeout: number, onChunk?: Tap["onChunk"]): Promise<Buffer> {
    const options = { body: json, timeout, onChunk };
    const response = await this.post(path, options).asResponse();
    return (response as unknown as { whole: Buffer }).whole;
  }

  override async buildRequest({ path, body, timeout = this.timeout, onChunk }: RequestOptions): Promise<BuiltRequest> {
    const url = this.#urls.get(path) ?? this.buildURL(path, undefined);
    this.#urls.set(path, url);
    const req: RequestInit & Tap = { method: "post", body: body as Buffer, onChunk };
    return { req: req as BuiltRequest["req"], url, timeout };
  }

  override async fetchWithTimeout(
    url: unknown,
    init: (RequestInit & Tap) | undefined,
    timeout: number,
  ): Promise<Response> {
    const outcome = await exchange(this.#dispatcher, {
      url: new URL(url as string),
      method: "POST",
      headers: this.#headers,
      body: init?.body as Buffer,
      deadline: Date.now() + timeout,
      maxBytes: LIMITS.modelReplyBytes,
      onChunk: init?.onChunk,
    });
    if (outcome.kind !== "answered") throw new TransportError(outcome);
    const { status, headers, body, incomplete } = outcome;
    const ok = status < 300;
    if (ok && incomplete) throw new TransportError(outcome);

    // As much of a Response as the client reads, which takes the text only of an error.
    const text = async (): Promise<string> => JSON.stringify(readErrorBody(body.toString()));
    return {
      ok,
      status,
      headers: new Map(ok ? [] : Object.entries(headers)),
      text,
      whole: body,
    } as unknown as Response;
  }
}
