import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { pauseSchema } from "./approval.ts";
import { conditionSchema } from "./condition.ts";
import { json, jsonObject, maxTokens, modelName, name, only, temperature, timeoutMs, unknownKind } from "./fields.ts";
import { SCOPE_ROOTS } from "./references.ts";

export const outputKey = name.refine(
  (key) => !key.startsWith("__") && key !== "args" && !SCOPE_ROOTS.includes(key),
  "is a name that Pawl uses itself: choose another",
);

export const toolSettings = {
  bind: jsonObject.optional().describe("Arguments fixed by the definition and hidden from the model."),
  max_calls: z.int().min(1).optional(),
};

export const workflowName = z.string().regex(/^[^\p{Cc}/]{1,128}$/u, "must be 1 to 128 characters, with no /");

const toolReference = z.discriminatedUnion(
  "type",
  [
    z.strictObject({ type: z.literal("action"), name, ...toolSettings }),
    z.strictObject({ type: z.literal("workflow"), name: workflowName, ...toolSettings }),
    z.strictObject({
      type: z.literal("skill"),
      name,
      ...toolSettings,
      bind: z.never("has no use, since a skill takes no arguments: remove it").optional(),
    }),
  ],
  unknownKind,
);

export type ToolReference = z.output<typeof toolReference>;

const bareName = name.transform((action): ToolReference => ({ type: "action", name: action }));

export const toolList = z
  .array(z.union([toolReference, bareName], "must be an action's name, or {type, name}"))
  .max(LIMITS.toolsInHub);

export const budgetSchema = z
  .strictObject({ tokens: z.int().min(1).optional(), usd: z.number().positive().optional() })
  .refine(({ tokens, usd }) => tokens ?? usd, "must set tokens, usd or both");

export const reactProperties = z.strictObject({
  mode: only("react"),
  objective: z.string().trim().min(1),
  model: modelName.optional(),
  system_prompt: z.string().optional(),
  temperature,
  max_tokens: maxTokens,
  timeout_ms: timeoutMs.optional().describe("The deadline of one model call, if shorter than the provider's."),
  tools: toolList.default([]),
  max_iterations: z.int().min(1).max(LIMITS.iterations).default(10),
  on_stuck: z
    .strictObject({
      iterations: z.int().min(2).max(100).default(3),
      action: z.enum(["fail", "escalate", "retry_with_hint"]).default("fail"),
      hint: z.string().min(1).optional(),
    })
    .prefault({}),
  approval: pauseSchema.default({}),
  result_key: outputKey.optional(),
  task_run_mode: z
    .enum(["short", "long"])
    .optional()
    .describe("A long agent renews its iterations while it gets somewhere."),
  use_function_calling: z.boolean().optional().describe("Left out, the provider's native_tools decides."),
  use_llm_evaluation: z.boolean().optional().describe("A second call reviews the answer, and may send it back."),
  max_review_rounds: z.int().min(1).max(LIMITS.reviewRounds).optional().describe("How often it may. Once unless set."),
  tool_hub: z.boolean().optional().describe("Offers the tools through one function, whatever their number."),
  output_schema: jsonObject.optional().describe("A JSON Schema of an object, which the answer must fit."),
  budget: budgetSchema.optional(),
});

export const loopSettings = z.strictObject({
  items_path: z
    .string()
    .regex(/^(@?[^\s@{}]+|\{\{ *[^\s@{}]+ *\}\})$/, "must be a reference to a list, such as @input.orders"),
  item_variable_name: outputKey.default("item"),
  max_concurrency: z.int().min(1).max(LIMITS.itemsAtOnce).default(1),
  failure_strategy: z.enum(["stop_on_error", "continue_on_error"]).default("stop_on_error"),
  collect_results: z.boolean().default(false),
  result_key: outputKey.optional(),
});

export const approvalProperties = pauseSchema.omit({ when: true }).extend({
  comment: z.string().trim().min(1).describe("What the reviewer is asked."),
  request_payload: json.optional(),
  on_reject: z.enum(["cancel", "continue"]).default("cancel"),
});

export type ReactProperties = z.output<typeof reactProperties>;
export type LoopSettings = z.output<typeof loopSettings>;
export type ApprovalProperties = z.output<typeof approvalProperties>;

const workflowProperties = z.strictObject({
  name: workflowName,
  input: z.union([jsonObject, z.string().startsWith("@")], "must be an object, or a reference to one").default({}),
});

const RESERVED_TYPES = ["loop", "PbotApproval", "workflow"];

/** A step as it is written, with its defaults. */
export type WrittenStep = {
  outputKey?: string;
  filter?: { condition: z.output<typeof conditionSchema> };
  onFalse?: WrittenStep;
} & (
  | {
      type: "loop";
      properties: ReactProperties | (LoopSettings & { mode: "foreach"; actions_to_execute: WrittenStep[] });
    }
  | { type: "PbotApproval"; properties: ApprovalProperties }
  | { type: "workflow"; properties: z.output<typeof workflowProperties> }
  | { type: "action"; action: string; properties: z.output<typeof jsonObject> }
);

const inner = z.lazy(() => step).meta({ id: "inner_step" });
export const stepList: z.ZodType<WrittenStep[]> = z.array(inner).min(1).max(LIMITS.steps).meta({ id: "steps" });

const common = {
  outputKey: outputKey.optional(),
  filter: z.strictObject({ condition: conditionSchema }).optional(),
  onFalse: inner.optional(),
};

const loopProperties = z.discriminatedUnion(
  "mode",
  [reactProperties, loopSettings.extend({ mode: z.literal("foreach"), actions_to_execute: stepList })],
  unknownKind,
);

const actionStep = z
  .strictObject({
    type: name.refine((type) => !RESERVED_TYPES.includes(type)).meta({ not: { enum: RESERVED_TYPES } }),
    properties: jsonObject.default({}),
    ...common,
  })
  .transform(({ type, ...rest }) => ({ type: "action" as const, action: type, ...rest }));

const step: z.ZodType<WrittenStep> = z
  .union(
    [
      z.strictObject({ type: z.literal("loop"), properties: loopProperties, ...common }),
      z.strictObject({ type: z.literal("PbotApproval"), properties: approvalProperties, ...common }),
      z.strictObject({ type: z.literal("workflow"), properties: workflowProperties, ...common }),
      actionStep,
    ],
    `must be {type, properties}, whose type is an action's name or one of ${RESERVED_TYPES.join(", ")}`,
  )
  .meta({ id: "step" });
