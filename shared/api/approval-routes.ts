import { z } from "zod";
import { approvalView, deliveryView } from "../run/views/schemas.ts";
import { json, jsonObject, only } from "../workflow/fields.ts";
import { accepted, pageOf, paging, words } from "./common.ts";
import type { Route } from "./route.ts";

export const approvalRoutes = {
  list: {
    method: "get",
    path: "/approvals",
    summary: "List the approvals that wait, oldest first",
    scope: "read",
    query: z.strictObject({ ...paging, status: only("pending").optional() }),
    response: pageOf(approvalView),
  },
  get: {
    method: "get",
    path: "/approvals/:id",
    summary: "Read an approval and its decision",
    scope: "read",
    response: approvalView,
  },
  review: {
    method: "get",
    path: "/approvals/:id/review",
    summary: "Read an approval with all that a reviewer is shown",
    scope: "read",
    response: z.object({
      approval: approvalView,
      title: z.string(),
      reasoning: z.string().describe("The agent's own words that led here."),
      approve: z.string().describe("What the button says."),
      reject: z.string(),
      arguments: z.array(z.object({ name: z.string(), text: z.string(), is_bound: z.boolean() })),
      editable: z.array(z.object({ name: z.string(), value: json.optional(), text: z.string(), is_text: z.boolean() })),
    }),
  },
  decide: {
    method: "post",
    path: "/approvals/:id",
    summary: "Decide an approval",
    scope: "approve",
    body: z.strictObject({
      approved: z.boolean().optional(),
      comment: words,
      answer: words,
      action_input: jsonObject
        .optional()
        .describe("All the arguments to run a gated call with, in place of the model's."),
    }),
    response: approvalView,
  },
  resume: {
    method: "post",
    path: "/agents/:id/resume",
    summary: "Decide a run's one open approval",
    scope: "approve",
    headers: { "Idempotency-Key": "A repeat decides nothing, even if the run has come to its next approval." },
    body: z.strictObject({ approved: z.boolean().optional(), human_input: words }),
    response: accepted,
  },
} as const satisfies Record<string, Route>;

export const deliveryRoutes = {
  list: {
    method: "get",
    path: "/deliveries",
    summary: "List emails, Slack messages and webhook events, newest first",
    scope: "read",
    query: z.strictObject({
      ...paging,
      status: deliveryView.shape.status.optional(),
      webhook_id: z.string().min(1).optional(),
    }),
    response: pageOf(deliveryView),
  },
  retry: {
    method: "post",
    path: "/deliveries/:id/retry",
    summary: "Send a message again",
    scope: "run",
    response: deliveryView,
  },
} as const satisfies Record<string, Route>;

/** Where people's decisions come in. They take no key, since a signed link or Slack's signature stands in for it. */
export const reviewerRoutes = {
  show: { method: "get", path: "/a/:token", summary: "Show an approval's page", scope: "public", response: "page" },
  submit: {
    method: "post",
    path: "/a/:token",
    summary: "Decide from its form",
    scope: "public",
    form: true,
    response: "page",
  },
  slack: {
    method: "post",
    path: "/slack/:org/interactions",
    summary: "Take a click or a modal from Slack",
    scope: "public",
    form: true,
    response: jsonObject.optional(),
  },
} as const satisfies Record<string, Route>;
