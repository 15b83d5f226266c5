// What steps refer to, and whether it will be there: when a workflow is published, and as each step begins.
import type { Problem } from "../errors.ts";
import { isObject, type Json, type JsonObject } from "../json.ts";
import { memoize } from "../memoize.ts";
import { validatorOf } from "./action-kinds.ts";
import { type Channel, channelsOf } from "./approval.ts";
import { referencesInCondition } from "./condition.ts";
import { boundArguments, exitsOf, type Flow, type Step, type Tool, toolsOf } from "./plan.ts";
import { checkRecipients } from "./recipients.ts";
import { referencesIn, resolveText } from "./references.ts";
import { checkExpansion, checkPrompt, lookUp, rootOf } from "./template.ts";

/** `field` is the property that holds it: the step's, or that of one of its tools. */
interface Reference {
  tool?: Tool;
  field: string;
  path: string;
}

export const NO_VALUE = "has no value, and the workflow refers to it";

/** The channels that take a recipient from the input. */
export const openChannelsOf = memoize((step: Step): Channel[] => {
  const tools = toolsOf(step).flatMap((tool) => [tool, ...(tool.policies ?? [])]);
  const policies = [...("policy" in step ? [step] : []), ...tools].map(({ policy }) => policy);
  const open = policies.flatMap(channelsOf).filter((channel) => referencesIn(channel).length > 0);
  return [...new Map(open.map((channel) => [JSON.stringify(channel), channel])).values()];
});

function expandedFields(step: Step): [field: string, value: Json | undefined][] {
  switch (step.type) {
    case "agent":
      return [
        ["objective", step.objective],
        ["system_prompt", step.systemPrompt],
        ["on_stuck.hint", step.stuck.hint],
      ];
    case "call":
      return isObject(step.arguments) ? Object.entries(step.arguments) : [["", step.arguments]];
    case "approval":
      return [
        ["comment", step.question],
        ["request_payload", step.payload],
      ];
    case "foreach":
      return [["items_path", step.items]];
    case "branch":
    case "end":
      return [];
  }
}

export const referencesOf = memoize((step: Step): Reference[] => {
  if (step.type === "branch")
    return referencesInCondition(step.condition).map((path) => ({ field: "condition", path }));
  const fields = [...expandedFields(step), ["notify", openChannelsOf(step)] as [string, Json]];
  const bound = toolsOf(step).flatMap((tool) =>
    Object.entries(tool.bind).flatMap(([name, value]) => referencesAt(`bind.${name}`, value, tool)),
  );
  return [...fields.flatMap(([field, value]) => referencesAt(field, value)), ...bound];
});

function referencesAt(field: string, value: Json | undefined, tool?: Tool): Reference[] {
  return [...new Set(referencesIn(value))].map((path) => ({ tool, field, path }));
}

/** The names that a step adds to the scope. */
function namesSetBy(step: Step): string[] {
  return [
    ...(step.outputKey ? [step.outputKey] : []),
    ...(step.type === "approval" ? ["__approved", "__comment"] : []),
  ];
}

/** The references to a name that neither `known` nor any step on the way there sets. */
export function danglingReferences(flow: Flow, known: string[]): (Problem & { step: Step; tool?: Tool })[] {
  const reaching = new Map<string | undefined, Set<string>>();
  return flow.steps.flatMap((step) => {
    const names = new Set([...known, ...(reaching.get(step.id) ?? [])]);
    for (const exit of exitsOf(step))
      reaching.set(exit, new Set([...(reaching.get(exit) ?? []), ...names, ...namesSetBy(step)]));

    const advice = `a reference here starts with one of ${[...names].join(", ")}`;
    const dangling = referencesOf(step)
      .filter(({ path }) => !names.has(rootOf(path)))
      .map(({ path, ...where }) => ({ step, ...where, message: `"${path}" refers to nothing: ${advice}` }));
    return step.type === "foreach"
      ? [...dangling, ...danglingReferences(step.body, [...names, step.variable, "__index"])]
      : dangling;
  });
}

/** Each mention of a path, grouped by what is expanded at one time: the step's own fields, and each tool's `bind`. */
const expansionsOf = memoize((step: Step): string[][] =>
  [
    [expandedFields(step).map(([, value]) => value ?? null), openChannelsOf(step)],
    ...toolsOf(step).map(({ bind }) => bind),
  ]
    .map(referencesIn)
    .filter((paths) => paths.length > 0),
);

/** What keeps the values at these paths from being written in. */
export function checkPaths(paths: string[], scope: JsonObject): Problem[] {
  const missing = paths.filter((path) => lookUp(scope, path) === undefined);
  return missing.length > 0 ? missing.map((field) => ({ field, message: NO_VALUE })) : checkExpansion(paths, scope);
}

export function oneForEachField(problems: Problem[]): Problem[] {
  return [...new Map(problems.map((problem) => [problem.field, problem])).values()];
}

/** What keeps a step from beginning. A condition needs nothing, since it may be asking what is there. */
export function checkScope(step: Step, scope: JsonObject, counts: (path: string) => boolean = () => true): Problem[] {
  if (step.type === "branch") return [];
  const unfilled = expansionsOf(step).flatMap((paths) => checkPaths(paths.filter(counts), scope));
  if (unfilled.length > 0) return oneForEachField(unfilled);
  const misfits = [
    ...(step.type === "agent"
      ? checkPrompt(referencesIn(step.objective), scope, () => resolveText(step.objective, scope))
      : []),
    ...toolsOf(step).flatMap((tool) => checkBoundArguments(tool, scope, counts)),
    ...checkRecipients(openChannelsOf(step), scope),
  ];
  return misfits.filter(({ field }) => counts(field));
}

/** A value is only judged if all that it is made of counts, since the rest may not be there yet. */
function checkBoundArguments(tool: Tool, scope: JsonObject, counts: (path: string) => boolean): Problem[] {
  if (Object.keys(tool.bind).length === 0) return [];
  return validatorOf(tool.action)(boundArguments(tool, scope))
    .filter(
      ({ field }) => Object.hasOwn(tool.bind, rootOf(field)) && referencesIn(tool.bind[rootOf(field)]).every(counts),
    )
    .map(({ field, message }) => ({
      field: referencesIn(tool.bind[rootOf(field)])[0] ?? field,
      message: `is bound to "${field}" of ${tool.action.action_name}, which ${message}`,
    }));
}
