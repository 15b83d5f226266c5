import { z } from "zod";
import { jsonObject } from "../workflow/fields.ts";
import { type Route, SCOPES } from "./route.ts";

const health = z.object({ status: z.literal("ok") });

export const serviceRoutes = {
  health: { method: "get", path: "/health", summary: "Whether the process is up", scope: "public", response: health },
  ready: {
    method: "get",
    path: "/health/ready",
    summary: "Whether runs can be accepted, which takes MongoDB but not Redis",
    scope: "public",
    response: z.object({ status: z.enum(["ok", "degraded"]), mongodb: z.literal("up"), redis: z.enum(["up", "down"]) }),
  },
  session: {
    method: "get",
    path: "/session",
    summary: "Who the caller is, and what it may do",
    scope: "public",
    response: z.object({
      caller: z
        .object({
          org: z.string(),
          scopes: z.array(z.enum(SCOPES)),
          key_id: z.string().nullable().describe("Null under `pawl dev`, where X-Org-Id stands in for a key."),
        })
        .nullable()
        .describe("Null if no key was sent and one is needed."),
    }),
  },
  openapi: {
    method: "get",
    path: "/openapi.json",
    summary: "This API, as OpenAPI",
    scope: "public",
    response: jsonObject,
  },
} as const satisfies Record<string, Route>;
