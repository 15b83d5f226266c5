import fc from "fast-check";
import { expect, test } from "vitest";
import { workflowBody } from "../../shared/api/workflow-routes.ts";
import { Misconfigured, type Problem, Refusal } from "../../shared/errors.ts";
import { isObject, parseJson, parseStored, toJson, toText } from "../../shared/json.ts";
import { actionSchema } from "../../shared/workflow/action.ts";
import { checkAction, isGated, parametersOf, previewOf, validatorOf } from "../../shared/workflow/action-kinds.ts";
import { importChengos } from "../../shared/workflow/chengos/import.ts";
import { compile } from "../../shared/workflow/compile.ts";
import { evaluate, referencesInCondition } from "../../shared/workflow/condition.ts";
import { definitionSchema } from "../../shared/workflow/definition.ts";
import { check, problemsWith } from "../../shared/workflow/fields.ts";
import { buildHttpRequest, UnplaceableArgument } from "../../shared/workflow/http-request.ts";
import { checkInput, inputSchemaOf } from "../../shared/workflow/input.ts";
import { referencesIn, resolve, scopeOf } from "../../shared/workflow/references.ts";
import { skillAction } from "../../shared/workflow/skill.ts";
import { lookUp, parseConnectionTemplate, rootOf } from "../../shared/workflow/template.ts";
import {
  ACTIONS,
  actions,
  CHILD,
  chengosExports,
  definitions,
  HINTS,
  inputs,
  MOCK,
  SKILL,
} from "../fuzz/definitions.ts";
import { effort, expectVariety, PATIENCE } from "../fuzz/effort.ts";
import { expectSound } from "../fuzz/plans.ts";
import { mutated, oddJson, oddText } from "../fuzz/values.ts";
import type { Wire } from "../support/valid-history.ts";

/** As it arrives over the wire. */
const sent = (values: fc.Arbitrary<Wire>) => values.map((value): Wire => parseJson(toJson(value)));

const child = { ...skillAction(SKILL), kind: "workflow", action_name: CHILD.name, takesAnyInput: true };
const SURROUNDINGS = {
  actions: new Map(ACTIONS.map((action) => [action.action_name, actionSchema.parse(action)])),
  workflows: new Map([[CHILD.name, { ...child, recipientInputs: [], models: [] }]]),
  skills: new Map([[SKILL.name, SKILL]]),
  providers: new Map(),
  defaultModel: "m",
  canEmail: true,
};

