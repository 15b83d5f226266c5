import {
  type actionRoutes,
  type providerRoutes,
  secretBody,
  type secretRoutes,
} from "../../../shared/api/definition-routes.ts";
import { invalid, refuseIfAny } from "../../../shared/errors.ts";
import { parseStored, toJson } from "../../../shared/json.ts";
import type { Pending } from "../../../shared/runtime/pinning.ts";
import { type Content, ownerOf } from "../../../shared/store/definitions.ts";
import type { DefinitionDocument } from "../../../shared/store/documents.ts";
import { type Action, actionSchema } from "../../../shared/workflow/action.ts";
import { checkAction, parametersOf } from "../../../shared/workflow/action-kinds.ts";
import { check } from "../../../shared/workflow/fields.ts";
import { checkProvider, type Provider, providerSchema } from "../../../shared/workflow/provider.ts";
import { checkNeeds } from "../../../shared/workflow/surroundings.ts";
import { isSecretReference } from "../../../shared/workflow/template.ts";
import type { Asking, Handlers } from "../handler.ts";
import { Shelves, stamps } from "../shelves.ts";

const secrets = new Shelves("secret", (stored) => ({ ...stamps(stored), key: stored.name }));

function secretContent({ context, caller }: Asking, { key, value }: { key: string; value: string }): Content {
  return {
    name: key,
    body: "{}",
    sealed: context.cipher.seal(value, ownerOf({ org: caller.org, kind: "secret", name: key })),
  };
}

export const secretHandlers: Handlers<typeof secretRoutes> = {
  ...secrets.bodiless,
  create: (checked) =>
    secrets.upsert(checked, checked.body.key, () => secretContent(checked, checked.body)).then(({ view }) => view),
  put: (checked) =>
    secrets.put(checked, (key) => secretContent(checked, check(secretBody, { key, ...checked.body }, "body"))),
};

type Keeping = Asking & { query: { keep_api_key: boolean }; body: Record<string, unknown> };

/** Only for the address that it was given for, so that an edit cannot send it elsewhere. */
function keptKey({ context, query, body }: Keeping, old: DefinitionDocument | undefined): { api_key?: string } {
  const hasUse = body.kind ? body.kind === "web_search" : body.api !== "script";
  if (!query.keep_api_key || !old?.sealed || body.api_key || !hasUse) return {};
  const before = parseStored<Keeping["body"]>(old.body);
  const hasMoved = ["base_url", "url", "engine"].some((field) => before[field] !== body[field]);
  const api_key = hasMoved ? undefined : context.cipher.open(old.sealed, ownerOf(old));
  if (api_key) return { api_key };
  const reason = hasMoved ? "the address has changed" : "PAWL_SECRET has changed";
  throw invalid({ field: "api_key", message: `must be given again, since ${reason}` });
}

export const providers = new Shelves("provider", (stored) => ({
  ...stamps(stored),
  ...parseStored<Omit<Provider, "api_key">>(stored.body),
  has_api_key: stored.sealed !== undefined,
}));

export function providerContent({ context, caller }: Asking, provider: Provider): Content {
  refuseIfAny(checkProvider(provider));
  const { api_key, ...open } = provider;
  const sealed =
    api_key && context.cipher.seal(api_key, ownerOf({ org: caller.org, kind: "provider", name: open.name }));
  return { name: open.name, body: toJson(open), sealed };
}

export const providerHandlers: Handlers<typeof providerRoutes> = {
  ...providers.bodiless,
  create: (checked) => providers.create(checked, providerContent(checked, checked.body)),
  put: (checked) =>
    providers.put(checked, (name, old) =>
      providerContent(checked, check(providerSchema, { name, ...keptKey(checked, old), ...checked.body }, "body")),
    ),
};

export const actions = new Shelves("action", (stored) => ({
  ...stamps(stored),
  version: stored.revision,
  ...parseStored<Action>(stored.body),
}));

export async function actionContent({ context, caller }: Asking, action: Action, pending?: Pending): Promise<Content> {
  const stored = await context.catalog.surroundings(caller.org, [action.action_name]);
  if (stored.actions.get(action.action_name)?.kind === "code")
    throw invalid({ field: "action_name", message: "is the name of a tool in the operator's code: choose another" });
  const known = new Map([...stored.providers, ...(pending?.providers ?? [])]);
  refuseIfAny([...checkAction(action), ...checkNeeds(action, { ...stored, providers: known })]);
  const name = action.action_name;
  if (action.kind !== "web_search" || !action.api_key || isSecretReference(action.api_key))
    return { name, body: toJson(action) };
  // The body is copied into plans, so a key is kept out of it.
  const { api_key, ...open } = action;
  const sealed = context.cipher.seal(api_key, ownerOf({ org: caller.org, kind: "action", name }));
  return { name, body: toJson({ ...open, has_api_key: true }), sealed };
}

export const actionHandlers: Handlers<typeof actionRoutes> = {
  ...actions.bodiless,
  parameters: async (checked) => parametersOf(await actions.bodiless.get(checked)),
  create: async (checked) => actions.create(checked, await actionContent(checked, checked.body)),
  put: (checked) =>
    actions.put(checked, (action_name, old) =>
      actionContent(checked, check(actionSchema, { action_name, ...keptKey(checked, old), ...checked.body }, "body")),
    ),
};
