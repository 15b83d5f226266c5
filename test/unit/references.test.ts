import { expect, test } from "vitest";
import { resolve, scopeOf } from "../../shared/workflow/references.ts";

const input = { amount: 12, items: [{ sku: "A" }], none: null, sly: "{{input.amount}} orgconfig:token", at: "@now" };
// Each step adds `now` as it begins.
const scope = { ...scopeOf({ id: "run_1", input }), now: "1970-01-01T00:00:00.000Z" };

test.each([
  ["@input.amount", 12],
  ["@input.items", [{ sku: "A" }]],
  ["@input.items.0.sku", "A"],
  ["@input.items.length", 1],
  ["@input.none", null],
  ["@now", "1970-01-01T00:00:00.000Z"],
  ["@__run_id", "run_1"],
  [`US$\{{ input.amount }} for {{input.items}}`, 'US$12 for [{"sku":"A"}]'],
  [{ to: ["@input.amount", "{{input.amount}}", true] }, { to: [12, "12", true] }],
  ["write to @input.amount", "write to @input.amount"],
  ["@@input.amount", "@input.amount"],
  ['{"a": {"b": 1}}', '{"a": {"b": 1}}'],
  ["{{ }} is no placeholder", "{{ }} is no placeholder"],
  ["orgconfig:token", "orgconfig:token"],
  ["{{input.sly}}", input.sly],
  ["@input.sly", input.sly],
  ["{{input.at}}", "@now"],
  ["@input.constructor", undefined],
  ["@input.items.map", undefined],
])("%j resolves to %j", (value, expected) => {
  expect(resolve(value, scope)).toEqual(expected);
});
