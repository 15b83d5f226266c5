import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { actionSchema } from "../../shared/workflow/action.ts";
import { validatorOf } from "../../shared/workflow/action-kinds.ts";
import { compile } from "../../shared/workflow/compile.ts";
import { definitionSchema } from "../../shared/workflow/definition.ts";
import { problemsWith } from "../../shared/workflow/fields.ts";
import { checkInput } from "../../shared/workflow/input.ts";
import { expectSound } from "../fuzz/plans.ts";
import { forEach, graph, onlyIf, react, review, step, upTo } from "../support/workflows.ts";

const pay = actionSchema.parse({ action_name: "pay", kind: "llm", template: "Pay {{usd}}" });
const SURROUNDINGS = { actions: new Map([["pay", pay]]), providers: new Map(), defaultModel: "m", canEmail: false };

function compiled(written: object) {
  const definition = JSON.parse(JSON.stringify(Array.isArray(written) ? { actions: written } : written));
  const read = problemsWith(definitionSchema, definition, "definition");
  return "problems" in read ? { ...read, plan: undefined } : compile(read.value, SURROUNDINGS);
}

/** Checks that these are all the problems, each as the start of its line. */
function expectProblems(written: object, starts: string[]) {
  const lines = compiled(written).problems.map(({ field, message }) => `${field}: ${message}`);
  const found = lines.map((line) => line.replace(/^(definition\.)?(actions\.|nodes\.)?/, "")).sort();
  expect(found.map((line, index) => line.slice(0, starts[index]?.length))).toEqual(starts);
}

const paying = step("pay", { usd: 1 });
const PAY = ["action", { action: "pay", arguments: { usd: 1 } }];
const IS_RUSH = { hasKey: "input.rush" };
const IF_RUSH = ["condition", { condition: IS_RUSH }];
const LOOP = ["foreach", { items_path: "@input.items" }];
const nested = (depth: number, wrap: (inner: object) => object) => upTo(depth).reduce(wrap, paying);

test.for([
  ["a type that Pawl lacks", [step("matcher")], ['0.type: "matcher" is not supported']],
  ["an unknown action, and its references too", [step("nope", { a: "@b" })], ['0.properties.a: "b" refers', "0.type"]],
  ["a misspelt argument", [step("pay", { uds: 1 })], ["0.properties.uds", "0.properties.usd: is required"]],
  ["a misspelt field", [{ ...paying, fliter: {} }], ["0.fliter: is not a known field"]],
  ["an output used before it is set", [react("{{late}}"), { ...paying, outputKey: "late" }], ["0.properties.obj"]],
  ["@__approved with no approval before it", [step("pay", { usd: "@__approved" })], ["0.properties.usd"]],
  ["an item used after its loop", [forEach([paying]), react("{{item}}")], ["1.properties.objective"]],
  ["a reference in a filter", [onlyIf({ hasKey: "nope" }, paying)], ["0.filter.condition"]],
  ["an onFalse with no filter", [{ ...paying, onFalse: paying }], ["0.onFalse: never runs"]],
  ["an outputKey that would hide the input", [{ ...paying, outputKey: "input" }], ["0.outputKey"]],
  ["an items_path that is no reference", [forEach([paying], { items_path: "{{a b}}" })], ["0.properties.items_path"]],
  [
    "a bound reference, at its own tool",
    [react("Go.", { tools: ["__complete__", { type: "action", name: "pay", bind: { usd: "@nope" } }] })],
    ["0.properties.tools.1.bind.usd"],
  ],
  [
    "a child's input",
    [step("workflow", { name: "nope", input: "@nope" })],
    ["0.properties.input: ", "0.properties.name: there is no workflow"],
  ],
  [
    "loops too wide together",
    [nested(2, (inner) => forEach([inner], { max_concurrency: 17 }))],
    ["definition: its nested loops"],
  ],
  ["too many steps", upTo(2).map(() => forEach(upTo(250).map(() => paying))), ["definition: has more than 500"]],
  ["nothing in 500 steps with a filter each", upTo(500).map(() => onlyIf(IS_RUSH, paying)), []],
  ["nothing in a long chain of onFalse", [nested(50, (inner) => onlyIf(IS_RUSH, paying, inner))], []],
])("a list of steps is checked for %s", ([, written, starts]) => expectProblems(written, starts));

