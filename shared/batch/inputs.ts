// What a workflow takes, for a client whose values are all text until it knows better.
import { asObject, isObject, type Json, type JsonObject, RawJson } from "../json.ts";
import { parametersOf } from "../workflow/action-kinds.ts";
import type { Condition } from "../workflow/condition.ts";
import { inputSchemaOf } from "../workflow/input.ts";
import { referencesOf } from "../workflow/needs.ts";
import { allSteps, type Plan, type Step, type Tool, toolsOf } from "../workflow/plan.ts";
import { INPUT_TYPES, type InputField } from "./schemas.ts";

/** A value of the definition, and the type that its place needs. */
type Use = [value: Json | undefined, type: InputField["type"]];

export function inputFieldsOf(plan: Plan): InputField[] {
  const { properties, required } = inputSchemaOf(plan) as { properties: JsonObject; required: string[] };
  const uses = allSteps(plan).flatMap(usesIn);
  const types = new Map(uses.filter(([, type]) => type));
  return Object.keys(properties).map((name) => ({
    name,
    required: required.includes(name),
    type: types.get(`@input.${name}`),
  }));
}

function usesIn(step: Step): Use[] {
  const reachedInto = referencesOf(step).flatMap(({ path }): Use[] => {
    const [root, name, inner] = path.split(".");
    return inner === undefined ? [] : [[`@${root}.${name}`, /^\d+$/.test(inner) ? "array" : "object"]];
  });
  const uses = [...reachedInto, ...toolsOf(step).flatMap((tool) => usesAsArguments(tool, tool.bind))];
  if (step.type === "call") return [...uses, ...usesAsArguments(step.tool, step.arguments)];
  if (step.type === "foreach") return [...uses, [step.items, "array"]];
  return step.type === "branch" ? [...uses, ...usesInCondition(step.condition)] : uses;
}

const usesAsArguments = ({ action }: Tool, given: Json): Use[] => usesUnder(parametersOf(action), given);

function usesUnder(schema: Json | undefined, value: Json): Use[] {
  const { properties, items } = asObject(schema);
  if (Array.isArray(value)) return value.flatMap((item) => usesUnder(items, item));
  if (isObject(value)) return Object.entries(value).flatMap(([key, at]) => usesUnder(asObject(properties)[key], at));
  const allowed = typesAllowedBy(schema);
  return [[value, allowed.includes("string") ? undefined : INPUT_TYPES.find((type) => allowed.includes(type))]];
}

function typesAllowedBy(schema: Json | undefined): Json[] {
  const { type, enum: choices, anyOf, oneOf } = asObject(schema);
  if (type) return [type].flat().map((name) => (name === "integer" ? "number" : name));
  if (Array.isArray(choices)) return choices.map(typeOf);
  const forms = anyOf ?? oneOf;
  return Array.isArray(forms) ? forms.flatMap(typesAllowedBy) : ["string"];
}

const typeOf = (value: Json | undefined): string => (value instanceof RawJson ? "number" : typeof value);

/** Conditions coerce nothing, so what is compared with a number must be one. */
function usesInCondition(condition: Condition): Use[] {
  return Object.entries(condition).flatMap(([operator, operands]) => {
    const parts = [operands].flat();
    if (["and", "or", "not"].includes(operator)) return (parts as Condition[]).flatMap(usesInCondition);
    const types = /^(greater|less)/.test(operator) ? ["number"] : parts.flat().map(typeOf);
    const type = (["number", "boolean"] as const).find((name) => types.includes(name));
    return parts.map((part): Use => [part, type]);
  });
}
