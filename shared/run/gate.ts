import { invalid, refuseIfAny } from "../errors.ts";
import { type JsonObject, sameJson, toJson } from "../json.ts";
import { previewOf, validatorOf } from "../workflow/action-kinds.ts";
import { gateOf } from "../workflow/approval.ts";
import { evaluate } from "../workflow/condition.ts";
import { boundArguments, type Tool } from "../workflow/plan.ts";
import { argumentsOf } from "./arguments.ts";
import type { Call, Run } from "./state.ts";

/** Whether a person must be asked first. Only a condition that is known to be false lets a gated call through. */
export function isGated(run: Run, { action }: Tool, args: JsonObject): boolean {
  const gate = gateOf(action);
  return gate !== undefined && (!gate.when || evaluate(gate.when, { ...run.scope, args }) !== false);
}

/** What the model is told in place of asking a person about a call that they have already turned down or changed. */
export function earlierVerdict(run: Run, name: string, args: JsonObject): string | undefined {
  const text = toJson(args);
  const same = run.overruled.find(
    ({ agent, asked }) => asked.name === name && sameJson(toJson(argumentsOf(run, { agent, asked })), text),
  );
  if (!same) return undefined;
  const what = same.edited
    ? `changed this same call to ${same.edited}, and that was run`
    : "refused this same call, or let it expire";
  return `The call did not run. A person already ${what}. They are not asked again: go on without it.`;
}

/** A reviewer's arguments, held to the rules of a model's call. Gives them less the bound ones, or nothing if they are no change. */
export function checkEdit(run: Run, call: Call, tool: Tool, given: JsonObject): string | undefined {
  const bound = boundArguments(tool, run.scope);
  const entries = Object.entries(given);
  refuseIfAny(
    entries
      .filter(([name, value]) => Object.hasOwn(bound, name) && !sameJson(toJson(value), toJson(bound[name])))
      .map(([name]) => ({ field: `action_input.${name}`, message: "is bound by the workflow, and cannot be changed" })),
  );
  const args = { ...given, ...bound };
  refuseIfAny(
    validatorOf(tool.action)(args).map(({ field, message }) => ({ field: `action_input.${field}`, message })),
  );
  const preview = previewOf(tool.action, args);
  if ("problem" in preview) throw invalid({ field: "action_input", message: preview.problem });
  if (sameJson(toJson(args), toJson(argumentsOf(run, call)))) return undefined;
  return toJson(Object.fromEntries(entries.filter(([name]) => !Object.hasOwn(bound, name))));
}
