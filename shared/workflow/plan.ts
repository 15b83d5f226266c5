import type { Problem } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import { memoize } from "../memoize.ts";
import type { Action } from "./action.ts";
import { validatorOf } from "./action-kinds.ts";
import { type Channel, channelsOf, type Policy } from "./approval.ts";
import { checkRecipients } from "./recipients.ts";
import { referencesIn, resolve } from "./references.ts";
import { lookUp, rootOf } from "./template.ts";

/**
 * What a run executes: a definition with its defaults filled in and its actions copied. Whatever format it was
 * written in, it is plain JSON that never changes, stored once and shared by the runs that pin it.
 */
export interface Plan {
  steps: Step[];
}

export type Step = AgentStep;

export interface AgentStep {
  type: "agent";
  id: string;
  model: string;
  objective: string;
  systemPrompt?: string;
  tools: Tool[];
  maxIterations: number;
  stuck: { after: number; reaction: "fail" | "escalate" | "retry_with_hint"; hint?: string };
  /** For the approvals that are not about an action's call. */
  policy: Policy;
  resultKey: string;
}

export interface Tool {
  action: Action;
  bind: JsonObject;
  maxCalls?: number;
  /** For approvals about its calls: its gate's settings over the step's. */
  policy: Policy;
}

export function findTool(step: AgentStep, name: string): Tool | undefined {
  return step.tools.find((tool) => tool.action.action_name === name);
}

export function boundArguments(tool: Tool, scope: JsonObject): JsonObject {
  return resolve(tool.bind, scope) as JsonObject;
}

/** The channels that take a recipient from the input. */
const openChannelsOf = memoize((plan: Plan): Channel[] => {
  const channels = plan.steps.flatMap((step) => [step, ...step.tools]).flatMap(({ policy }) => channelsOf(policy));
  const open = channels.filter((channel) => referencesIn(channel).length > 0);
  return [...new Map(open.map((channel) => [JSON.stringify(channel), channel])).values()];
});

const referencesOf = memoize((plan: Plan): string[] => {
  const values = plan.steps.flatMap(({ objective, systemPrompt = null, stuck, tools }) => [
    [objective, systemPrompt, stuck.hint ?? null],
    tools.map((tool) => tool.bind),
  ]);
  return [...new Set(referencesIn([values, openChannelsOf(plan)]))];
});

/** What keeps a run from starting with this scope: a placeholder with no value, or a value that does not fit its place. */
export function checkInput(plan: Plan, scope: JsonObject): Problem[] {
  const missing = referencesOf(plan).filter((path) => lookUp(scope, path) === undefined);
  if (missing.length > 0) {
    return missing.map((field) => ({
      field,
      message: "has no value, and the workflow refers to it: add it to the body",
    }));
  }
  const bound = plan.steps.flatMap((step) => step.tools.flatMap((tool) => checkBoundArguments(tool, scope)));
  return [...bound, ...checkRecipients(openChannelsOf(plan), scope)];
}

function checkBoundArguments(tool: Tool, scope: JsonObject): Problem[] {
  if (Object.keys(tool.bind).length === 0) return [];
  return validatorOf(tool.action)(boundArguments(tool, scope))
    .filter(({ field }) => Object.hasOwn(tool.bind, rootOf(field)))
    .map(({ field, message }) => ({
      field: referencesIn(tool.bind[rootOf(field)])[0] ?? field,
      message: `is bound to "${field}" of ${tool.action.action_name}, which ${message}`,
    }));
}
