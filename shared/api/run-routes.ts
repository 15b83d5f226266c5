import { z } from "zod";
import { iterationView, runSummary, status, statusView, traceView } from "../run/views/schemas.ts";
import { timelineView } from "../run/views/timeline-schema.ts";
import { modelName } from "../workflow/fields.ts";
import { accepted, idempotency, pageOf, paging, quantity, tag, words } from "./common.ts";
import type { Route } from "./route.ts";

const moment = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], "must be a time such as 2027-01-31T09:00:00Z")
  .transform(Date.parse)
  .optional();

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
