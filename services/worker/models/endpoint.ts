import { Misconfigured } from "../../../shared/errors.ts";
import { memoize } from "../../../shared/memoize.ts";
import { httpAddress } from "../../../shared/net/address.ts";
import type { Api } from "../../../shared/protocols/protocol.ts";
import { type Connections, providerKeyName } from "../../../shared/runtime/catalog.ts";
import { sendableKey } from "../../../shared/secrets/api-key.ts";
import { DEFAULT_MODEL_TIMEOUT_MS, DEFAULT_PROVIDER, type Provider } from "../../../shared/workflow/provider.ts";
import type { WorkerContext } from "../context.ts";
import { ModelClient } from "./client.ts";

/** The secret that holds an organisation's own key for the default provider. */
const ORG_KEY = "api:llm_api_key";

/** A provider with its address and key filled in. */
export interface Endpoint {
  client: ModelClient;
  api: Api;
  isOpenAi: boolean;
  /** It spends the operator's key. */
  isShared: boolean;
  timeoutMs: number;
  secrets: string[];
}

export function providerFor({ config }: WorkerContext, { providers }: Connections, name: string): Provider {
  const provider = providers.get(name);
  if (provider) return provider;
  if (name === DEFAULT_PROVIDER) return { name, base_url: config.OPENAI_BASE_URL };
  throw new Misconfigured(
    "missing_provider",
    `There is no provider "${name}": create it with POST /providers, then retry the run.`,
  );
}

/** Endpoints last as long as the look-up that they were made from. */
const endpointsOf = memoize((_: Connections) => new Map<string, Endpoint>());

export function endpointFor(
  context: WorkerContext,
  connections: Connections,
  org: string,
  provider: Provider,
): Endpoint {
  const known = endpointsOf(connections);
  const endpoint = known.get(provider.name) ?? createEndpoint(context, connections, org, provider);
  known.set(provider.name, endpoint);
  return endpoint;
}

function createEndpoint(
  context: WorkerContext,
  { vault, providers }: Connections,
  org: string,
  provider: Provider,
): Endpoint {
  const isOperators = !providers.has(provider.name);
  const ownKey = providerKeyName(provider.name);
  let key = vault.has(ownKey) ? vault.expand(vault.get(ownKey)) : undefined;
  if (provider.name === DEFAULT_PROVIDER && vault.has(ORG_KEY)) key ??= vault.get(ORG_KEY);
  // The operator's key goes to the operator's address and nowhere else.
  const isShared = isOperators && key === undefined;
  if (isShared) key = sharedKey(context, org);

  const address = isOperators ? context.config.OPENAI_BASE_URL : vault.expand(provider.base_url ?? "");
  const url = httpAddress(address, `base_url of provider "${provider.name}"`);
  const sentKey = key && sendableKey(key, `The key of provider "${provider.name}"`);
  const isOpenAi = /(^|\.)api\.openai\.com$/.test(url.hostname);
  return {
    client: new ModelClient(
      url,
      sentKey,
      isOperators ? context.dispatchers.trusted : context.dispatchers.guardedFor(org),
    ),
    api: provider.api && provider.api !== "script" ? provider.api : isOpenAi ? "responses" : "chat",
    isOpenAi,
    isShared,
    timeoutMs: provider.timeout_ms ?? DEFAULT_MODEL_TIMEOUT_MS,
    secrets: key ? [key] : [],
  };
}

function sharedKey({ config }: WorkerContext, org: string): string {
  const { OPENAI_API_KEY: key, PAWL_SHARED_KEY_ORGS: orgs } = config;
  if (key && (orgs.includes(org) || orgs.includes("*"))) return key;
  const operatorsWay = key ? `add "${org}" to PAWL_SHARED_KEY_ORGS` : "set OPENAI_API_KEY";
  throw new Misconfigured(
    "missing_api_key",
    `The default provider has no key: store ${ORG_KEY} with POST /org-config, or ${operatorsWay}. Then retry the run.`,
  );
}
