// Definitions in every format that are mostly sound, so that one mutation takes them to the edge of what is accepted.
import fc from "fast-check";
import { actionSchema } from "../../shared/workflow/action.ts";
import { NODE_TYPES } from "../../shared/workflow/chengos/nodes.ts";
import { COMPARISONS } from "../../shared/workflow/condition.ts";
import { CARDS, TOOL_CARDS } from "../../shared/workflow/graph.ts";
import { approvalProperties, loopSettings, reactProperties } from "../../shared/workflow/steps.ts";
import type { Wire } from "../support/valid-history.ts";
import { fittingZod, type Hints, withoutUndefined } from "./from-schema.ts";
import { mostly, objectOf, oddJson, oddName, oddNumber, oddText } from "./values.ts";

const one = fc.constantFrom;
const few = (item: fc.Arbitrary<Wire>, maxLength = 3) => fc.array(item, { minLength: 1, maxLength });
const seldom = (value: fc.Arbitrary<Wire>) => mostly(fc.constant(undefined), value, 3);

/** Stands for the mock's address until a test has one. The name is reserved, and never resolves. */
export const MOCK = "http://mock.invalid";

/** What the definitions refer to, as documents for `POST /apply`. */
const takesValue = { type: "object", properties: { value: {} } };
const http = { kind: "http", http_method: "POST", url: `${MOCK}/tool`, parameters: takesValue };
export const ACTIONS = [
  { ...http, action_name: "echo" },
  { ...http, action_name: "pay", approval: { when: { hasKey: "args.value" } } },
  { action_name: "ask", kind: "llm", template: "About {{value}}", parameters: takesValue },
  { action_name: "web_search", kind: "web_search", engine: "searxng", url: MOCK },
  { action_name: "server", kind: "mcp", url: `${MOCK}/tool` },
];
export const SKILL = { name: "tact", description: "How to say no.", instructions: "Say it kindly." };
export const CHILD = { name: "child", definition: { actions: [{ type: "echo", properties: { value: "@input" } }] } };

export const inputs = fc.record({
  message: mostly(one("Hello"), oddText),
  text: oddText,
  value: oddJson,
  items: fc.array(oddJson, { maxLength: 3 }),
  reviewer: one("ann@example.com"),
});

const path = mostly(one("input.text", "input.value", "input.items", "input", "now"), one("item", "one", "result"), 30);
const reference = path.map((to) => `@${to}`);
const prose = fc.oneof(
  one("Go."),
  reference,
  path.map((to) => `See {{${to}}}.`),
);
const value = fc.oneof(prose, prose, fc.array(prose, { maxLength: 2 }), objectOf(oddName, prose), oddJson);

const OPERANDS = { equal: value, notEqual: value, in: fc.array(value, { maxLength: 2 }), matches: oddText };
const comparisons = (operator: string) =>
  fc.record({ [operator]: fc.tuple(reference, OPERANDS[operator] ?? fc.oneof(oddNumber, reference)) });

const conditions = fc.letrec((tie) => ({
  any: fc.oneof(
    { maxDepth: 2 },
    path.map((hasKey) => ({ hasKey })),
    fc.oneof(...Object.keys(COMPARISONS).map(comparisons)),
    fc.tuple(one("and", "or", "not"), few(tie("any"), 2)).map(([name, inner]) => ({ [name]: inner })),
  ),
})).any;

const rule = one<Wire>(
  ...[{}, true, { type: "string" }, { type: "integer", maximum: 5 }, { enum: ["a", 1] }, { $ref: "#" }],
  ...[
    { type: "string", pattern: "^a+$", format: "date" },
    { type: "array", items: { $ref: "#/$defs/row" } },
  ],
);
const objectSchema = fc.record(
  { type: one("object"), $defs: one({ row: {} }), properties: fc.record({ value: rule }), required: one(["value"]) },
  { requiredKeys: ["type", "$defs", "properties"] },
);

const actionName = one("echo", "pay", "ask");
const passing = fc.record({ value });
const placed = fc.string({
  unit: mostly(one("{{value}}", "{{other}}", "orgconfig:token", "/", "?", "&", "a="), oddText),
  maxLength: 4,
});

export const HINTS: Hints = {
  ...{ condition: conditions, when: conditions, parameters: objectSchema, output_schema: objectSchema },
  ...{ objective: prose, system_prompt: prose, comment: prose, hint: prose, request_payload: value },
  ...{ action: actionName, workflow: one(CHILD.name), skill: one(SKILL.name), bind: passing, arguments: passing },
  items_path: mostly(one("@input.items", "{{input.items}}"), reference),
  budget: one({ tokens: 100 }, { tokens: 1e6 }),
  to: one<Wire>("@input.reviewer", ["bob@example.com"]),
  url: placed.map((rest) => `${MOCK}/${rest}`),
  http_method: one("GET", "POST", "put", "DELETE"),
  headers: objectOf(one("X-Note", "Authorization", "__proto__"), placed),
  content_type: one("application/json", "application/x-www-form-urlencoded", "text/xml", "text/plain"),
  body: fc.oneof(placed, objectOf(oddName, placed), one('{"a": {{value}}, "{{other}}": "{{value}}"}', ["{{value}}"])),
  template: placed,
};

/** Half are HTTP actions, which have the most to go wrong. */
export const actions = fc.oneof(fittingZod(actionSchema, HINTS), fittingZod(actionSchema.options[0], HINTS));

