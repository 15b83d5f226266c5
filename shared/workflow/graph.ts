import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { actionName, filesAction, searchAction } from "./action.ts";
import { conditionSchema } from "./condition.ts";
import { jsonObject, name, notBuilt } from "./fields.ts";
import { approvalProperties, loopSettings, outputKey, reactProperties, toolSettings, workflowName } from "./steps.ts";

/** A card's data is checked when the graph is published, so that a canvas can save one that is half done. */
const node = z.strictObject({
  id: name,
  type: z.string(),
  data: jsonObject.default({}),
  position: z.strictObject({ x: z.number(), y: z.number() }).optional(),
});

const edge = z.strictObject({
  id: z.string().optional(),
  source: z.string(),
  target: z.string(),
  sourceHandle: z.string().nullish(),
  targetHandle: z.string().nullish(),
});

export const nodeList = z.array(node).max(LIMITS.steps);
export const edgeList = z.array(edge).max(LIMITS.edges);

export type Node = z.output<typeof node>;
export type Edge = z.output<typeof edge>;

const labelled = z.strictObject({ label: z.string().optional(), name: z.string().optional() });

/** In the flow it takes `arguments`, and in an agent's slot `bind` and `max_calls`. */
const callable = labelled.extend({
  ...toolSettings,
  arguments: jsonObject.optional(),
  result_key: outputKey.optional(),
});

const { num_results, safe_search } = searchAction.shape;
const { objective, model, temperature, max_tokens, timeout_ms, max_iterations } = reactProperties.shape;

/** What each type of card holds in its `data`. */
export const CARDS = {
  start: labelled.extend({ variables: z.array(notBuilt("refer to the run's input as @input.NAME")).optional() }),
  end: labelled.extend({ status: z.enum(["success", "error", "failure"]).default("success") }),
  agent: labelled.extend({
    ...reactProperties.omit({ mode: true, tools: true, temperature: true, max_tokens: true, max_iterations: true })
      .shape,
    objective: objective.optional(),
    config: z.strictObject({ temperature, max_tokens, max_tool_loops: max_iterations }).prefault({}),
  }),
  action: callable.extend({ action: name }),
  workflow: callable.extend({ workflow: workflowName }),
  web_search: callable.extend({
    config: z.strictObject({ num_results: num_results.unwrap().optional(), safe_search }).default({}),
  }),
  files: callable.extend({
    ...filesAction.omit({ kind: true, parameters: true }).shape,
    action_name: actionName.default("files").describe("The name of its function."),
  }),
  mcp: callable.extend({
    action: name,
    tools: z.array(z.string().min(1)).min(1).optional().describe("Of the action's tools, the ones to offer."),
  }),
  skill: labelled.extend({ skill: name, max_calls: toolSettings.max_calls }),
  tool_hub: labelled,
  model: labelled.extend({ model, temperature, max_tokens, timeout_ms }),
  condition: labelled.extend({ condition: conditionSchema }),
  approval: labelled.extend({ ...approvalProperties.shape, result_key: outputKey.optional() }),
  foreach: labelled.extend(loopSettings.shape),
};

/** The cards that can be called. Only they, and a hub, go into a slot. */
export const TOOL_CARDS = ["action", "workflow", "web_search", "files", "mcp", "skill"] as const;

export type CardType = keyof typeof CARDS;
export type Card = { [Type in CardType]: { id: string; type: Type; data: z.output<(typeof CARDS)[Type]> } }[CardType];
export type CardOf<Type extends CardType> = Extract<Card, { type: Type }>;
