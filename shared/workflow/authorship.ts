import { openChannelsOf } from "./needs.ts";
import { allSteps, type Plan, type Step } from "./plan.ts";
import { referencesIn } from "./references.ts";
import { rootOf } from "./template.ts";

const mayBeAModels = (step: Step): boolean =>
  step.type === "agent" ||
  (step.type === "call" && (step.tool.action.kind === "llm" || step.tool.action.kind === "workflow")) ||
  (step.type === "foreach" && step.body.steps.some(mayBeAModels));

/** The names in a plan's scope whose values a model may have written. */
function namesWrittenByModels(plan: Plan): Set<string> {
  const names = new Set<string>();
  for (const step of allSteps(plan)) {
    if (step.outputKey && mayBeAModels(step)) names.add(step.outputKey);
    if (step.type === "foreach" && referencesIn(step.items).some((path) => names.has(rootOf(path))))
      names.add(step.variable);
  }
  return names;
}

/** The steps in which a model could choose who is asked for approval. */
export function stepsWithModelsRecipients(plan: Plan): Step[] {
  const names = namesWrittenByModels(plan);
  return allSteps(plan).filter((step) => referencesIn(openChannelsOf(step)).some((path) => names.has(rootOf(path))));
}
