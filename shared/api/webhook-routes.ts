import { z } from "zod";
import { webhookSchema } from "../workflow/webhook.ts";
import { resource, stored } from "./resource.ts";

const view = stored.extend({
  ...webhookSchema.shape,
  name: z.string(),
  secret: z.string().optional().describe("Only in the reply to the request that had it generated."),
});

export const webhookRoutes = resource("/webhooks", "webhook", { create: webhookSchema, update: webhookSchema, view });
