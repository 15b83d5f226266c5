import type { IncomingMessage } from "node:http";
import { LRUCache } from "lru-cache";
import { SCOPES, type Scope } from "../../shared/api/route.ts";
import { invalid, Refusal } from "../../shared/errors.ts";
import { ORG_ID, ORG_ID_RULE } from "../../shared/ids.ts";
import { isLoopback } from "../../shared/net/allow-list.ts";
import type { Actor } from "../../shared/run/entries.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import type { Rates } from "./rates.ts";

export interface Caller {
  org: string;
  scopes: readonly string[];
  /** How the trace names it. */
  actor: Actor;
}

/** A revoked key stops working within this time. */
const KEY_TTL_MS = 2_000;
const FORWARDING_HEADER = /^(forwarded|via|x-forwarded-.*|x-real-ip|x-original-.*|cf-connecting-ip|true-client-ip)$/;
const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;

/** Finds out who is calling, and whether they may. */
export class Gatekeeper {
  readonly #keyless: boolean;
  readonly #callers: LRUCache<string, Caller>;
  readonly #rates: Rates;

  constructor({ config, store }: Runtime, rates: Rates) {
    this.#rates = rates;
    this.#keyless = config.keyless ?? false;
    this.#callers = new LRUCache<string, Caller>({
      max: 10_000,
      ttl: KEY_TTL_MS,
      ignoreFetchAbort: true,
      async fetchMethod(key) {
        const found = await store.keys.findLive(key);
        if (!found) throw unauthorized("The API key is unknown or revoked");
        return { org: found.org, scopes: found.scopes, actor: { by: found._id, channel: "api" } };
      },
    });
  }

  async admit(request: IncomingMessage, scope: Scope): Promise<Caller> {
    const { authorization, "x-org-id": org } = request.headers;
    const caller = authorization === undefined ? this.#withoutKey(request) : await this.#withKey(authorization);
    if (org !== undefined && org !== caller.org) {
      throw new Refusal(
        "forbidden",
        "X-Org-Id names another organisation than the key's: correct it, or leave it out.",
      );
    }
    if (!caller.scopes.includes(scope)) {
      throw new Refusal(
        "forbidden",
        `This key lacks the scope "${scope}". Make one with: pawl keys create --org ${caller.org} --scope ${scope}`,
      );
    }
    return caller;
  }

  /** Whatever its scopes. A request with no key is nobody's, unless it needs none. */
  async recognise(request: IncomingMessage): Promise<Caller | undefined> {
    const { authorization } = request.headers;
    if (authorization !== undefined) return this.#withKey(authorization);
    return this.#keyless && isFromThisMachine(request) ? this.#withoutKey(request) : undefined;
  }

  async #withKey(authorization: string): Promise<Caller> {
    const key = /^Bearer +(\S{1,200})$/i.exec(authorization)?.[1];
    if (!key) throw unauthorized("The Authorization header must be `Bearer KEY`");
    const caller = await this.#callers.forceFetch(key);
    this.#rates.count("key", caller.actor.by);
    return caller;
  }

  #withoutKey(request: IncomingMessage): Caller {
    const org = request.headers["x-org-id"];
    if (!this.#keyless || !isFromThisMachine(request))
      throw unauthorized("Send an API key as `Authorization: Bearer KEY`");
    if (typeof org !== "string") throw unauthorized("Name your organisation in X-Org-Id, or send an API key");
    if (!ORG_ID.test(org)) throw invalid({ field: "X-Org-Id", message: ORG_ID_RULE });
    this.#rates.count("key", `local ${org}`);
    return { org, scopes: SCOPES, actor: { by: "local", channel: "api" } };
  }
}

function unauthorized(reason: string): Refusal {
  return new Refusal("unauthorized", `${reason}. Make a key with: pawl keys create --org ORG`);
}

/** A loopback peer is not enough: it may be a proxy or tunnel, or a browser that shows someone else's page. */
function isFromThisMachine({ headers, socket }: IncomingMessage): boolean {
  const { host = "", origin } = headers;
  return (
    isLoopback(socket.remoteAddress ?? "") &&
    LOOPBACK_HOST.test(host) &&
    (origin === undefined || origin === `http://${host}`) &&
    !Object.keys(headers).some((name) => FORWARDING_HEADER.test(name))
  );
}
