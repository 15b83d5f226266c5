import { LRUCache } from "lru-cache";
import type { Config } from "../config.ts";
import { EVERY_ORG } from "../ids.ts";
import { parseStored } from "../json.ts";
import type { Signals } from "../queue/signals.ts";
import type { Cipher } from "../secrets/cipher.ts";
import { Vault } from "../secrets/vault.ts";
import { ownerOf } from "../store/definitions.ts";
import type { DefinitionDocument, DefinitionKind } from "../store/documents.ts";
import type { Store } from "../store/store.ts";
import type { Action, CodeAction } from "../workflow/action.ts";
import type { Provider } from "../workflow/provider.ts";
import { searchKeyName } from "../workflow/search.ts";
import type { Skill } from "../workflow/skill.ts";
import type { Surroundings } from "../workflow/surroundings.ts";
import type { Webhook } from "../workflow/webhook.ts";

/** What is resolved at each use and never pinned, so that a change reaches waiting runs. */
export interface Connections {
  vault: Vault;
  providers: ReadonlyMap<string, Provider>;
  /** By id. */
  webhooks: ReadonlyMap<string, Webhook>;
}

/** How stale a look-up can be when the signal of a change is lost. */
const TTL_MS = 2_000;

/** The name in the vault of a provider's own key. No `orgconfig:` reference can spell it. */
export const providerKeyName = (provider: string): string => `providers/${provider}/api_key`;

export const webhookSecretName = (id: string): string => `webhooks/${id}/secret`;

function nameInVault({ _id, kind, name, body }: DefinitionDocument): string {
  if (kind === "webhook") return webhookSecretName(_id);
  if (kind === "action") return searchKeyName(parseStored(body));
  return kind === "provider" ? providerKeyName(name) : name;
}

/** Organisations' definitions and secrets, cached so briefly that no iteration costs a query and no change is missed. */
export class Catalog {
  readonly #store: Store;
  readonly #signals: Signals;
  readonly #cipher: Cipher;
  readonly #config: Config;
  readonly #byOrg = new LRUCache<string, Map<string, Promise<unknown>>>({ max: 10_000, ttl: TTL_MS });

  constructor(store: Store, signals: Signals, cipher: Cipher, config: Config) {
    this.#store = store;
    this.#signals = signals;
    this.#cipher = cipher;
    this.#config = config;
    signals.listen("catalogs", (org) => this.#forget(org));
  }

  /** Loads once for all callers, until the organisation changes something or the time is up. */
  cached<T>(org: string, key: string, load: () => Promise<T>): Promise<T> {
    const entries = this.#byOrg.get(org) ?? new Map<string, Promise<unknown>>();
    if (entries.size === 0) this.#byOrg.set(org, entries);
    let loading = entries.get(key);
    if (!loading) {
      loading = load();
      entries.set(key, loading);
      loading.catch(() => entries.delete(key));
    }
    return loading as Promise<T>;
  }

  async changed(org: string): Promise<void> {
    this.#forget(org);
    await this.#signals.tell("catalogs", [org]);
  }

  #forget(org: string): void {
    if (org === EVERY_ORG) this.#byOrg.clear();
    else this.#byOrg.delete(org);
  }

  connections(org: string): Promise<Connections> {
    return this.cached(org, "connections", async () => {
      const secrets = new Map<string, string | undefined>();
      const providers = new Map<string, Provider>();
      const webhooks = new Map<string, Webhook>();
      for (const stored of await this.#store.definitions.connections(org, ["secret", "action", "webhook"])) {
        const { kind, name, body, sealed } = stored;
        if (kind === "provider") providers.set(name, parseStored(body));
        if (kind === "webhook") webhooks.set(stored._id, parseStored(body));
        if (sealed) secrets.set(nameInVault(stored), this.#cipher.open(sealed, ownerOf(stored)));
      }
      return { vault: new Vault(secrets), providers, webhooks };
    });
  }

  /** What a definition that uses these actions and skills can refer to, as it stands now. */
  async surroundings(org: string, names: string[], skillNames: string[] = []): Promise<Surroundings> {
    const [{ providers }, actions, skills] = await Promise.all([
      this.connections(org),
      this.#actions(org, names),
      this.#named<Skill>(org, "skill", skillNames),
    ]);
    return {
      actions,
      skills,
      providers,
      defaultModel: this.#config.PAWL_DEFAULT_MODEL,
      canEmail: Boolean(this.#config.SMTP_URL ?? this.#config.showLink),
    };
  }

  /** An organisation's own action comes before the operator's tool, so that no deployment redirects a workflow. */
  async #actions(org: string, names: string[]): Promise<Map<string, Action | CodeAction>> {
    const own = await this.#named<Action>(org, "action", names);
    const others = names.filter((name) => !own.has(name));
    const tools = await this.cached(org, `tools ${others}`, () => this.#store.codeTools.named(org, others));
    return new Map<string, Action | CodeAction>([...own, ...tools]);
  }

  #named<Body>(org: string, kind: DefinitionKind, names: string[]): Promise<Map<string, Body>> {
    return this.cached(org, `${kind}s ${names}`, async () => {
      const found = names.length > 0 ? await this.#store.definitions.named({ org, kind }, names) : [];
      return new Map(found.map(({ name, body }) => [name, parseStored<Body>(body)]));
    });
  }
}