/** A refusal says where, and has let nothing of the program through. */
function refused(problems: Problem[], place = /^/) {
  for (const { field, message } of problems) {
    expect(field).toMatch(place);
    expect(message).toMatch(/\w/);
    expect(`${field} ${message}`).not.toMatch(/\[object |(?<!received )undefined|Cannot read|is not a function/);
  }
  return "refused";
}

test("a template's pieces spell it again", PATIENCE, () => {
  const property = fc.property(fc.array(oddText), (parts) => {
    const text = parts.join("");
    const spelt = parseConnectionTemplate(text).map((piece: Wire) =>
      "path" in piece ? `{{${piece.path}}}` : (piece.text ?? `orgconfig:${piece.secret}`),
    );
    expect(spelt.join("").replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
  });
  fc.assert(property, effort(200));
});

test("a value is put in as it is, and whatever it holds is never expanded", PATIENCE, () => {
  const property = fc.property(sent(inputs), (input) => {
    const written = { whole: "@input.value", inside: ["<{{input.value}}|{{ input.text }}>"] };
    expect(resolve(written, { input, item: "expanded", value: "expanded" })).toEqual({
      whole: input.value,
      inside: [`<${toText(input.value)}|${input.text}>`],
    });
  });
  fc.assert(property, effort(200));
});

test("expanding reads nothing but the references that were checked", PATIENCE, () => {
  const property = fc.property(sent(mutated(HINTS.request_payload)), sent(inputs), (written, input) => {
    const scope = { input, item: 1, value: { a: 2 }, now: "noon" };
    const roots = referencesIn(written).map(rootOf);
    const seen = Object.fromEntries(Object.entries(scope).filter(([name]) => roots.includes(name)));
    expect(resolve(written, scope)).toEqual(resolve(written, seen));
  });
  fc.assert(property, effort(300));
});

test("a gate's condition is refused, or refers only to what a gate can see and has an answer", PATIENCE, () => {
  const outcomes = [];
  const property = fc.property(sent(mutated(HINTS.when)), sent(inputs), (when, input) => {
    const read = problemsWith(actionSchema, { ...ACTIONS[0], approval: { when } }, "body");
    if ("problems" in read) return void outcomes.push(refused(read.problems, /^approval/));
    const scope = { ...scopeOf({ id: "run", input }), now: "noon", args: {} };
    for (const path of referencesInCondition(when)) expect(lookUp(scope, rootOf(path))).toBeDefined();
    const truth = evaluate(when, scope);
    expect(evaluate({ not: when }, scope)).toBe(truth === undefined ? undefined : !truth);
    outcomes.push(String(truth));
  });
  fc.assert(property, effort(400));
  expectVariety(outcomes, "refused", "true", "false", "undefined");
});

test("an action is refused, or makes a request that can be sent to its own host, or says why not", PATIENCE, () => {
  const outcomes = [];
  const written = sent(mutated(actions));
  const property = fc.property(
    written,
    sent(fc.array(fc.oneof(oddText, oddJson))),
    oddText,
    (given, values, secret) => {
      const read = problemsWith(actionSchema, given, "body");
      const problems = "problems" in read ? read.problems : checkAction(read.value);
      if (problems.length > 0) return void outcomes.push(refused(problems));
      const action = parseStored<Wire>(toJson(read.value));
      const names = Object.keys(parametersOf(action).properties);
      const args = Object.fromEntries(names.map((name, n) => [name, values[n] ?? "a"]));
      if (validatorOf(action)(args).length > 0 || "problem" in previewOf(action, args))
        return void outcomes.push("unfit");
      expect(isGated(action, {}, args)).toBeTypeOf("boolean");
      if (action.kind !== "http") return;
      try {
        const { url, headers, body } = buildHttpRequest(action, args, () => secret);
        if (action.url.startsWith(`${MOCK}/`)) expect(new URL(url).origin).toBe(MOCK);
        expect(Object.values(headers).join()).toMatch(/^[\t -~\x80-\xff]*$/);
        if (headers["content-type"] === "application/json" && body !== undefined) JSON.parse(body);
        outcomes.push("sent");
      } catch (error) {
        if (!(error instanceof Misconfigured || error instanceof UnplaceableArgument)) throw error;
      }
    },
  );
  fc.assert(property, effort(300));
  expectVariety(outcomes, "refused", "unfit", "sent");
});

function compiled(written: Wire, input: Wire) {
  const read = problemsWith(definitionSchema, written, "definition");
  if ("problems" in read) return refused(read.problems);
  const { plan, problems } = compile(read.value, SURROUNDINGS);
  if (problems.length > 0) return refused(problems, /^definition/);
  const stored = parseStored<Wire>(toJson(plan));
  expectSound(plan);
  expect(inputSchemaOf(stored)).toEqual(inputSchemaOf(plan));
  refused(checkInput(stored, scopeOf({ id: "run", input })), /^input/);
  return "accepted";
}

test("a definition is refused at the place of its fault, or gives a plan that can be stored", PATIENCE, () => {
  const outcomes = [];
  const property = fc.property(sent(mutated(definitions)), sent(mutated(inputs).filter(isObject)), (written, input) => {
    outcomes.push(compiled(written, input));
  });
  fc.assert(property, effort(300));
  expectVariety(outcomes, "refused", "accepted");
});

test("a ChengOS export is refused, or becomes a graph whose prompts refer to the message alone", PATIENCE, () => {
  const outcomes = [];
  const property = fc.property(sent(mutated(chengosExports)), (definition) => {
    try {
      const { body } = importChengos({ name: "imported", definition }, new Set());
      const { nodes } = check(workflowBody, body, "body").definition;
      const prompts = nodes.map(({ data }) => [data.objective, data.system_prompt]);
      expect(referencesIn(prompts).filter((path) => path !== "input.message")).toEqual([]);
      outcomes.push(compiled(body.definition, { message: "Hello" }));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      outcomes.push(refused(error.details, /^definition/));
    }
  });
  fc.assert(property, effort(200));
  expectVariety(outcomes, "refused", "accepted");
});
