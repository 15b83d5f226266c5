import { expect, test } from "vitest";
import { actionSchema, actionUpdateSchema } from "../../shared/workflow/action.ts";
import { pauseSchema } from "../../shared/workflow/approval.ts";
import { check } from "../../shared/workflow/fields.ts";
import { stepList } from "../../shared/workflow/steps.ts";

const ACTION_KINDS = 'use "http" or "llm" or "web_search" or "files" or "mcp"';

test.each([
  [`kind: "db" is not supported by this version of Pawl: ${ACTION_KINDS}`, actionSchema, { kind: "db" }],
  [`kind: is required: ${ACTION_KINDS}`, actionUpdateSchema, {}],
  ['notify.0.type: is required: use "email" or "slack"', pauseSchema, { notify: [{}] }],
  ['0.properties.mode: is required: use "react" or "foreach"', stepList, [{ type: "loop", properties: {} }]],
])("a refusal lists the union's own kinds: %s", (message, schema, value) => {
  expect(() => check(schema, value, "body")).toThrow(message);
});
