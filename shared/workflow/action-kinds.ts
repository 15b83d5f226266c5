import type { Problem } from "../errors.ts";
import { isObject, type JsonObject, toJson } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { memoize } from "../memoize.ts";
import type { Callable, LlmAction } from "./action.ts";
import { asksFor, gateOf } from "./approval.ts";
import { keysTestedBy } from "./condition.ts";
import { problemsFound } from "./fields.ts";
import { checkFilesGate, isFileCallGated } from "./files/gate.ts";
import { filesParameters, isRead } from "./files/operations.ts";
import { previewFileRequest } from "./files/request.ts";
import { previewHttpRequest, UnplaceableArgument } from "./http-request.ts";
import { checkHttpAction, httpPlaceholders } from "./http-template.ts";
import { checkObjectSchema, compileSchema, type Validator } from "./json-schema.ts";
import { outlineOf } from "./mcp/schema.ts";
import { checkMcpAction, previewMcpCall } from "./mcp/server.ts";
import { checkSearchAction } from "./search.ts";
import { checkExpansion, checkPrompt, fill, parseTemplate, pathsIn, rootOf } from "./template.ts";

/** What must be known about a kind of action without running it. */
interface Kind<Of extends Callable> {
  placeholders(action: Of): string[];
  /** The schema of a placeholder that is not declared, if not any scalar will do. */
  implied?: JsonObject;
  repeatable(action: Of, args: JsonObject): boolean;
  /** The schema of its arguments, where the kind fixes it. */
  parameters?(action: Of): JsonObject;
  /** Whether a call waits for a person, where more than the action's `approval` decides that. */
  isGated?(action: Of, scope: JsonObject, args: JsonObject): boolean;
  problems(action: Of): Problem[];
  /** What is wrong with arguments that fit its schema. */
  misfits?(action: Of, args: JsonObject, placeholders: string[]): Problem[];
  /** What a call would send, for a person to read. May throw UnplaceableArgument. */
  preview(action: Of, args: JsonObject): string;
}

export const promptOf = ({ template }: LlmAction, args: JsonObject): string => fill(parseTemplate(template), args);

const KINDS: { [Name in Callable["kind"]]: Kind<Extract<Callable, { kind: Name }>> } = {
  http: {
    placeholders: httpPlaceholders,
    repeatable: (action) => action.http_method !== "POST" && action.http_method !== "PATCH",
    problems: checkHttpAction,
    preview: previewHttpRequest,
  },
  llm: {
    placeholders: (action) => pathsIn(parseTemplate(action.template)),
    repeatable: () => true,
    problems: () => [],
    misfits: (action, args, placeholders) => checkPrompt(placeholders, args, () => promptOf(action, args)),
    preview: promptOf,
  },
  workflow: {
    placeholders: () => [],
    // Starting a child again finds the one that is there.
    repeatable: () => true,
    problems: () => [],
    preview: (_, args) => toJson(args),
  },
  code: {
    placeholders: () => [],
    repeatable: () => false,
    problems: () => [],
    preview: (action, args) => `${action.action_name}(${toJson(args)})`,
  },
  skill: {
    placeholders: () => [],
    repeatable: () => true,
    problems: () => [],
    preview: (action) => `Load the skill ${action.action_name}`,
  },
  mcp: {
    placeholders: () => [],
    // They are not known until a run begins, so no name can be called a mistake before.
    parameters: () => ({ properties: {}, required: [], additionalProperties: true }),
    repeatable: () => false,
    problems: checkMcpAction,
    preview: (_, args) => toJson(args),
  },
  mcp_tool: {
    placeholders: () => [],
    // Whatever the server's annotations say: they are not the user's word.
    repeatable: () => false,
    problems: () => [],
    preview: previewMcpCall,
  },
  web_search: {
    placeholders: () => ["query"],
    implied: { type: "string", minLength: 1, maxLength: LIMITS.queryCharacters, description: "What to search for." },
    repeatable: () => true,
    problems: checkSearchAction,
    preview: (action, args) => `Search ${action.engine} for: ${args.query}`,
  },
  files: {
    placeholders: () => [],
    parameters: filesParameters,
    repeatable: (_, args) => isRead(args.operation),
    isGated: isFileCallGated,
    problems: checkFilesGate,
    preview: previewFileRequest,
  },
};

const kindOf = (action: Callable): Kind<Callable> => KINDS[action.kind];

export function isSafeToRepeat(action: Callable, args: JsonObject): boolean {
  return action.idempotent ?? kindOf(action).repeatable(action, args);
}

