import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { pauseSchema } from "./approval.ts";
import { jsonObject, modelName, name, notBuilt, only, unsupportedChoice } from "./fields.ts";

const toolReference = z.strictObject({
  type: only("action"),
  name,
  bind: jsonObject.optional().describe("Arguments fixed by the definition and hidden from the model."),
  max_calls: z.int().min(1).optional(),
});

const bareName = name.transform((action): z.output<typeof toolReference> => ({ type: "action", name: action }));

export const toolList = z
  .array(z.union([toolReference, bareName], "must be an action's name, or {type, name}"))
  .max(LIMITS.toolsPerAgent);

export const reactProperties = z.strictObject({
  mode: only("react"),
  objective: z.string().trim().min(1),
  model: modelName.optional(),
  system_prompt: z.string().optional(),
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
  result_key: name.default("result"),
  task_run_mode: only("short").optional(),
  use_function_calling: only(true).optional(),
  use_llm_evaluation: only(false).optional(),
  tool_hub: only(false).optional(),
  output_schema: notBuilt(),
  budget: notBuilt(),
});

const reactStep = z.strictObject({
  type: only("loop"),
  properties: reactProperties,
  outputKey: notBuilt("use properties.result_key"),
  filter: notBuilt(),
  onFalse: notBuilt(),
});

// The discriminator is read first, so that another type of step is refused by that name and not field by field.
const step = z.discriminatedUnion("type", [reactStep], unsupportedChoice("type", ["loop"]));

export const definitionSchema = z.strictObject({
  actions: z.array(step).length(1, "must hold exactly one ReAct step in this version of Pawl"),
  condition: notBuilt(),
  nodes: notBuilt("write the definition as {actions: [...]}"),
  edges: notBuilt("write the definition as {actions: [...]}"),
});

export type ReactProperties = z.output<typeof reactProperties>;
export type Definition = z.output<typeof definitionSchema>;
