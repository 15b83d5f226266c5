import { z } from "zod";
import { LIMITS } from "../limits.ts";
import {
  approvalView,
  deliveryView,
  iterationView,
  runSummary,
  status,
  statusView,
  traceView,
} from "../run/views/schemas.ts";
import { timelineView } from "../run/views/timeline-schema.ts";
import { json, jsonObject, modelName, only } from "../workflow/fields.ts";
import { reactProperties, toolList } from "../workflow/steps.ts";
import { flag, pageOf, paging, quantity } from "./common.ts";
import type { Route } from "./route.ts";

const tag = z.string().min(1).max(LIMITS.tagCharacters).optional();
const wait = quantity(0, LIMITS.waitSeconds).describe("Seconds to hold the reply, until the run pauses or ends.");
const words = z.string().max(LIMITS.commentCharacters).optional();
const moment = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], "must be a time such as 2027-01-31T09:00:00Z")
  .transform(Date.parse)
  .optional();

const accepted = runSummary.pick({ run_id: true, agent_run_id: true, status: true });
const acceptedOrMore = z.union([statusView, accepted]);

const previousRunId = z.string().min(1).max(100).optional().describe("The run whose conversation this one continues.");
const priority = z
  .enum(["normal", "low"])
  .optional()
  .describe("A low run gives way to its organisation's others, as a batch does.");
const startQuery = { tag, priority, previous_run_id: previousRunId };
const idempotency = { "Idempotency-Key": "Repeating a request with the same key and body gives the same run." };

export const executeRoutes = {
  workflow: {
    method: "post",
    path: "/workflows/:id/execute",
    summary: "Start a run, with the body as its input",
    scope: "run",
    query: z.strictObject({ ...startQuery, wait: wait.default(0), draft: flag }),
    headers: idempotency,
    body: jsonObject,
    statuses: [202],
    response: acceptedOrMore,
  },
  agent: {
    method: "post",
    path: "/agents/execute",
    summary: "Run one agent without saving a workflow",
    scope: "run",
    query: z.strictObject({ ...startQuery, wait: wait.default(240), async: flag }),
    headers: idempotency,
    body: z.strictObject({
      objective: reactProperties.shape.objective.describe("Plain text: nothing in it is expanded."),
      tools: toolList.optional(),
      config: reactProperties.omit({ objective: true }).partial({ mode: true }).prefault({}),
    }),
    statuses: [200, 202],
    response: acceptedOrMore,
  },
  action: {
    method: "post",
    path: "/actions/:id/execute",
    summary: "Run one action, with the body as its arguments. Its gate applies.",
    scope: "run",
    query: z.strictObject({ tag, wait: wait.default(0) }),
    headers: idempotency,
    body: jsonObject,
    statuses: [202],
    response: acceptedOrMore,
  },
  chat: {
    method: "post",
    path: "/v1/agents/:workflow_id/run",
    summary: "Start a run with a message, and follow its events until it ends",
    scope: "run",
    query: z.strictObject({ tag, draft: flag }),
    headers: { ...idempotency, "Last-Event-ID": "With a repeated Idempotency-Key, resumes after this event." },
    body: z.strictObject({ message: z.string().min(1), previous_run_id: previousRunId }),
    response: "events",
  },
} as const satisfies Record<string, Route>;

const readStatus = {
  method: "get",
  summary: "Read a run's status and trace",
  scope: "read",
  response: statusView,
} as const;

export const runRoutes = {
  status: { ...readStatus, path: "/runs/:id/status" },
  agentStatus: { ...readStatus, path: "/agents/:id/status" },
  trace: {
    method: "get",
    path: "/agents/:id/trace",
    summary: "Read a run's whole trace",
    scope: "read",
    response: traceView,
  },
  timeline: {
    method: "get",
    path: "/runs/:id/timeline",
    summary: "Read a run's status, and a page of what happened with times and costs",
    scope: "read",
    query: z.strictObject({
      from: quantity(-1e9, 1e9)
        .transform(Math.trunc)
        .default(0)
        .describe("Counts from 0, or from the end if negative."),
      limit: paging.limit,
    }),
    response: timelineView,
  },
  iteration: {
    method: "get",
    path: "/runs/:id/iterations/:n",
    summary: "Read one model request and its reply",
    scope: "read",
    response: iterationView,
  },
  events: {
    method: "get",
    path: "/runs/:id/events",
    summary: "Follow a run's events until it ends",
    scope: "read",
    headers: { "Last-Event-ID": "Resumes after this event." },
    response: "events",
  },
  list: {
    method: "get",
    path: "/runs",
    summary: "List runs, newest first",
    scope: "read",
    query: z.strictObject({
      ...paging,
      status: status.optional(),
      workflow_id: z.string().optional().describe("A workflow's id or name."),
      tag,
      since: moment,
      until: moment,
      batch_id: z.string().min(1).optional(),
    }),
    response: pageOf(runSummary),
  },
  cancel: { method: "post", path: "/runs/:id/cancel", summary: "Stop a run", scope: "run", response: accepted },
  fork: {
    method: "post",
    path: "/runs/:id/fork",
    summary: "Start a new run that keeps everything before an iteration",
    scope: "run",
    headers: idempotency,
    body: z.strictObject({
      iteration: z.int().min(1).describe("The first that is made afresh."),
      model: modelName.optional().describe("For the agent of that iteration."),
      guidance: words,
    }),
    statuses: [202],
    response: accepted,
  },
  remove: {
    method: "delete",
    path: "/runs/:id",
    summary: "Stop a run, and remove all its content and its children's",
    scope: "admin",
    response: z.object({ run_id: z.string(), deleted: z.literal(true) }),
  },
  retry: {
    method: "post",
    path: "/runs/:id/retry",
    summary: "Go on from where a failed run stopped",
    scope: "run",
    response: accepted,
  },
} as const satisfies Record<string, Route>;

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
