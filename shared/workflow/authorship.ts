// A model never chooses who is asked for approval: not by its answer, and not by what it passes to a child run.
import { isObject, type Json } from "../json.ts";
import type { Callable } from "./action.ts";
import { openChannelsOf } from "./needs.ts";
import { allSteps, type Plan, type Step, toolsOf } from "./plan.ts";
import { inputNamesIn, referencesIn } from "./references.ts";
import { rootOf } from "./template.ts";

/** Stands for the model's own argument. No definition can refer to it. */
const MODEL = "(model)";

const GIVES_A_MODELS_WORDS: Record<Callable["kind"], boolean> = {
  llm: true,
  workflow: true,
  http: false,
  code: false,
  skill: false,
  mcp: false,
  mcp_tool: false,
  web_search: false,
  files: false,
};

function mayBeAModels(step: Step): boolean {
  switch (step.type) {
    case "agent":
      return true;
    case "call":
      return GIVES_A_MODELS_WORDS[step.tool.action.kind];
    case "foreach":
      return step.body.steps.some(mayBeAModels);
    case "approval":
    case "branch":
    case "end":
      return false;
  }
}

/** The paths that decide who is asked, in this step or in a run that it starts. */
function recipientPaths(step: Step): string[] {
  const below = toolsOf(step).flatMap(({ action, bind }) => {
    const given = step.type === "call" ? step.arguments : bind;
    return (action.kind === "workflow" ? action.recipientInputs : []).flatMap((name) =>
      pathsGivenFor(name, given, step),
    );
  });
  return [...referencesIn(openChannelsOf(step)), ...below];
}

function pathsGivenFor(name: string, given: Json, step: Step): string[] {
  if (!isObject(given)) return referencesIn(given).map((path) => `${path}.${name}`);
  if (Object.hasOwn(given, name)) return referencesIn(given[name]);
  return step.type === "agent" ? [MODEL] : [];
}

/** The same for each step, with a loop's item traced back to its list. */
function recipientSources(plan: Plan): [Step, string[]][] {
  const loops = allSteps(plan).filter((step) => step.type === "foreach");
  const traced = (paths: string[]): string[] => {
    for (const loop of loops.toReversed()) {
      if (paths.some((path) => rootOf(path) === loop.variable)) paths.push(...referencesIn(loop.items));
    }
    return paths;
  };
  return allSteps(plan).map((step) => [step, traced(recipientPaths(step))]);
}

/** The inputs that a parent must not leave to a model. */
export function recipientInputsOf(plan: Plan): string[] {
  return inputNamesIn(recipientSources(plan).flatMap(([, paths]) => paths));
}

export function stepsWithModelsRecipients(plan: Plan): Step[] {
  const written = [MODEL, ...allSteps(plan).flatMap((step) => (mayBeAModels(step) ? (step.outputKey ?? []) : []))];
  return recipientSources(plan).flatMap(([step, paths]) =>
    paths.some((path) => written.includes(rootOf(path))) ? step : [],
  );
}
