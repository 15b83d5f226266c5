import { z } from "zod";
import { orChengos } from "../workflow/chengos/import.ts";
import { concurrencySchema, definitionSchema } from "../workflow/definition.ts";
import { jsonObject } from "../workflow/fields.ts";
import { workflowName } from "../workflow/steps.ts";
import { pageOf, paging } from "./common.ts";
import { ifUnchanged, resource, stored } from "./resource.ts";
import type { Route } from "./route.ts";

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
