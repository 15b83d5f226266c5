import { z } from "zod";
import { scheduleTrigger, triggerSchema, webhookTrigger } from "../triggers/trigger.ts";
import { resource, stored } from "./resource.ts";
import type { Route } from "./route.ts";

const webhookView = stored.extend({
  ...webhookTrigger.shape,
  name: z.string(),
  url: z.string().describe("Where the sender posts."),
  secret: z.string().optional().describe("Only in the reply to the request that generated it."),
});

const scheduleView = stored.extend({
  ...scheduleTrigger.shape,
  name: z.string(),
  next_tick_at: z.iso.datetime().nullable(),
  last_tick: z
    .object({
      at: z.iso.datetime(),
      run_id: z.string().optional(),
      error: z.object({ code: z.string(), message: z.string() }).optional().describe("Why it started no run."),
    })
    .nullable(),
});

const triggerView = z.discriminatedUnion("type", [webhookView, scheduleView]);
export type TriggerView = z.output<typeof triggerView>;

export const triggerRoutes = {
  ...resource("/triggers", "trigger", { create: triggerSchema, update: triggerSchema, view: triggerView }),
  receive: {
    method: "post",
    path: "/hooks/:org/:id",
    summary: "Start a run from a webhook, which is signed as its trigger's scheme says",
    scope: "public",
    // Not strict: a sender may add parameters of its own.
    query: z.object({ token: z.string().optional() }),
    headers: {
      "X-Pawl-Token": "The secret of a trigger with the scheme `token`.",
      "Idempotency-Key": "With the scheme `token`, requests with the same key give the same run.",
    },
    signed: true,
    statuses: [202, 200],
    response: z.union([
      z.object({ run_id: z.string() }),
      z.object({ ignored: z.enum(["ping", "condition_false", "condition_unknown"]) }),
    ]),
  },
} as const satisfies Record<string, Route>;