export function isGated(action: Callable, scope: JsonObject, args: JsonObject): boolean {
  const gate = gateOf(action);
  return kindOf(action).isGated?.(action, scope, args) ?? (gate !== undefined && asksFor(gate, { ...scope, args }));
}

/** What a call would send, with its secrets masked, or why it cannot be sent. */
export function previewOf(action: Callable, args: JsonObject): { text: string } | { problem: string } {
  try {
    return { text: kindOf(action).preview(action, args) };
  } catch (error) {
    if (error instanceof UnplaceableArgument) return { problem: error.message };
    throw error;
  }
}

export type Parameters = JsonObject & { properties: JsonObject; required: string[] };

const ANY_SCALAR = { type: ["string", "number", "boolean"] };

function declaredProperties({ parameters }: Callable): JsonObject {
  return isObject(parameters?.properties) ? parameters.properties : {};
}

/** The declared schema, plus a required scalar for each placeholder that it leaves out. */
export const parametersOf = memoize((action: Callable): Parameters => {
  const fixed = kindOf(action).parameters?.(action);
  if (fixed) return fixed as Parameters;
  const declared = declaredProperties(action);
  const roots = new Set(kindOf(action).placeholders(action).map(rootOf));
  const implied = [...roots].filter((root) => !Object.hasOwn(declared, root));
  const required = (action.parameters?.required ?? []) as string[];
  return {
    ...action.parameters,
    type: "object",
    properties: {
      ...declared,
      ...Object.fromEntries(implied.map((root) => [root, kindOf(action).implied ?? ANY_SCALAR])),
    },
    required: [...new Set([...required, ...implied])],
  };
});

export const validatorOf = memoize((action: Callable): Validator => {
  const validate = compileParameters(action);
  const placeholders = kindOf(action).placeholders(action);
  return (args) => {
    const problems = [...validate(args), ...checkExpansion(placeholders, args)];
    return problems.length > 0 ? problems : (kindOf(action).misfits?.(action, args, placeholders) ?? problems);
  };
});

function compileParameters(action: Callable): Validator {
  const parameters = parametersOf(action);
  try {
    return compileSchema({ unevaluatedProperties: false, ...parameters });
  } catch (error) {
    // Any other schema was compiled when it was saved.
    if (action.kind !== "mcp_tool") throw error;
    return compileSchema(outlineOf(parameters));
  }
}

/** What is wrong with an action beyond the types of its fields. */
export function checkAction(action: Callable): Problem[] {
  const nested = kindOf(action)
    .placeholders(action)
    .filter((path) => path.includes(".") && !Object.hasOwn(declaredProperties(action), rootOf(path)))
    .map((path) => ({
      field: "parameters",
      message: `{{${path}}} reaches into "${rootOf(path)}", which is not declared. An action's placeholders name its arguments: declare it, or use a plain name and fill that with bind`,
    }));
  const malformed = checkParameters(action);
  return [...kindOf(action).problems(action), ...nested, ...(malformed.length > 0 ? malformed : checkNames(action))];
}

/** A name that is no parameter: required, it would fail every call; in a gate's `hasKey`, it would let every call through. */
function checkNames(action: Callable): Problem[] {
  const { properties, required, ...rest } = parametersOf(action);
  const isOpen = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"].some(
    (keyword) => rest[keyword],
  );
  const unknown = (field: string, names: string[]): Problem[] =>
    names
      .filter((name) => !isOpen && !Object.hasOwn(properties, name))
      .map((name) => ({ field, message: `"${name}" is not one of the action's parameters` }));
  return [...unknown("parameters.required", required), ...unknown("approval.when", argumentsTestedBy(action))];
}

/** The arguments whose presence its gate tests. */
export function argumentsTestedBy(gated: Pick<Callable, "approval">): string[] {
  const when = gateOf(gated)?.when;
  const paths = when ? keysTestedBy(when) : [];
  return paths.filter((path) => rootOf(path) === "args").map((path) => path.split(".")[1] ?? "");
}

function checkParameters(action: Callable): Problem[] {
  const placed = kindOf(action).placeholders(action).map(rootOf);
  if (new Set([...Object.keys(declaredProperties(action)), ...placed]).size > LIMITS.parameters) {
    const message = `are more than ${LIMITS.parameters}, with the placeholders: pass the values as one object`;
    return [{ field: "parameters", message }];
  }
  const ofDeclared = action.parameters && checkObjectSchema(action.parameters);
  // Calls are checked against the whole, which must compile too.
  const ofWhole = !ofDeclared && placed.length > 0 && checkObjectSchema(parametersOf(action));
  return problemsFound({ parameters: ofDeclared || (ofWhole && `${ofWhole}: check the names of the placeholders`) });
}
