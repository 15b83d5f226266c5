import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import type { Wire } from "../support/valid-history.ts";
import { parse } from "../support/world.ts";
import type { History } from "./history.ts";

const TIMEOUT_MS = 6_000;
const GIVE_UP_MS = 180_000;

/** A caller behind a load balancer: each try goes to the next ingress. A body given as a string is sent as it is. */
export function apiOf(urls: string[], apiKey: string, history: History) {
  let tries = 0;

  const ask = (method: string, path: string, body: unknown, headers: object, signal?: AbortSignal) =>
    request(urls[tries++ % urls.length] + path, {
      method,
      headers: { "content-type": "application/json", authorization: `Bearer ${apiKey}`, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      signal,
    });

  /** Undefined if nobody can tell what became of it. */
  async function once(method: string, path: string, body?: unknown, headers = {}) {
    try {
      const response = await ask(method, path, body, headers, AbortSignal.timeout(TIMEOUT_MS));
      const [status, text] = [response.statusCode, await response.body.text()];
      if (status >= 500 && status !== 503) history.surprises.push(`${method} ${path}: ${status} ${text}`);
      // A 500 is an answer: a trace that cannot be folded would give it for ever.
      return status > 500 || status === 429 ? undefined : { status, text, body: parse(text) };
    } catch {
      return undefined;
    }
  }

  /** Tries until it is answered. Any status but these is a surprise. */
  async function send(expected: number[], ...args: Parameters<typeof once>) {
    const giveUpAt = Date.now() + GIVE_UP_MS;
    for (let isRepeat = false; Date.now() < giveUpAt; isRepeat = true) {
      const reply = await once(...args);
      if (reply && !expected.includes(reply.status))
        history.surprises.push(`${args[0]} ${args[1]}: ${reply.status} ${reply.text}`);
      if (reply) return { ...reply, isRepeat };
      await sleep(250);
    }
    throw new Error(`No ingress answered ${args[0]} ${args[1]} in ${GIVE_UP_MS / 1_000} seconds.`);
  }

  async function ok(...args: Parameters<typeof once>): Promise<Wire> {
    const { status, text, body } = await send([200, 201, 202], ...args);
    if (status >= 300) throw new Error(`${args[0]} ${args[1]}: ${status} ${text}`);
    return body;
  }

  /** One try, whose reply may take long: its body, once the headers have come. */
  async function open(method: string, path: string, body?: unknown, signal?: AbortSignal) {
    const response = await ask(method, path, body, {}, signal);
    if (response.statusCode >= 300) history.surprises.push(`${method} ${path}: ${response.statusCode}`);
    return response.body;
  }

  return { send, ok, open };
}

export type Api = ReturnType<typeof apiOf>;
