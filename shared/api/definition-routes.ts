import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { actionSchema, actionUpdateSchema } from "../workflow/action.ts";
import { jsonObject } from "../workflow/fields.ts";
import { providerSchema } from "../workflow/provider.ts";
import { isSecretKey } from "../workflow/template.ts";
import { flag } from "./common.ts";
import { ifUnchanged, resource, stored } from "./resource.ts";
import type { Route } from "./route.ts";

const secretKey = z.string().max(128).refine(isSecretKey, "must be letters, digits, _ and -, with . or : between them");
export const secretBody = z.strictObject({
  key: secretKey,
  value: z.string().min(1).max(LIMITS.secretCharacters).meta({ writeOnly: true }),
});
const secretView = stored.extend({ key: z.string() });

const providerView = stored.extend({ ...providerSchema.omit({ api_key: true }).shape, has_api_key: z.boolean() });
const actionView = z.intersection(
  stored.extend({ version: z.int(), has_api_key: z.boolean().optional() }),
  actionSchema,
);

const secretResource = resource("/org-config", "secret", {
  create: secretBody,
  update: secretBody.partial({ key: true }),
  view: secretView,
});

export const secretRoutes = {
  ...secretResource,
  create: { ...secretResource.create, summary: "Create or replace a secret", query: ifUnchanged, statuses: [200] },
} as const satisfies Record<string, Route>;

/** A key never comes back, so whoever edits what they have read cannot send it again. */
const keeping = ifUnchanged.extend({
  keep_api_key: flag.describe("If the body has no api_key, the stored one stays. By default it is removed."),
});

const providerResource = resource("/providers", "model provider", {
  create: providerSchema,
  update: providerSchema.partial({ name: true }),
  view: providerView,
});

export const providerRoutes = {
  ...providerResource,
  put: { ...providerResource.put, query: keeping },
} as const satisfies Record<string, Route>;

const actionResource = resource("/actions", "tool's action", {
  create: actionSchema,
  update: actionUpdateSchema,
  view: actionView,
});

export const actionRoutes = {
  ...actionResource,
  put: { ...actionResource.put, query: keeping },
  parameters: {
    method: "get",
    path: "/actions/:id/parameters",
    summary: "Read the JSON Schema of an action's arguments, with those that its placeholders imply",
    scope: "read",
    response: jsonObject,
  },
} as const satisfies Record<string, Route>;
