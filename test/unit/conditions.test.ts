import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseJson } from "../../shared/json.ts";
import { conditionProblem, evaluate, referencesInCondition } from "../../shared/workflow/condition.ts";

const SEEDED = { seed: 11, numRuns: 500 };
const UNKNOWN = undefined;

/** Compares two arguments that are given as JSON text, which is how a model sends them. */
const compare = (operator: string, a: string, b: string) =>
  evaluate({ [operator]: ["@a", "@b"] }, parseJson(`{"a": ${a}, "b": ${b}}`));

describe("comparing two values", () => {
  test.each([
    ["100.01", "greaterThan", "100", true],
    ["100", "greaterThan", "100", false],
    ["1e2", "greaterOrEqual", "100.0", true],
    ["-5", "lessThan", "0", true],
    ["-0", "lessThan", "0", false],
    ["0.1", "lessOrEqual", "0.09", false],
    ['"EUR"', "equal", '"EUR"', true],
    ['"EUR"', "equal", '"eur"', false],
    ["true", "notEqual", "false", true],
    ['{"x": 1, "y": [null]}', "equal", '{"y": [null], "x": 1.0}', true],
    ['{"x": 1}', "equal", '{"x": 1, "y": 2}', false],
    ['{"constructor": 1}', "equal", '{"x": 1}', false],
    ["[1, 2]", "equal", "[2, 1]", false],
    ["[1]", "equal", "[1, 1]", false],
    ["2", "in", "[1, 2]", true],
    ["3", "in", "[1, 2]", false],
    ["3", "in", "[]", false],
    ["2", "in", '["one", 2]', true],
    // A double cannot tell these apart, or hold them at all.
    ["9007199254740993", "greaterThan", "9007199254740992", true],
    ["100.000000000000000001", "greaterThan", "100", true],
    ["1e400", "lessThan", "1e401", true],
    ["1e-400", "greaterThan", "0", true],
    ["9007199254740993", "in", "[9007199254740992]", false],
    ["9007199254740993", "equal", "9007199254740993.0", true],
    ["[9007199254740993]", "equal", "[9007199254740993.0]", true],
  ])("%s %s %s is %s", (a, operator, b, truth) => {
    expect(compare(operator, a, b)).toBe(truth);
  });

  test.each([
    ['"150"', "greaterThan", "100"],
    ['"1000"', "greaterThan", '"200"'],
    ["true", "greaterThan", "0"],
    ["[150]", "greaterThan", "100"],
    ["null", "lessThan", "100"],
    ['"1"', "equal", "1"],
    ["0", "notEqual", "false"],
    ["[]", "equal", "{}"],
    ['["1"]', "equal", "[1]"],
    ["null", "equal", '"EUR"'],
    ['"EUR"', "equal", "null"],
    ['"2"', "in", "[1, 2]"],
    ['"a"', "in", '"abc"'],
    ["null", "in", '["EUR"]'],
  ])("%s %s %s cannot be told, since nothing is converted", (a, operator, b) => {
    expect(compare(operator, a, b)).toBe(UNKNOWN);
  });

  test("numbers of any size and spelling are ordered as whole numbers are", () => {
    const whole = fc.oneof(fc.bigInt(-20n, 20n), fc.bigInt(-(10n ** 30n), 10n ** 30n));
    const spelling = fc.constantFrom("", ".0", "e0", "E+0", ".000e-0");
    const property = fc.property(
      whole,
      whole,
      spelling,
      spelling,
      fc.integer({ min: -400, max: 400 }),
      (a, gap, s, t, e) => {
        const b = a + gap;
        const expected = {
          greaterThan: a > b,
          lessThan: a < b,
          greaterOrEqual: a >= b,
          lessOrEqual: a <= b,
          equal: a === b,
          notEqual: a !== b,
        };
        for (const [operator, truth] of Object.entries(expected)) {
          expect(compare(operator, a + s, b + t)).toBe(truth);
          expect(compare(operator, `${a}e${e}`, `${b}e${e}`)).toBe(truth);
        }
      },
    );
    fc.assert(property, SEEDED);
  });

  test("equality is the same from either side, and has no answer across types", () => {
    const typeOf = (value) => (Array.isArray(value) ? "list" : value === null ? "null" : typeof value);
    const value = fc.jsonValue({ maxDepth: 2 });
    const property = fc.property(value, value, (a, b) => {
      const equal = (left, right) => evaluate({ equal: ["@left", "@right"] }, { left, right });
      expect(equal(a, b)).toBe(equal(b, a));
      if (typeOf(a) !== typeOf(b)) expect(equal(a, b)).toBe(UNKNOWN);
      if (a !== null) expect(equal(a, structuredClone(a))).toBe(true);
    });
    fc.assert(property, SEEDED);
  });
});

