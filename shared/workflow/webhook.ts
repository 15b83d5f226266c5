import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { ADDRESS_RULE, isAddress, name, unsupported } from "./fields.ts";

export const WEBHOOK_EVENTS = [
  "run.completed",
  "run.failed",
  "run.cancelled",
  "batch.completed",
  "approval.requested",
  "approval.resolved",
] as const;
export type WebhookEvent = (typeof WEBHOOK_EVENTS)[number];

const key = z.base64().min(24).max(1_024);

export const webhookSchema = z.strictObject({
  name: name.optional().describe("Generated if it is left out."),
  url: z
    .string()
    .max(LIMITS.urlCharacters)
    .refine(isAddress, ADDRESS_RULE)
    .refine((text) => !/orgconfig:|\{\{/.test(text), "takes no secret or placeholder: write the address out"),
  events: z.array(z.enum(WEBHOOK_EVENTS, { error: ({ input }) => unsupported(input, WEBHOOK_EVENTS) })).min(1),
  workflow_id: z.string().min(1).optional().describe("An id or a name. Only this workflow's runs are told of."),
  secret: z
    .string()
    .refine(
      (text) => key.safeParse(text.replace(/^whsec_/, "")).success,
      "must be whsec_ and then 16 or more bytes in Base64: or leave it out, and Pawl makes one",
    )
    .optional()
    .describe("If it is left out, a new webhook is given one and an existing one keeps its own.")
    .meta({ writeOnly: true }),
});

/** Where an organisation wants to be told of what. */
export type Webhook = Omit<z.output<typeof webhookSchema>, "name" | "secret">;
