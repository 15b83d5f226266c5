import { compareNumber, splitNumber } from "lossless-json";
import { isObject, type Json, type JsonObject, RawJson, toJson } from "../json.ts";
import { memoize } from "../memoize.ts";
import { messageOf } from "../text.ts";
import { jsonObject } from "./fields.ts";
import { linearRegExp } from "./pattern.ts";
import { isWholeReference, referencesIn, resolve } from "./references.ts";
import { checkExpansion, lookUp, rootOf } from "./template.ts";

/** `{OPERATOR: operands}`, once `conditionProblem` has found nothing wrong with it. */
export type Condition = JsonObject;

/** Undefined when it cannot be told, because a value is missing or of the wrong type. Nothing is ever coerced. */
type Truth = boolean | undefined;

type Comparison = (left: Json, right: Json) => Truth;

const isNumber = (value: Json): boolean => typeof value === "number" || value instanceof RawJson;
const typeOf = (value: Json): string => (isNumber(value) ? "number" : Array.isArray(value) ? "list" : typeof value);
const order = (left: Json, right: Json): number => compareNumber(toJson(left), toJson(right));

const not = (truth: Truth): Truth => (truth === undefined ? undefined : !truth);
const any = (truths: Truth[]): Truth => (truths.includes(true) ? true : truths.includes(undefined) ? undefined : false);
const all = (truths: Truth[]): Truth => not(any(truths.map(not)));

/** The same for every spelling of a number. */
const spellingOf = (number: Json): string => Object.values(splitNumber(toJson(number))).join(" ");

// These are kept, since `in` compares one value with every item of a list.
const sizeOf = memoize((value: object): number => Object.keys(value).length);
const longSpellingOf = memoize<RawJson, string>(spellingOf);
const exactly = (number: Json): string => (number instanceof RawJson ? longSpellingOf(number) : spellingOf(number));

const equal: Comparison = (left, right) => {
  if (left === null || right === null) return left === right;
  if (typeOf(left) !== typeOf(right)) return undefined;
  if (isNumber(left)) return exactly(left) === exactly(right);
  if (typeof left !== "object") return left === right;
  const theirs = Object.entries(right);
  const hasSameKeys = sizeOf(left) === theirs.length && theirs.every(([key]) => Object.hasOwn(left, key));
  return hasSameKeys && all(theirs.map(([key, value]) => equal((left as JsonObject)[key] as Json, value)));
};

/** Numbers only: as text, "1000" would come before "200". */
function ordered(holds: (order: number) => boolean): Comparison {
  return (left, right) => (isNumber(left) && isNumber(right) ? holds(order(left, right)) : undefined);
}

const ORDERINGS = {
  greaterThan: ordered((sign) => sign > 0),
  lessThan: ordered((sign) => sign < 0),
  greaterOrEqual: ordered((sign) => sign >= 0),
  lessOrEqual: ordered((sign) => sign <= 0),
};

export const COMPARISONS: Record<string, Comparison> = {
  equal,
  notEqual: (left, right) => not(equal(left, right)),
  ...ORDERINGS,
  in: (left, list) => (Array.isArray(list) ? any(list.map((item) => equal(left, item))) : undefined),
  matches: (text, pattern) => (typeof text === "string" ? linearRegExp(pattern as string).test(text) : undefined),
};

const OPERATORS = [...Object.keys(COMPARISONS), "hasKey", "and", "or", "not"];

const partsOf = (condition: Condition): [string, Json] => Object.entries(condition)[0] ?? ["", null];
/** `not` takes its one condition bare, or in a list as the others do. */
const innerOf = (operands: Json): Condition[] => [operands].flat() as Condition[];
const keyPath = (operand: Json): string => String(operand).replace(/^@/, "");
const isPath = (operand: Json): boolean => typeof operand === "string" && !keyPath(operand).split(".").includes("");
/** A pattern is taken as it is written, so no value can become one. */
const expandable = (operator: string, operands: Json): Json[] =>
  (operands as Json[]).slice(0, operator === "matches" ? 1 : 2);