test.for([
  ["a cycle", graph({ a: PAY, b: PAY }, "start > a > b > a"), ["a: is in a cycle (a → b → a)"]],
  ["an unreachable card", graph({ a: PAY, b: PAY }, "start > a"), ["b: is unreachable"]],
  ["a second start", graph({ a: ["start"] }), ["nodes: must hold exactly one start"]],
  ["an empty flow", graph({ end: ["end"] }, "start > end"), ["start: must lead to a step"]],
  ["a fork", graph({ a: PAY, b: PAY }, "start > a > b", "start > b"), ['edges.2: "start" already leads']],
  ["a condition's bare edge", graph({ c: IF_RUSH, a: PAY }, "start > c > a"), ["a: is unreachable", "edges.1"]],
  ["an empty loop", graph({ l: LOOP }, "start > l"), ['l: needs an edge from its "each"']],
  ["a way out of a loop", graph({ l: LOOP, a: PAY }, "start > l.each > a", "l > a"), ["a: is both inside"]],
  ["a slot on no agent", graph({ a: PAY, b: PAY }, "start > a", "b > a.slot-1"), ['edges.1: "a" has no slots']],
  [
    "fields that would do nothing where the card is",
    graph(
      {
        a: ["agent"],
        flow: ["action", { ...PAY[1], max_calls: 1 }],
        slot: ["action", { ...PAY[1], result_key: "paid" }],
      },
      "start > flow > a",
      "slot > a.slot-1",
    ),
    ["flow.data.max_calls", "slot.data.arguments", "slot.data.result_key"],
  ],
  [
    "a reference to the other way's output",
    graph({ c: IF_RUSH, a: PAY, b: ["agent", { objective: "{{a}}" }] }, "start > c.true > a", "c.false > b"),
    ['b.data.objective: "a" refers to nothing'],
  ],
  [
    "bad data, with no echo in the cards behind it",
    graph(
      {
        a: ["action", { result_key: "paid" }],
        ask: ["approval"],
        c: ["condition", { condition: { about: 1 } }],
        foreign: ["if_else"],
        l: ["foreach", { items_path: 1, item_variable_name: "row" }],
        b: ["agent", { objective: "{{paid}} {{__comment}} {{row}} {{nope}}" }],
        end: ["end"],
      },
      "start > a > ask > c.false > foreign.false > l.each > b",
      "foreign.true > end",
    ),
    [
      "a.data.action: is required",
      "ask.data.comment: is required",
      'b.data.objective: "nope"',
      "c.data.condition",
      'foreign.type: "if_else" is not supported',
      "l.data.items_path",
    ],
  ],
  [
    "loops nested too deep to store",
    graph(
      { ...Object.fromEntries(upTo(498).map((n) => [`l${n}`, LOOP])), a: PAY },
      ["start", ...upTo(498).map((n) => `l${n}.each`), "a"].join(" > "),
    ),
    ["definition: nests more than"],
  ],
])("a graph is checked for %s", ([, written, starts]) => expectProblems(written, starts));

describe("whatever is written, compile answers, and a plan that it accepts only leads forward", () => {
  /** Mostly sound, or nearly nothing would be accepted. */
  const mostly = (sound: fc.Arbitrary<unknown>, odd: fc.Arbitrary<unknown>) =>
    fc.oneof({ arbitrary: sound, weight: 25 }, odd);
  const junk = fc.dictionary(
    fc.constantFrom("config", "arguments", "bind", "condition", "result_key", "items_path", "__proto__", "a.b"),
    fc.jsonValue({ maxDepth: 2 }),
  );

  const cards = mostly(
    fc.constantFrom(PAY, PAY, IF_RUSH, LOOP, ["agent"], ["approval", { comment: "?" }], ["end", { status: "error" }]),
    fc.tuple(fc.constantFrom("start", "end", "agent", "action", "condition", "foreach", "toString"), junk),
  );
  /** Each card hangs from an earlier one, and a few more edges go anywhere. */
  const graphs = fc
    .tuple(
      fc.array(fc.tuple(cards, fc.nat(1), fc.boolean()), { minLength: 1, maxLength: 6 }),
      fc.array(fc.tuple(fc.nat(6), fc.boolean(), fc.nat(6), fc.constantFrom("", "", ".slot-1")), { maxLength: 2 }),
    )
    .map(([rows, extra]) => {
      const id = (n: number) => (n < 0 ? "start" : `c${n}`);
      const from = (n: number, way: boolean) =>
        `${id(n)}.${rows[n]?.[0][0] === "condition" ? way : way ? "each" : "output"}`;
      const tree = rows.map(([, back, way], n) => `${from(Math.max(n - 1 - back, n ? 0 : -1), way)} > ${id(n)}`);
      const more = extra.map(([source, way, target, slot]) => `${from(source, way)} > ${id(target)}${slot}`);
      return graph(Object.fromEntries(rows.map(([card], n) => [id(n), card])), ...tree, ...more);
    });

  const { lists } = fc.letrec((tie) => ({
    lists: fc.array(tie("steps"), { minLength: 1, maxLength: 3 }),
    steps: fc.oneof(
      { maxDepth: 3 },
      mostly(
        fc.constantFrom(paying, react("Go."), review("?")),
        fc.record({ type: fc.constantFrom("pay", "loop", "workflow", "constructor"), properties: junk }),
      ),
      tie("lists").map((body) => forEach(body)),
      fc.tuple(tie("steps"), fc.option(tie("steps"), { nil: undefined })).map((ways) => onlyIf(IS_RUSH, ...ways)),
    ),
  }));

  test.for([
    ["graphs", graphs, 1_200],
    ["lists of steps", lists.map((actions) => ({ actions })), 200],
  ])("%s", ([, definitions, numRuns]) => {
    const counts = { accepted: 0, refused: 0 };
    const property = fc.property(definitions, fc.constantFrom(undefined, IS_RUSH), (definition, condition) => {
      const { plan, problems } = compiled({ ...definition, condition });
      counts[problems.length > 0 ? "refused" : "accepted"]++;
      for (const { field } of problems) expect(field).toMatch(/^(definition|actions)/);
      if (problems.length === 0) expectSound(plan);
    });
    fc.assert(property, { seed: 1729, numRuns });
    expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(numRuns / 30);
  });
});

test("a prompt that is left empty is refused, for an agent and for an llm action", () => {
  const problemsOf = (objective: string, message: unknown) =>
    checkInput(compiled([react(objective)]).plan, { input: { message } });
  expect(problemsOf("{{input.message}}", " ")).toMatchObject([{ field: "input.message" }]);
  for (const nothing of ["", null])
    expect(problemsOf("@input.message", nothing)).toMatchObject([{ field: "input.message" }]);
  expect([problemsOf("Answer: {{input.message}}", ""), problemsOf("@input.message", 0)]).toEqual([[], []]);
  expect(validatorOf({ ...pay, template: "{{usd}}" })({ usd: "" })).toMatchObject([{ field: "usd" }]);
  expect(validatorOf(pay)({ usd: "" })).toEqual([]);
});