const tool = fc.oneof(
  one<Wire>("web_search", "__complete__", { type: "skill", name: SKILL.name }, { type: "workflow", name: CHILD.name }),
  fc.record({ type: one("action"), name: actionName, bind: seldom(passing), max_calls: seldom(one(1)) }),
);
export const tools = fc.uniqueArray(tool, { maxLength: 3, selector: (use) => use.name ?? use });

/** A number of rounds has no use without a review. */
const agreeing = (agent: Wire) => ({ ...agent, ...(agent.max_review_rounds && { use_llm_evaluation: true }) });

const stepLists = fc.letrec((tie) => {
  const step = (type: fc.Arbitrary<string>, properties: fc.Arbitrary<Wire>) => fc.record({ type, properties });
  const loops = fc.tuple(fittingZod(loopSettings, HINTS), tie("list"));
  return {
    list: few(tie("step")),
    step: fc.oneof(
      { maxDepth: 2 },
      fc.oneof(
        fc.record({ type: actionName, properties: passing, outputKey: seldom(one("one")) }),
        step(one("loop"), fittingZod(reactProperties, { ...HINTS, tools }).map(agreeing)),
        step(one("PbotApproval"), fittingZod(approvalProperties, HINTS)),
        step(one("workflow"), fc.record({ name: one(CHILD.name), input: fc.oneof(passing, reference) })),
      ),
      step(
        one("loop"),
        loops.map(([settings, body]) => ({ mode: "foreach", ...settings, actions_to_execute: body })),
      ),
      fc
        .tuple(tie("step"), conditions, seldom(tie("step")))
        .map(([inner, condition, onFalse]: Wire) => ({ ...inner, filter: { condition }, onFalse })),
    ),
  };
}).list;

/** The fields of a tool's card that belong to its other role are left out. */
function cards(types: string[], without: string[]) {
  const card = (type: string) =>
    fittingZod(CARDS[type], { ...HINTS, ...(type === "mcp" && { action: one("server") }) }).map((data) => {
      const isFixed = type === "files" || type === "web_search";
      const dropped = TOOL_CARDS.includes(type) ? [...without, ...(isFixed ? ["bind"] : [])] : [];
      return {
        type,
        data: agreeing(withoutUndefined({ ...data, ...Object.fromEntries(dropped.map((key) => [key])) })),
      };
    });
  return fc.oneof(...types.map(card));
}

const inFlow = cards(
  ["agent", "agent", "action", "workflow", "condition", "approval", "foreach"],
  ["bind", "max_calls"],
);
const inSlot = cards([...TOOL_CARDS, "tool_hub", "model"], ["arguments", "result_key"]);

/** A chain of cards. A loop's body is the rest of the chain, and a condition's other way leads to the end. */
const graphs = fc
  .tuple(few(fc.tuple(inFlow, fc.array(inSlot, { maxLength: 2 })), 4), cards(["end"], []))
  .map(([chain, end]) => {
    const nodes = [{ id: "start", type: "start" }];
    const edges = [];
    let last: Wire = { source: "start" };
    for (const [n, [card, plugged]] of chain.entries()) {
      const id = `card${n}`;
      nodes.push({ id, ...card });
      edges.push({ ...last, target: id });
      last = { source: id, sourceHandle: { condition: "true", foreach: "each" }[card.type] };
      if (card.type === "condition") edges.push({ source: id, sourceHandle: "false", target: "end" });
      for (const [slot, other] of card.type === "agent" ? plugged.entries() : []) {
        nodes.push({ id: `${id}-${slot}`, ...other });
        edges.push({ source: `${id}-${slot}`, target: id, targetHandle: other.type === "model" ? "model" : "slot-1" });
      }
    }
    return { nodes: [...nodes, { id: "end", ...end }], edges: [...edges, { ...last, target: "end" }] };
  });

export const definitions = fc
  .tuple(fc.oneof(fc.record({ actions: stepLists }), graphs), seldom(conditions))
  .map(([definition, condition]) => withoutUndefined({ ...definition, condition }));

const CHENGOS_HINTS: Hints = {
  ...{
    model: one("m", "account::m", "a::b::c"),
    task_run_mode: one("short", "long"),
    temperature: one<Wire>(0.7, "1"),
  },
  ...{ max_iterations: one<Wire>(0, 3, "5"), max_review_rounds: one(0, 2), max_tokens: one(0, 500) },
  ...{ timeout_secs: one(0, 0.5, 60), task: prose, user_message: prose, instruction_prompt: prose },
  ...{ sandbox_root: fc.oneof(one("/srv/files", "C:\\files", "../a"), oddText) },
};
const CHENGOS_EDGES = [
  ["chat/input", "agent/react_agent", "task"],
  ["agent/react_agent", "chat/output", "context"],
  ["ai/llm_config", "agent/react_agent", "llm_config"],
  ["tools/tool_hub", "agent/react_agent", "tools"],
  ["tools/tool_hub", "tools/file_ops_hub", "operation"],
].map(([sourceNode, targetNode, targetPort]) => ({ sourceNode, targetNode, targetPort }));

const chengosNodes = Object.entries(NODE_TYPES).map(([type, { config }]) => {
  const switches = Object.keys(config.shape).filter((name) => /^(allow|use|require)_/.test(name));
  const hints = { ...CHENGOS_HINTS, ...Object.fromEntries(switches.map((name) => [name, one<Wire>(true, "false")])) };
  return fc.record({ nodeId: one(type), nodeType: one(type), config: fittingZod(config, hints) });
});

/** A `definition` as ChengOS exports it. */
export const chengosExports = fc.record({ nodes: fc.tuple(...chengosNodes), edges: one(CHENGOS_EDGES) });