test.each([
  [{ greaterThan: ["@args.absent", 100] }, UNKNOWN],
  [{ notEqual: ["@args.absent", null] }, UNKNOWN],
  [{ equal: ["id-{{args.absent}}", "id-"] }, UNKNOWN],
  [{ in: ["@args.usd", [1, "@args.absent"]] }, UNKNOWN],
  [{ greaterThan: ["@args.usd", "@input.limit"] }, true],
  [{ equal: ["@args.items.length", 1] }, true],
  [{ equal: ["@args.items.0.sku", "A"] }, true],
  [{ equal: ["@args.none", null] }, true],
  [{ equal: ["@args.usd", null] }, false],
  [{ notEqual: [null, "@args.usd"] }, true],
  [{ in: ["@args.none", ["EUR", null]] }, true],
  [{ equal: ["@args.note", "@@input.limit"] }, true],
  [{ equal: ["@args.note", 100] }, UNKNOWN],
  [{ matches: ["@args.to", "@example\\.com$"] }, true],
  [{ matches: ["@args.to", "^example"] }, false],
  [{ matches: ["@args.usd", "150"] }, UNKNOWN],
  [{ matches: ["@args.note", "@input.limit"] }, true],
  [{ matches: ["@args.long", "^(a+)+$"] }, false],
  [{ hasKey: "args.usd" }, true],
  [{ hasKey: "@args.items.0" }, true],
  [{ hasKey: "args.absent" }, false],
  [{ hasKey: "args.constructor" }, false],
])("%j is %s", (condition, truth) => {
  const args = {
    usd: 150,
    none: null,
    note: "@input.limit",
    to: "a@example.com",
    items: [{ sku: "A" }],
    long: `${"a".repeat(5_000)}!`,
  };
  expect(conditionProblem(condition)).toBeUndefined();
  expect(evaluate(condition, { args, input: { limit: 100 } })).toBe(truth);
});

describe("and, or and not", () => {
  const is = (name: string) => ({ equal: [`@${name}`, true] });

  test.each([
    [true, true, true, true],
    [true, false, false, true],
    [false, false, false, false],
    [true, UNKNOWN, UNKNOWN, true],
    [false, UNKNOWN, false, UNKNOWN],
    [UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN],
  ])("of %s and %s, `and` is %s and `or` is %s", (a, b, and, or) => {
    for (const parts of [["a", "b"].map(is), ["b", "a"].map(is)]) {
      expect([{ and: parts }, { or: parts }].map((condition) => evaluate(condition, { a, b }))).toEqual([and, or]);
    }
  });

  test.each([
    [true, false],
    [false, true],
    [UNKNOWN, UNKNOWN],
  ])("not %s is %s", (a, truth) => {
    for (const not of [is("a"), [is("a")]]) expect(evaluate({ not }, { a })).toBe(truth);
  });

  test("a missing or mistyped value never turns an answer round, so it cannot slip a call past a gate", () => {
    const name = fc.constantFrom("a", "b", "c");
    const reference = name.map((one) => `@${one}`);
    const number = fc.integer({ min: 0, max: 3 });
    const operand = fc.oneof(reference, number);
    const { condition } = fc.letrec((tie) => ({
      condition: fc.oneof(
        { maxDepth: 3 },
        fc
          .tuple(fc.constantFrom("equal", "notEqual", "greaterThan", "lessOrEqual"), reference, operand, fc.boolean())
          .map(([operator, a, b, swap]) => ({ [operator]: swap ? [b, a] : [a, b] })),
        fc.record({ in: fc.tuple(reference, fc.array(operand, { maxLength: 3 })) }),
        fc.record({ not: tie("condition") }),
        fc.record({ and: fc.array(tie("condition"), { minLength: 1, maxLength: 3 }) }),
        fc.record({ or: fc.array(tie("condition"), { minLength: 1, maxLength: 3 }) }),
      ),
    }));
    const scopes = fc.record({ a: number, b: number, c: number });
    const property = fc.property(condition, scopes, name, (when, scope, spoilt) => {
      const truth = evaluate(when, scope);
      expect(truth).toBeTypeOf("boolean");
      for (const value of [undefined, null, `${scope[spoilt]}`, [scope[spoilt]], true]) {
        expect(evaluate(when, { ...scope, [spoilt]: value })).not.toBe(!truth);
      }
    });
    fc.assert(property, SEEDED);
  });
});

