import { type Dispatcher, Pool } from "undici";

/** HTTP with one origin. Any reply but a success throws. */
export class Client {
  readonly origin: string;
  readonly #pool: Pool;
  readonly #headers: Record<string, string>;

  constructor(origin: string, headers: Record<string, string> = {}) {
    this.origin = origin;
    this.#pool = new Pool(origin);
    this.#headers = { "content-type": "application/json", ...headers };
  }

  /** A POST if there is a body, and otherwise a GET. Resolves once the headers have come. */
  async open(path: string, body?: string | Buffer, headers = {}): Promise<Dispatcher.ResponseData["body"]> {
    const method = body === undefined ? "GET" : "POST";
    const reply = await this.#pool.request({ method, path, body, headers: { ...this.#headers, ...headers } });
    if (reply.statusCode < 300) return reply.body;
    throw new Error(`${method} ${path} answered ${reply.statusCode}: ${await reply.body.text()}`);
  }

  async text(path: string, body?: string | Buffer, headers = {}): Promise<string> {
    return (await this.open(path, body, headers)).text();
  }

  async json<Reply>(path: string, body?: object): Promise<Reply> {
    return JSON.parse(await this.text(path, JSON.stringify(body)));
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}
