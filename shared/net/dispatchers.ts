import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { Agent, buildConnector, type Dispatcher, Pool } from "undici";
import { type AllowRule, mayReach } from "./allow-list.ts";

/** Every request has a deadline of its own, which covers its whole body. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

export class AddressRefused extends Error {
  constructor(host: string) {
    super(`${host} is a private address, which Pawl does not call unless its operator lists it in PAWL_ALLOW_HOSTS`);
  }
}

/** The connection pools of a process. Organisations share one only if the same rules hold for them. */
export class Dispatchers {
  /** For addresses that the operator set. */
  readonly trusted: Dispatcher = new Agent(NO_TIMEOUTS);
  readonly #common: Dispatcher;
  readonly #byOrg = new Map<string, Dispatcher>();

  constructor(rules: AllowRule[]) {
    const common = rules.filter((rule) => !rule.org);
    this.#common = guarded(common);
    for (const org of new Set(rules.flatMap((rule) => rule.org ?? []))) {
      this.#byOrg.set(org, guarded([...common, ...rules.filter((rule) => rule.org === org)]));
    }
  }

  /** For any address that an organisation supplied. */
  guardedFor(org: string): Dispatcher {
    return this.#byOrg.get(org) ?? this.#common;
  }

  async close(): Promise<void> {
    await Promise.all([this.trusted, this.#common, ...this.#byOrg.values()].map((agent) => agent.destroy()));
  }
}

function guarded(rules: AllowRule[]): Dispatcher {
  return new Agent({
    factory: (origin) => new Pool(origin, { ...NO_TIMEOUTS, connect: guardedConnector(new URL(origin), rules) }),
  });
}

/** The socket is handed only addresses that passed, so a name cannot resolve one way to be checked and another to be used. */
function guardedConnector(origin: URL, rules: AllowRule[]): buildConnector.connector {
  const hostname = origin.hostname.replace(/^\[|\]$/g, "");
  const port = Number(origin.port) || (origin.protocol === "https:" ? 443 : 80);
  const passes = (address: string): boolean => mayReach({ hostname, port, address }, rules);

  const checkedLookup: LookupFunction = (name, options, done) =>
    lookup(name, { ...options, all: true }, (error, found) => {
      const allowed = found?.filter(({ address }) => passes(address)) ?? [];
      if (error || !allowed[0]) done(error ?? new AddressRefused(origin.host), []);
      else if (options.all) done(null, allowed);
      else done(null, allowed[0].address, allowed[0].family);
    });

  // A literal address is never looked up.
  if (isIP(hostname) && !passes(hostname))
    return (_, done) => setImmediate(done, new AddressRefused(origin.host), null);
  return buildConnector({ lookup: checkedLookup });
}
