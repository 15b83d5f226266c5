import { LRUCache } from "lru-cache";
import type { Dispatchers } from "../../../shared/net/dispatchers.ts";
import { TIMED_OUT } from "../../../shared/net/exchange.ts";
import { byDeadline } from "../by-deadline.ts";
import type { Delivery } from "./deliver.ts";
import type { Address, Question, Session } from "./session.ts";

export type Answer = Delivery & {
  /** It tells why there was no session to ask in, and the question never left. */
  isUnsent?: true;
  /** It says that the session is gone, and was given to a call that may have run before the session went. */
  isInDoubt?: true;
};

/** A session, or what kept it from opening. It is closed when the last who holds it lets go. */
interface Lease {
  opened: Promise<{ session: Session; obstacle?: Delivery }>;
  holders: number;
}

const MAX_SESSIONS = 1_000;
/** A server that is slower to answer a ping is taken to know its session. */
const PING_MS = 2_000;
const TOO_SLOW: Delivery = { exchange: { kind: "unsent", error: new Error(TIMED_OUT) } };

/** A worker's sessions: one for each organisation, address and set of headers, which all its runs share. */
export class McpSessions {
  readonly #dispatchers: Dispatchers;
  readonly #leases = new LRUCache<string, Lease>({ max: MAX_SESSIONS, dispose: (lease) => this.#release(lease) });
  readonly #closing = new Set<Promise<void>>();

  constructor(dispatchers: Dispatchers) {
    this.#dispatchers = dispatchers;
  }

  /** Asks in the session at hand. If the server has forgotten that, it asks in a new one, unless it could act twice. */
  async ask(org: string, address: Address, question: Question, deadline: number): Promise<Answer> {
    const answer = await this.#askOnce(org, address, question, deadline);
    const mayRepeat = answer.isUnsent || !isUnsafe(question);
    return mayRepeat && isForgotten(answer) ? this.#askOnce(org, address, question, deadline) : answer;
  }

  async close(): Promise<void> {
    this.#leases.clear();
    await Promise.all(this.#closing);
  }

  async #askOnce(org: string, address: Address, question: Question, deadline: number): Promise<Answer> {
    const key = JSON.stringify([org, address.url, address.headers]);
    const lease = this.#leases.get(key) ?? this.#open(key, org, address);
    lease.holders++;
    try {
      const opened = await byDeadline(deadline, lease.opened);
      if (!opened || opened.obstacle) return { ...(opened?.obstacle ?? TOO_SLOW), isUnsent: true };
      const answer = await askIn(opened.session, question, deadline);
      if (isForgotten(answer)) this.#drop(key, lease);
      return answer;
    } finally {
      this.#release(lease);
    }
  }

  #open(key: string, org: string, address: Address): Lease {
    // The library is loaded here, so that a worker that calls no server does not pay for it.
    const opened = import("./session.ts").then(async ({ Session }) => {
      const session = new Session(this.#dispatchers.guardedFor(org), address);
      const obstacle = await session.open();
      if (obstacle) this.#drop(key, lease);
      return { session, obstacle };
    });
    // The pool is the first holder.
    const lease: Lease = { opened, holders: 1 };
    this.#leases.set(key, lease);
    return lease;
  }

  #drop(key: string, lease: Lease): void {
    if (this.#leases.peek(key) === lease) this.#leases.delete(key);
  }

  #release(lease: Lease): void {
    if (--lease.holders > 0) return;
    const closing = lease.opened.then(({ session }) => session.close()).catch(() => {});
    this.#closing.add(closing);
    void closing.then(() => this.#closing.delete(closing));
  }
}

const isUnsafe = (question: Question): boolean => question.method === "tools/call" && !question.isSafe;

/** An unsafe call is sent only once, so a ping first finds out whether a session that has lain idle is still known. */
async function askIn(session: Session, question: Question, deadline: number): Promise<Answer> {
  if (!isUnsafe(question) || !session.isKeptByServer) return session.ask(question, deadline);
  if (session.isIdle) {
    const pong = await session.ask({ method: "ping" }, Math.min(Date.now() + PING_MS, deadline));
    if (isForgotten(pong)) return { ...pong, isUnsent: true };
  }
  const answer = await session.ask(question, deadline);
  return isForgotten(answer) ? { ...answer, isInDoubt: true } : answer;
}

/** The protocol says 404. Many servers, the reference one too, say 400 and why. */
function isForgotten(delivery: Delivery): boolean {
  if (!("exchange" in delivery) || delivery.exchange.kind !== "answered") return false;
  const { status, body } = delivery.exchange;
  return status === 404 || (status === 400 && /session|initiali[sz]ed|protocol.?version/i.test(body.toString()));
}