describe("a malformed condition", () => {
  test.each([
    [true, "a condition is an object with one of equal,"],
    [{}, "a condition is an object"],
    [{ hasKey: "a", not: { hasKey: "b" } }, "with one of"],
    [{ greater: ["@a", 1] }, '"greater" is no operator'],
    [{ constructor: ["@a", 1] }, '"constructor" is no operator'],
    [{ equal: "@a" }, "equal takes [left, right]"],
    [{ lessThan: [1, "@a", 3] }, "lessThan takes [left, right]"],
    [{ equal: ["args.currency", "EUR"] }, "a reference starts with @"],
    [{ matches: ["text", "@args.pattern"] }, "a reference starts with @"],
    [{ greaterThan: ["@a", "100"] }, "greaterThan compares numbers"],
    [{ lessOrEqual: ["{{a}}", 100] }, "lessOrEqual compares numbers"],
    [{ in: ["@a", "EUR, USD"] }, "in takes [value, list]"],
    [{ matches: ["@a", 5] }, "matches takes [text, pattern]"],
    [{ matches: ["@a", "("] }, "pattern of matches is not usable"],
    [{ matches: ["@a", "(?=a)"] }, "pattern of matches is not usable"],
    [{ hasKey: ["a"] }, "hasKey takes a path"],
    [{ hasKey: "" }, "hasKey takes a path"],
    [{ hasKey: "@args..note" }, "hasKey takes a path"],
    [{ matches: ["@a", "a{1000}".repeat(30)] }, "it is too large"],
    [{ and: [] }, "and takes a list of conditions"],
    [{ not: [{ hasKey: "a" }, { hasKey: "b" }] }, "not takes one condition"],
    [{ or: [{ hasKey: "a" }, { not: { is: [] } }] }, '"is" is no operator'],
  ])("%j is refused with: %s", (condition, says) => {
    expect(conditionProblem(condition)).toContain(says);
  });

  test("is refused whatever its shape, and whatever passes can be evaluated", () => {
    const operator = fc.constantFrom("equal", "lessThan", "in", "matches", "hasKey", "and", "or", "not");
    const { shape, one } = fc.letrec((tie) => ({
      one: fc
        .tuple(operator, fc.oneof(tie("shape"), fc.tuple(fc.constant("@a"), tie("shape"))))
        .map(([name, inner]) => ({ [name]: inner })),
      shape: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom("@a", "@b.0", "{{a}}", "("),
        fc.jsonValue({ maxDepth: 1 }),
        fc.array(tie("shape"), { maxLength: 2 }),
        tie("one"),
      ),
    }));
    let passed = 0;
    const property = fc.property(fc.oneof(one, shape), fc.jsonValue(), fc.jsonValue(), (condition, a, b) => {
      if (conditionProblem(condition)) return;
      passed++;
      expect([true, false, UNKNOWN]).toContain(evaluate(condition, { a, b }));
    });
    fc.assert(property, { ...SEEDED, numRuns: 1_000 });
    expect(passed).toBeGreaterThan(50);
  });
});

test("a condition's references are found at any depth, and a pattern holds none", () => {
  const inner = [{ hasKey: "@args.a" }, { in: ["{{args.b}}", ["@input.c"]] }, { matches: ["@args.d", "@args.e"] }];
  expect(referencesInCondition({ not: { or: inner } })).toEqual(["args.a", "args.b", "input.c", "args.d"]);
});

test("a number of a million digits is looked for in a long list at once", () => {
  const number = "7".repeat(1_000_000);
  const list = Array.from({ length: 50_000 }, (_, n) => `${n + 1}1234567890123456789`);
  const isIn = (last: string) =>
    evaluate({ in: ["@input.n", "@input.list"] }, parseJson(`{"input": {"n": ${number}, "list": [${list}, ${last}]}}`));
  expect([isIn("7"), isIn(`${number}.0`)]).toEqual([false, true]);
});
