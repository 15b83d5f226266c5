import type { Problem } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import type { Action, Callable, CodeAction, WorkflowAction } from "./action.ts";
import { checkDelivery, gateOf } from "./approval.ts";
import { HUB } from "./built-in-tools.ts";
import { problemsFound } from "./fields.ts";
import { checkObjectSchema } from "./json-schema.ts";
import { namedTools } from "./mcp/server.ts";
import { type AgentStep, findTool } from "./plan.ts";
import { modelsOf, unpricedModels } from "./pricing.ts";
import { checkModel, lacksFunctionCalling, type Provider, splitModel } from "./provider.ts";
import type { Skill } from "./skill.ts";

/** What a definition may refer to in its organisation. */
export interface Surroundings {
  actions: ReadonlyMap<string, Action | CodeAction>;
  providers: ReadonlyMap<string, Provider>;
  /** A workflow as something to call, or why it cannot be. */
  workflows?: ReadonlyMap<string, WorkflowAction | string>;
  skills?: ReadonlyMap<string, Skill>;
  defaultModel: string;
  canEmail: boolean;
}

/** What an action needs from its organisation and this Pawl, and does not find. */
export function checkNeeds(action: Callable, { providers, canEmail }: Surroundings): Problem[] {
  return problemsFound({
    model: action.kind === "llm" && action.model && checkModel(action.model, providers),
    approval: checkDelivery(gateOf(action), canEmail),
    tools:
      action.kind === "mcp" &&
      namedTools(action)
        .map((tool) => checkDelivery({ ...gateOf(action), ...gateOf(tool) }, canEmail))
        .find(Boolean),
  });
}

/** What would keep an agent from working as it is set up. */
export function checkAgent(step: AgentStep, providers: Surroundings["providers"]): Problem[] {
  const { model, usesFunctionCalling, tools, hasHub, outputSchema, budget } = step;
  const provider = providers.get(splitModel(model).provider);
  const isCrowded = tools.filter(({ isHidden }) => !isHidden).length > LIMITS.toolsPerAgent;
  return problemsFound({
    model: checkModel(model, providers),
    use_function_calling: usesFunctionCalling && provider?.native_tools === false && lacksFunctionCalling(provider),
    tools: isCrowded && `are more than the ${LIMITS.toolsPerAgent} that a model can be offered: set tool_hub to true`,
    tool_hub: hasHub && findTool(step, HUB) && `takes the name "${HUB}": rename the tool that has it`,
    output_schema: outputSchema && checkObjectSchema(outputSchema),
    "budget.usd": budget?.usd !== undefined && unpricedModels(modelsOf(step), providers),
  });
}
