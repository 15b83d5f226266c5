// What a plan needs of a run's input.
import type { Problem } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import { memoize } from "../memoize.ts";
import { checkPaths, checkScope, NO_VALUE, oneForEachField, referencesOf } from "./needs.ts";
import { allSteps, exitsOf, type Plan, type Step } from "./plan.ts";
import { inputNamesIn, isInput, referencesIn } from "./references.ts";

/** The steps that every run passes through: those that no earlier step can jump over. */
const certainSteps = memoize((plan: Plan): Step[] => {
  const ahead = new Set<string | undefined>();
  return plan.steps.filter((step) => {
    ahead.delete(step.id);
    const isCertain = ahead.size === 0;
    for (const exit of exitsOf(step)) ahead.add(exit);
    return isCertain;
  });
});

/** What is sure to stop a run with this input. A step that it may never reach is checked when it does. */
export function problemsInInput(plan: Plan, scope: JsonObject): Problem[] {
  return oneForEachField([
    ...certainSteps(plan).flatMap((step) => checkScope(step, scope, isInput)),
    ...checkPaths(referencesIn(plan.concurrency?.key), scope),
  ]);
}

/** Likewise, for a request that starts one run. */
export function checkInput(plan: Plan, scope: JsonObject): Problem[] {
  return problemsInInput(plan, scope).map(({ field, message }) => ({
    field,
    message: message === NO_VALUE ? `${message}: add it to the input (for execute, the body itself)` : message,
  }));
}

const inputPathsIn = (steps: Step[]): string[] =>
  steps.flatMap((step) => referencesOf(step).map(({ path }) => path)).filter(isInput);

/** A JSON Schema of the input, as far as the plan's references tell it. */
export function inputSchemaOf(plan: Plan): JsonObject {
  const namesIn = (steps: Step[]): string[] =>
    inputNamesIn([...inputPathsIn(steps), ...referencesIn(plan.concurrency?.key)]);
  return {
    type: "object",
    properties: Object.fromEntries(namesIn(allSteps(plan)).map((name) => [name, {}])),
    required: namesIn(certainSteps(plan).filter(({ type }) => type !== "branch")),
    additionalProperties: true,
  };
}

export function takesAnyInput(plan: Plan): boolean {
  const paths = inputPathsIn(allSteps(plan));
  return paths.length === 0 || paths.includes("input");
}
