import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { statusView } from "../run/views/schemas.ts";
import { jsonObject } from "../workflow/fields.ts";
import { reactProperties, toolList } from "../workflow/steps.ts";
import { accepted, flag, idempotency, quantity, tag } from "./common.ts";
import type { Route } from "./route.ts";

const wait = quantity(0, LIMITS.waitSeconds).describe("Seconds to hold the reply, until the run pauses or ends.");

const acceptedOrMore = z.union([statusView, accepted]);

const previousRunId = z.string().min(1).max(100).optional().describe("The run whose conversation this one continues.");
const priority = z
  .enum(["normal", "low"])
  .optional()
  .describe("A low run gives way to its organisation's others, as a batch does.");
const startQuery = { tag, priority, previous_run_id: previousRunId };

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
