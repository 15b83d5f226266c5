// Small definitions and inputs that would multiply into a hang, or into more than the memory holds.
import { expect, test } from "vitest";
import { actionSchema } from "../../shared/workflow/action.ts";
import { checkAction, previewOf, validatorOf } from "../../shared/workflow/action-kinds.ts";
import { compile } from "../../shared/workflow/compile.ts";
import { evaluate } from "../../shared/workflow/condition.ts";
import { definitionSchema } from "../../shared/workflow/definition.ts";
import { checkInput } from "../../shared/workflow/input.ts";
import { forEach, react, review, step, upTo } from "../support/workflows.ts";

const llm = (template: string) => actionSchema.parse({ action_name: "ask", kind: "llm", template });
const GET = { action_name: "get", kind: "http", http_method: "GET", url: "https://shop.example" };
const SURROUNDINGS = {
  actions: new Map([["ask", llm("{{text}}")]]),
  providers: new Map(),
  defaultModel: "m",
  canEmail: true,
};

const text = "a".repeat(1_000_000);
const OFTEN = "{{input.text}}".repeat(1_000);
const bound = (value: string) => react("Go.", { tools: [{ type: "action", name: "ask", bind: { text: value } }] });

function problemsOf(written: object, more = {}) {
  const { plan, problems } = compile({ ...definitionSchema.parse({ actions: [written] }), ...more }, SURROUNDINGS);
  expect(problems).toEqual([]);
  return checkInput(plan, { input: { text, items: [] } });
}

test.for([
  ["an objective", react(OFTEN)],
  ["a bound argument", bound(OFTEN)],
  ["a step's argument", step("ask", { text: OFTEN })],
  ["a payload", review("Go?", { request_payload: upTo(1_000).map(() => "@input.text") })],
  ["a recipient", review("Go?", { notify: [{ type: "email", to: OFTEN }] })],
  ["a concurrency key", forEach([react("Go.")]), { concurrency: { key: OFTEN.slice(0, 994), limit: 1 } }],
])("a long input that is repeated in %s is refused before it is written in", ([, written, more]) => {
  expect(problemsOf(written, more)).toEqual([{ field: "input.text", message: expect.stringContaining("less often") }]);
});

test("a long input may be used many times, and by an action's placeholders up to the same limit", () => {
  expect(problemsOf(react("{{input.text}}".repeat(16)))).toEqual([]);
  expect(validatorOf(llm("{{text}}".repeat(16)))({ text })).toEqual([]);
  expect(validatorOf(llm("{{text}}".repeat(17)))({ text })).toMatchObject([{ field: "text" }]);
});

test("a condition that would repeat it has no answer", () => {
  expect(evaluate({ equal: [OFTEN, "a"] }, { input: { text } })).toBeUndefined();
});

test("a query does not repeat a long name without end", () => {
  expect(previewOf(actionSchema.parse(GET), { filter: { [text]: upTo(1_000) } })).toHaveProperty("problem");
});

test("an action has at most a thousand parameters", () => {
  const taking = (count: number) => llm(`${upTo(count).map((n) => `{{p${n}}}`)}`);
  expect(checkAction(taking(1_001))).toMatchObject([{ field: "parameters" }]);
  expect(checkAction(taking(1_000))).toEqual([]);
  expect(validatorOf(taking(1_000))({})).toHaveLength(1_000);
});

test("of very many references to nothing, the first are named", () => {
  const actions = [step("ask", { text: upTo(2_000).map((n) => `@nothing${n}`) })];
  expect(compile(definitionSchema.parse({ actions }), SURROUNDINGS).problems).toHaveLength(500);
});

// In quadratic time, each of these takes longer than a test may.

test("a large object is looked for in a long list", () => {
  const wanted = Object.fromEntries(upTo(20_000).map((n) => [`k${n}`, n]));
  expect(evaluate({ in: ["@wanted", "@list"] }, { wanted, list: [...upTo(20_000).map(() => ({})), wanted] })).toBe(
    true,
  );
});

test("a long content_type is refused for its last character", () => {
  expect(actionSchema.safeParse({ ...GET, content_type: `a/${text.slice(0, 200_000)}\n` }).success).toBe(false);
});