export function evaluate(condition: Condition, scope: JsonObject): Truth {
  const [operator, operands] = partsOf(condition);
  const inner = (): Truth[] => innerOf(operands).map((part) => evaluate(part, scope));
  if (operator === "and") return all(inner());
  if (operator === "or") return any(inner());
  if (operator === "not") return not(inner()[0]);
  if (operator === "hasKey") return lookUp(scope, keyPath(operands)) !== undefined;

  const given = expandable(operator, operands);
  const paths = referencesIn(given);
  if (checkExpansion(paths, scope).length > 0) return undefined;
  const found = paths.map((path) => lookUp(scope, path));
  // Models send null for what they leave out, so it counts as missing unless the condition itself asks about null.
  if (found.includes(undefined) || (found.includes(null) && !given.flat().includes(null))) return undefined;
  const [left = null, right = (operands as Json[])[1] ?? null] = resolve(given, scope) as Json[];
  return COMPARISONS[operator]?.(left, right);
}

export function referencesInCondition(condition: Condition): string[] {
  const [operator, operands] = partsOf(condition);
  if (operator === "hasKey") return [keyPath(operands)];
  if (Object.hasOwn(COMPARISONS, operator)) return referencesIn(expandable(operator, operands));
  return innerOf(operands).flatMap(referencesInCondition);
}

/** The paths that a condition asks the presence of. Misspelt, these are simply false, where a comparison would be unknown. */
export function keysTestedBy(condition: Condition): string[] {
  const [operator, operands] = partsOf(condition);
  if (operator === "hasKey") return [keyPath(operands)];
  return Object.hasOwn(COMPARISONS, operator) ? [] : innerOf(operands).flatMap(keysTestedBy);
}

export const conditionSchema = jsonObject.superRefine((condition, context) => {
  const problem = conditionProblem(condition);
  if (problem) context.addIssue({ code: "custom", message: problem, continue: false });
});

/** The schema of a condition whose references start with one of `roots`. `hint` says how one is written. */
export function conditionOver(roots: string[], hint: string): typeof jsonObject {
  return conditionSchema.superRefine((condition, context) => {
    const stray = referencesInCondition(condition).find((path) => !roots.includes(rootOf(path)));
    if (stray) context.addIssue(`"${stray}" refers to nothing: ${hint}`);
  });
}

/** What keeps a value from being a condition, if anything does. */
export function conditionProblem(value: Json): string | undefined {
  const [operator, operands] = isObject(value) && Object.keys(value).length === 1 ? partsOf(value) : ["", null];
  if (!OPERATORS.includes(operator)) {
    return `${operator && `"${operator}" is no operator: `}a condition is an object with one of ${OPERATORS.join(", ")}`;
  }
  if (operator === "hasKey") return isPath(operands) ? undefined : "hasKey takes a path, such as input.note";
  if (Object.hasOwn(COMPARISONS, operator)) return comparisonProblem(operator, operands);

  const inner = innerOf(operands);
  if (operator === "not" ? inner.length !== 1 : inner.length === 0) {
    return `${operator} takes ${operator === "not" ? "one condition" : "a list of conditions"}`;
  }
  return inner.map(conditionProblem).find(Boolean);
}

function comparisonProblem(operator: string, operands: Json): string | undefined {
  if (!Array.isArray(operands) || operands.length !== 2) return `${operator} takes [left, right]`;
  // `"args.amount"` without its @ is text, and would quietly never equal anything.
  if (referencesIn(expandable(operator, operands)).length === 0) {
    return `${operator} compares two fixed values: a reference starts with @`;
  }
  // Nothing is coerced, so with a value of another type it would never have an answer.
  const canBe = (type: string, operand: Json = null): boolean => isWholeReference(operand) || typeOf(operand) === type;
  if (Object.hasOwn(ORDERINGS, operator) && !operands.every((operand) => canBe("number", operand)))
    return `${operator} compares numbers: write one without quotes, and a reference as @path`;
  if (operator === "in" && !canBe("list", operands[1])) return "in takes [value, list]";
  return operator === "matches" ? patternProblem(operands[1]) : undefined;
}

function patternProblem(pattern: Json | undefined): string | undefined {
  if (typeof pattern !== "string") return "matches takes [text, pattern]";
  try {
    linearRegExp(pattern);
    return undefined;
  } catch (error) {
    return `the pattern of matches is not usable: ${messageOf(error)}`;
  }
}
