import type { Problem } from "../errors.ts";
import type { Json } from "../json.ts";
import type { Action } from "./action.ts";
import { parametersOf } from "./action-kinds.ts";
import { checkDelivery, gateOf, policyOf } from "./approval.ts";
import { isBuiltIn } from "./built-in-tools.ts";
import type { AgentStep, Plan, Tool } from "./plan.ts";
import { DEFAULT_PROVIDER, splitModel } from "./provider.ts";
import { referencesIn, SCOPE_ROOTS } from "./references.ts";
import type { Definition, ReactProperties } from "./steps.ts";
import { rootOf } from "./template.ts";

/** What a definition may refer to in its organisation. */
export interface Surroundings {
  actions: ReadonlyMap<string, Action>;
  providers: ReadonlyMap<string, unknown>;
  defaultModel: string;
  canEmail: boolean;
}

type Report = (field: string, message: string) => void;

export function actionsUsedBy(definition: Definition): string[] {
  return definition.actions.flatMap((step) => step.properties.tools.map((tool) => tool.name));
}

/** The plan is only good if there are no problems. `placeOf` names a step's properties in them. */
export function compile(
  definition: Definition,
  surroundings: Surroundings,
  placeOf: (index: number) => string = (index) => `definition.actions.${index}.properties.`,
): { plan: Plan; problems: Problem[] } {
  const problems: Problem[] = [];
  const steps = definition.actions.map(({ properties }, index) =>
    compileAgent(`step-${index + 1}`, properties, surroundings, (field, message) => {
      problems.push({ field: placeOf(index) + field, message });
    }),
  );
  return { plan: { steps }, problems };
}

function compileAgent(id: string, properties: ReactProperties, surroundings: Surroundings, report: Report): AgentStep {
  const { objective, system_prompt, on_stuck, approval, model = surroundings.defaultModel } = properties;
  const modelProblem = checkModel(model, surroundings.providers);
  if (modelProblem) report("model", modelProblem);
  const deliveryProblem = checkDelivery(approval, surroundings.canEmail);
  if (deliveryProblem) report("approval", deliveryProblem);
  checkReferences("objective", objective, report);
  checkReferences("system_prompt", system_prompt, report);
  checkReferences("on_stuck.hint", on_stuck.hint, report);
  return {
    type: "agent",
    id,
    model,
    objective,
    systemPrompt: system_prompt,
    tools: compileTools(properties, surroundings, report),
    maxIterations: properties.max_iterations,
    stuck: { after: on_stuck.iterations, reaction: on_stuck.action, hint: on_stuck.hint },
    policy: policyOf(approval),
    resultKey: properties.result_key,
  };
}

function compileTools(
  { tools: listed, approval }: ReactProperties,
  surroundings: Surroundings,
  report: Report,
): Tool[] {
  return listed.flatMap(({ name, bind = {}, max_calls }, index) => {
    const place = `tools.${index}`;
    if (isBuiltIn(name)) {
      if (max_calls || Object.keys(bind).length > 0)
        report(place, `${name} is built in and takes no bind or max_calls`);
      return [];
    }
    const action = surroundings.actions.get(name);
    if (!action) {
      report(`${place}.name`, `there is no action "${name}": create it with POST /actions`);
      return [];
    }
    if (listed.findIndex((other) => other.name === name) < index) report(`${place}.name`, `"${name}" is listed twice`);
    for (const { field, message } of checkNeeds(action, surroundings))
      report(`${place}.name`, `the ${field} of "${name}": ${message}`);
    for (const [argument, value] of Object.entries(bind)) {
      const isParameter = Object.hasOwn(parametersOf(action).properties, argument);
      if (!isParameter) report(`${place}.bind.${argument}`, `"${name}" has no such parameter`);
      checkReferences(`${place}.bind.${argument}`, value, report);
    }
    return { action, bind, maxCalls: max_calls, policy: policyOf({ ...approval, ...gateOf(action) }) };
  });
}

/** What an action needs from its organisation and this Pawl, and does not find. */
export function checkNeeds(action: Action, { providers, canEmail }: Surroundings): Problem[] {
  const found = {
    model: action.kind === "llm" && action.model && checkModel(action.model, providers),
    approval: checkDelivery(gateOf(action), canEmail),
  };
  return Object.entries(found).flatMap(([field, message]) => (message ? { field, message } : []));
}

function checkModel(reference: string, providers: Surroundings["providers"]): string | undefined {
  const { provider, model } = splitModel(reference);
  if (!model) return `"${reference}" names no model: write provider::model`;
  if (provider === DEFAULT_PROVIDER || providers.has(provider)) return undefined;
  return `there is no provider "${provider}": create it with POST /providers`;
}

function checkReferences(field: string, value: Json | undefined, report: Report): void {
  for (const path of referencesIn(value)) {
    if (SCOPE_ROOTS.includes(rootOf(path))) continue;
    report(field, `"${path}" refers to nothing: a reference starts with one of ${SCOPE_ROOTS.join(", ")}`);
  }
}
