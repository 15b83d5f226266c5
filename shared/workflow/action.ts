import { z } from "zod";
import { gateSchema } from "./approval.ts";
import { json, jsonObject, modelName, name, timeoutMs, unsupportedChoice } from "./fields.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] as const;

const common = {
  action_name: name.refine((text) => !text.startsWith("__"), "must not start with __, which marks built-in tools"),
  description: z.string().optional(),
  parameters: jsonObject.optional().describe("A JSON Schema. Without it, the placeholders are the parameters."),
  approval: gateSchema.optional(),
  idempotent: z.boolean().optional().describe("Whether sending the call twice under one Idempotency-Key is harmless."),
  on_unknown: z.enum(["ask", "report", "retry"]).default("ask"),
  timeout_ms: timeoutMs.default(30_000),
};

const httpAction = z.strictObject({
  ...common,
  kind: z.literal("http"),
  url: z.string().min(1).max(8_192),
  http_method: z.string().toUpperCase().pipe(z.enum(METHODS)),
  headers: z.record(z.string(), z.string()).optional(),
  body: json.optional(),
  content_type: z
    .string()
    .regex(/^[\w.+-]+\/[\w.+-]+[ -~]*$/, "must be a media type, such as text/plain")
    .optional(),
  passthrough: z.boolean().default(true),
});

const llmAction = z.strictObject({
  ...common,
  kind: z.literal("llm"),
  template: z.string().min(1),
  model: modelName.optional(),
  max_tokens: z.int().min(1).optional(),
  temperature: z.number().min(0).max(2).optional(),
});

const unknownKind = unsupportedChoice("kind", ["http", "llm"]);
const nameless = { action_name: true } as const;

export const actionSchema = z.discriminatedUnion("kind", [httpAction, llmAction], unknownKind);
/** Under PUT, the path can give the name. */
export const actionUpdateSchema = z.discriminatedUnion(
  "kind",
  [httpAction.partial(nameless), llmAction.partial(nameless)],
  unknownKind,
);

export type HttpAction = z.output<typeof httpAction>;
export type LlmAction = z.output<typeof llmAction>;
export type Action = z.output<typeof actionSchema>;

/** A workflow as something to call. It exists only in plans, where it pins the child's own. */
export interface WorkflowAction extends Pick<Action, keyof typeof common> {
  kind: "workflow";
  workflow: { id: string; version: number | null };
  planId: string;
}

export type Callable = Action | WorkflowAction;
