import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { conditionOver } from "../workflow/condition.ts";
import { jsonObject, name, unknownKind } from "../workflow/fields.ts";

const common = {
  name: name.optional().describe("Made up if left out."),
  workflow_id: z.string().min(1).max(128).describe("The id or name of the workflow whose published version is run."),
  tags: z.array(z.string().min(1).max(LIMITS.tagCharacters)).min(1).max(LIMITS.tags).optional(),
};

export const webhookTrigger = z.strictObject({
  ...common,
  type: z.literal("webhook"),
  scheme: z.enum(["standard", "github", "stripe", "token"]),
  secret: z
    .string()
    .min(1)
    .max(LIMITS.secretCharacters)
    // Taken as it stands, the name of a secret would be a secret that anyone can guess.
    .refine((secret) => !secret.startsWith("orgconfig:"), "must be the secret itself: orgconfig: is not expanded here")
    .optional()
    .meta({ writeOnly: true, description: "If left out, the trigger keeps the one it has, or gets a new one." }),
  condition: conditionOver(["input"], "the body is @input").optional(),
});

export const scheduleTrigger = z.strictObject({
  ...common,
  type: z.literal("schedule"),
  cron: z.string().max(256),
  timezone: z.string().max(64).default("UTC"),
  input: jsonObject.default({}),
});

export const triggerSchema = z.discriminatedUnion("type", [webhookTrigger, scheduleTrigger], unknownKind);

export type Trigger = z.output<typeof triggerSchema>;
export type WebhookTrigger = z.output<typeof webhookTrigger>;
export type ScheduleTrigger = z.output<typeof scheduleTrigger>;
