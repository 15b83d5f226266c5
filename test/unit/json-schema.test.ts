import { expect, test } from "vitest";
import { parseJson } from "../../shared/json.ts";
import { actionSchema } from "../../shared/workflow/action.ts";
import { checkAction, validatorOf } from "../../shared/workflow/action-kinds.ts";
import { compileSchema } from "../../shared/workflow/json-schema.ts";

const define = (parameters) =>
  actionSchema.parse({ action_name: "call", kind: "llm", template: "About {{id}}", parameters });
const withText = (rules) => ({ type: "object", properties: { text: rules } });

test.each([
  ['{"id": "a"}', []],
  ['{"id": 9007199254740993}', []],
  ['{"id": true, "text": "red"}', []],
  ["{}", ["id"]],
  ['{"id": {}}', ["id"]],
  ['{"id": 1, "text": "blue"}', ["text"]],
  ['{"id": 1, "admin": true}', ["admin"]],
  ['{"id": 1, "__proto__": {}, "constructor": 1}', ["__proto__", "constructor"]],
])("the arguments %s are at fault in %j", (args, fields) => {
  const problems = validatorOf(define(withText({ enum: ["red"] })))(parseJson(args));
  expect(problems.map(({ field }) => field)).toEqual(fields);
});

test.each([
  ["a pattern", withText({ type: "string", pattern: "^(a+)+$" }), { text: `${"a".repeat(5_000)}!` }],
  [
    "a pattern for names",
    { patternProperties: { "^(a|aa)+$": {} }, additionalProperties: false },
    { [`${"a".repeat(200)}!`]: 1 },
  ],
  ["the url format", withText({ type: "string", format: "url" }), { text: `http://${":".repeat(500_000)} ` }],
])("%s that would hang a backtracking engine gets its verdict", (_, schema, value) => {
  expect(compileSchema(schema)(value)).toHaveLength(1);
});

test("each pattern of a schema is matched, anywhere in the text unless it is anchored", () => {
  const validate = compileSchema({ properties: { a: { pattern: "\\d{3}" }, b: { pattern: "^\\p{L}+$" } } });
  expect(validate({ a: "x123y", b: "é" })).toEqual([]);
  expect(validate({ a: "é", b: "x123y" })).toMatchObject([{ field: "a" }, { field: "b" }]);
});

test.each([
  ["email", "a@shop.example", "a@"],
  ["date", "2027-01-31", "31/01/2027"],
  ["url", "https://shop.example/a?b=1", "shop"],
])("the format %s is checked", (format, good, bad) => {
  const validate = compileSchema(withText({ type: "string", format }));
  expect(validate({ text: good })).toEqual([]);
  expect(validate({ text: bad })).toMatchObject([{ field: "text" }]);
});

test("$async does not let a wrong value through", () => {
  expect(compileSchema({ $async: true, ...withText({ type: "string" }) })({ text: 1 })).toHaveLength(1);
});

test("a schema that refers to itself without end turns the value down, and does not throw", () => {
  const validate = compileSchema(withText({ allOf: [{ $ref: "#/properties/text" }] }));
  expect(validate({ text: 1 })).toMatchObject([{ message: expect.stringContaining("$ref") }]);
});

test("one schema's $id cannot be reached from another", () => {
  compileSchema({ $id: "urn:shop:order", type: "object" });
  expect(() => compileSchema(withText({ $ref: "urn:shop:order" }))).toThrow("urn:shop:order");
});

test.each([
  ["a list of types in place of a schema", { id: "string" }],
  ["a misspelt type", withText({ type: "strnig" })],
  ["a broken pattern", withText({ pattern: "(" })],
  ["a back-reference, which has no linear match", withText({ pattern: "(a)\\1" })],
  ["a reference to nothing", withText({ $ref: "#/$defs/absent" })],
])("parameters with %s are refused", (_, parameters) => {
  expect(checkAction(define(parameters))).toMatchObject([{ field: "parameters" }]);
});
