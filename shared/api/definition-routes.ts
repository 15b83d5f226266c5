import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { actionSchema, actionUpdateSchema } from "../workflow/action.ts";
import { orChengos } from "../workflow/chengos/import.ts";
import { concurrencySchema, definitionSchema } from "../workflow/definition.ts";
import { jsonObject } from "../workflow/fields.ts";
import { providerSchema } from "../workflow/provider.ts";
import { workflowName } from "../workflow/steps.ts";
import { isSecretKey } from "../workflow/template.ts";
import { flag, pageOf, paging, quantity } from "./common.ts";
import type { Route } from "./route.ts";

export const stored = z.object({
  id: z.string(),
  revision: z.int().describe("Goes up with every save, and with a workflow's every publish."),
  created_at: z.iso.datetime(),
  updated_at: z.iso.datetime(),
});

const ifUnchanged = z.strictObject({
  revision: quantity(0, Number.MAX_SAFE_INTEGER)
    .optional()
    .describe("The revision that was read, or 0 if there was none. If it has changed since, the reply is 409."),
});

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

export const workflowBody = z.strictObject({
  name: workflowName,
  description: z.string().optional(),
  definition: definitionSchema,
  draft: z
    .boolean()
    .optional()
    .describe("Whether to leave it unpublished. By default a new workflow is published, and a change is not."),
  concurrency: concurrencySchema.optional(),
});
const workflowView = stored.extend({
  name: z.string(),
  description: z.string().optional(),
  definition: jsonObject.describe("The draft, as it was written."),
  concurrency: jsonObject.optional(),
  version: z.int().nullable().describe("The published version, which runs use."),
  has_unpublished_changes: z.boolean(),
  warnings: z.array(z.string()).optional().describe("In the reply to an import: what was not carried over."),
});
const versionRow = z.object({ version: z.int(), published_at: z.iso.datetime() });
const versionView = versionRow.extend({
  description: z.string().optional(),
  definition: jsonObject,
  concurrency: jsonObject.optional(),
});

const draftProblem = z.object({
  card: z
    .string()
    .optional()
    .describe("In a graph, the id of the card at fault, or of the one that a bad edge leaves."),
  field: z.string(),
  message: z.string(),
});

const deleted = z.object({ id: z.string(), deleted: z.literal(true) });

/** The five routes that every kind of definition has. `:id` also takes a name. */
export function resource<
  const Path extends string,
  Create extends z.ZodType,
  Update extends z.ZodType,
  View extends z.ZodType,
>(path: Path, noun: string, { create, update, view }: { create: Create; update: Update; view: View }) {
  const one = `${path}/:id` as const;
  return {
    create: {
      method: "post",
      path,
      summary: `Create a ${noun}`,
      scope: "admin",
      body: create,
      statuses: [201],
      response: view,
    },
    list: {
      method: "get",
      path,
      summary: `List each ${noun}`,
      scope: "read",
      query: z.strictObject(paging),
      response: pageOf(view),
    },
    get: { method: "get", path: one, summary: `Read a ${noun}`, scope: "read", response: view },
    put: {
      method: "put",
      path: one,
      summary: `Create or replace a ${noun}`,
      scope: "admin",
      query: ifUnchanged,
      body: update,
      statuses: [200, 201],
      response: view,
    },
    remove: { method: "delete", path: one, summary: `Delete a ${noun}`, scope: "admin", response: deleted },
  } as const satisfies Record<string, Route>;
}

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

export const workflowRoutes = {
  ...resource("/workflows", "workflow", {
    create: orChengos(workflowBody),
    update: orChengos(workflowBody.partial({ name: true })),
    view: workflowView,
  }),
  check: {
    method: "post",
    path: "/workflows/check",
    summary: "List what would keep a definition from being published, and save nothing",
    scope: "read",
    body: z.strictObject({
      name: workflowName.optional().describe("The workflow that it is for, to find one that would call itself."),
      definition: jsonObject,
    }),
    response: z.object({
      problems: z.array(draftProblem),
      inputs: z.array(z.string()).describe("The fields of the run's input that the definition refers to."),
    }),
  },
  publish: {
    method: "post",
    path: "/workflows/:id/publish",
    summary: "Check the draft, or an earlier version, and publish it as the next",
    scope: "admin",
    query: ifUnchanged,
    body: z.strictObject({
      version: z.int().min(1).optional().describe("The version to go back to. The draft is left as it is."),
    }),
    response: workflowView,
  },
  versions: {
    method: "get",
    path: "/workflows/:id/versions",
    summary: "List a workflow's published versions, newest first",
    scope: "read",
    query: z.strictObject(paging),
    response: pageOf(versionRow),
  },
  version: {
    method: "get",
    path: "/workflows/:id/versions/:n",
    summary: "Read a published version",
    scope: "read",
    response: versionView,
  },
} as const satisfies Record<string, Route>;
