import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseJson } from "../../shared/json.ts";
import { actionSchema } from "../../shared/workflow/action.ts";
import { checkAction } from "../../shared/workflow/action-kinds.ts";
import { buildHttpRequest, UnplaceableArgument } from "../../shared/workflow/http-request.ts";

const SHOP = "https://shop.example";
const FORM = "application/x-www-form-urlencoded";
const SECRETS = { base: `${SHOP}/api/`, scheme: "https://", token: 'a&b "c"', tricky: "{{id}} orgconfig:token" };

const define = (fields) =>
  actionSchema.parse({ action_name: "call", kind: "http", http_method: "POST", url: SHOP, ...fields });

function build(fields, args = {}) {
  const action = define(fields);
  expect(checkAction(action)).toEqual([]);
  return buildHttpRequest(action, args, (key) => SECRETS[key]);
}

describe("in the URL", () => {
  test.each([
    ["a path segment", "/orders/{{id}}", { id: "a/b?c#d e%" }, "/orders/a%2Fb%3Fc%23d%20e%25"],
    ["a climb", "/orders/{{id}}", { id: "../admin" }, "/orders/..%2Fadmin"],
    ["part of a segment", "/files/{{ name }}.{{type}}", { name: "é", type: 7 }, "/files/%C3%A9.7"],
    ["a query value", "/find?q={{q}}&n=1", { q: "a&n=2 +#" }, "/find?q=a%26n%3D2%20%2B%23&n=1"],
    ["an optional query value that is left out", "/find?q={{q}}&n=1", {}, "/find?n=1"],
    ["a secret", "/find?key=orgconfig:token", {}, "/find?key=a%26b%20%22c%22"],
    ["half a surrogate pair", "/find?q={{q}}", { q: "\ud83d" }, "/find?q=%EF%BF%BD"],
    ["an argument with no placeholder", "/find?n=1", { q: "a b", all: true }, "/find?n=1&q=a%20b&all=true"],
    ["a list and an object", "/find", { tag: ["a", "b"], by: { id: 1 } }, "/find?tag=a&tag=b&by%5Bid%5D=1"],
  ])("%s", (_, path, args, expected) => {
    expect(build({ http_method: "GET", url: SHOP + path }, args)).toMatchObject({
      url: SHOP + expected,
      body: undefined,
    });
  });

  test("a secret can hold the start of the address", () => {
    expect(build({ url: "orgconfig:base/orders/{{id}}" }, { id: 7 }).url).toBe(`${SHOP}/api/orders/7`);
  });

  test("a secret that stops short of the host does not leave it to an argument", () => {
    const call = () => build({ url: "orgconfig:scheme/{{id}}" }, { id: "elsewhere.example" });
    expect(call).toThrow(expect.objectContaining({ code: "invalid_url" }));
  });

  test.each([
    ["/orders/{{id}}/items", ".."],
    ["/orders/{{id}}/items", "."],
    ["/orders/{{id}}", ""],
    ["/orders/.{{id}}", "."],
    ["/orders/%2E{{id}}", "."],
    ["/orders/{{id}} #top", ".."],
  ])("%s refuses the id %j, which would name another resource", (path, id) => {
    expect(() => build({ url: SHOP + path }, { id })).toThrow(/^id: must not be/);
  });
});

describe("in a header", () => {
  const headers = { Authorization: "Bearer orgconfig:token", "X-Note": "{{note}}" };

  test("values are written as they are, in UTF-8", () => {
    expect(build({ http_method: "GET", headers }, { note: "é: 1" }).headers).toEqual({
      authorization: 'Bearer a&b "c"',
      "x-note": "Ã©: 1",
    });
  });

  test("an optional argument that is left out takes its header with it", () => {
    expect(build({ headers }).headers).not.toHaveProperty("x-note");
  });

  test.each(["a\r\nX-Admin: 1", "a\nb", "a\0b"])("%j is refused", (note) => {
    expect(() => build({ headers }, { note })).toThrow(/^note: must not hold a line break/);
  });
});

describe("in the body", () => {
  const text = 'a"b\\\n<&>';

  test.each([
    ["with none declared, the arguments are the body", {}, { n: 1, to: { a: [] } }, '{"n":1,"to":{"a":[]}}'],
    ["a placed argument is not sent again", { url: `${SHOP}/{{id}}` }, { id: 1, n: 2 }, '{"n":2}'],
    ["a lone placeholder keeps its type", { body: { n: "{{n}}", s: "#{{n}}" } }, { n: 5 }, '{"n":5,"s":"#5"}'],
    ["an optional field is left out", { body: { a: "{{a}}", b: 1 } }, {}, '{"b":1}'],
    ["a fixed field beats an argument", { body: { role: "user" } }, { role: "admin" }, '{"role":"user"}'],
    ["JSON as text", { body: '{"s": "<{{s}}>", "n": {{n}}}' }, { s: '"', n: "1}" }, '{"s":"<\\">","n":"1}"}'],
    ["a secret in JSON as text", { body: '{"key": "orgconfig:token"}' }, {}, '{"key":"a&b \\"c\\""}'],
    ["a form from arguments", { content_type: FORM }, { a: "1&b=2", c: [1, 2] }, "a=1%26b%3D2&c=1&c=2"],
    ["a form as text", { content_type: FORM, body: "a={{a}}" }, { a: "&", b: 2 }, "a=%26&b=2"],
    ["XML", { content_type: "text/xml", body: "<a>{{s}}</a>" }, { s: "</a>&" }, "<a>&#60;/a&#62;&#38;</a>"],
    ["plain text", { headers: { "Content-Type": "text/plain" }, body: "{{text}}" }, { text }, text],
  ])("%s", (_, fields, args, expected) => {
    expect(build(fields, args).body).toBe(expected);
  });

  test.each([
    ["DELETE", {}],
    ["POST", { body: ["fixed"] }],
    ["POST", { content_type: "text/plain", body: "fixed" }],
  ])("%s with %j has no room for an argument, which goes to the query", (http_method, fields) => {
    expect(build({ http_method, ...fields }, { n: 1 }).url).toBe(`${SHOP}?n=1`);
  });

  test.each([
    ['{"cents": -{{x}}}', "ten"],
    ['{"{{x}}": 1, "role": "user"}', "role"],
  ])("%s turns down %j, with which it would not be JSON", (body, x) => {
    expect(() => build({ body }, { x })).toThrow(UnplaceableArgument);
    expect(() => build({ body }, { x })).toThrow(/^x: /);
  });
});

test("a big integer keeps every digit in every place", () => {
  const id = "9007199254740993";
  const fields = { url: `${SHOP}/{{id}}?q={{id}}`, headers: { "x-id": "{{id}}" }, body: '{"id": {{id}}}' };
  expect(build(fields, parseJson(`{"id": ${id}, "more": [${id}]}`))).toMatchObject({
    url: `${SHOP}/${id}?q=${id}`,
    headers: { "x-id": id },
    body: `{"more":[${id}],"id":${id}}`,
  });
});

test("neither an argument nor a secret is searched for more to expand", () => {
  const fields = { headers: { "x-a": "{{note}}", "x-b": "orgconfig:tricky" }, body: { note: "{{note}}" } };
  const { headers, body } = build(fields, { note: SECRETS.tricky, id: "orgconfig:token" });
  expect(headers).toMatchObject({ "x-a": SECRETS.tricky, "x-b": SECRETS.tricky });
  expect(JSON.parse(body)).toEqual({ note: SECRETS.tricky, id: "orgconfig:token" });
});

test.each([
  ["url", { url: "https://{{host}}/a" }],
  ["url", { url: "https://shop.example{{path}}" }],
  ["url", { url: "https://shop.example:{{port}}/" }],
  ["url", { url: "orgconfig:base{{path}}" }],
  ["url", { url: "{{url}}" }],
  ["url", { url: "file:///notes.txt" }],
  ["url", { url: "https://user:password@shop.example" }],
  ["url", { url: `${SHOP}/files\\{{name}}` }],
  ["url", { url: `${SHOP}/files/\t{{name}}` }],
  ["headers.Host", { headers: { Host: "{{host}}" } }],
  ["headers.{{name}}", { headers: { "{{name}}": "1" } }],
  ["headers.x-a", { headers: { "x-a": "1\r\nx-b: 2" } }],
  ["headers.content-type", { headers: { "content-type": "{{type}}" } }],
  ["content_type", { content_type: "multipart/form-data" }],
  ["parameters", { url: `${SHOP}/{{half\ud800}}` }],
  ["body", { http_method: "GET", body: { a: 1 } }],
  ["body", { body: '{"a": {{a}}' }],
  ["body", { content_type: "text/plain", body: { a: 1 } }],
])("a definition is refused for its %s: %j", (field, fields) => {
  expect(checkAction(define(fields))).toMatchObject([{ field }]);
});

describe("whatever the values", () => {
  const syntax = [..."/\\.?#&=@:%\"'{}<>, \t\r\n\0", "..", "%2e", "\u2028", "😀", "{{b}}", "orgconfig:token", "x"];
  const value = fc.oneof(
    fc.string({ unit: fc.constantFrom(...syntax), maxLength: 5 }),
    fc.string({ unit: "binary", maxLength: 8 }),
  );
  const holds = (check) => fc.assert(fc.property(value, value, check), { seed: 7, numRuns: 300 });

  test("the host and the shape of the path and query stay as defined", () => {
    holds((a, b) => {
      const call = () => build({ http_method: "GET", url: `${SHOP}/a/{{a}}/z?q={{a}}&n=1` }, { a, b });
      if (["", ".", ".."].includes(a)) return void expect(call).toThrow(UnplaceableArgument);
      const { origin, pathname, searchParams, hash } = new URL(call().url);
      expect([origin, hash]).toEqual([SHOP, ""]);
      expect(pathname.split("/").map(decodeURIComponent)).toEqual(["", "a", a, "z"]);
      expect([...searchParams].flat()).toEqual(["q", a, "n", "1", "b", b]);
    });
  });

  test("no header is added", () => {
    holds((a, b) => {
      const call = () => build({ http_method: "GET", headers: { "x-note": "<{{a}}{{b}}>" } }, { a, b });
      if (/\p{Cc}/u.test((a + b).replaceAll("\t", ""))) return void expect(call).toThrow(UnplaceableArgument);
      expect(call().headers).toEqual({ "x-note": Buffer.from(`<${a}${b}>`).toString("latin1") });
    });
  });

  test("nothing breaks out of a JSON string or a form field", () => {
    holds((a, b) => {
      for (const body of [{ say: '"{{a}}"', b: "{{b}}" }, '{"say": "\\"{{a}}\\"", "b": {{b}}}']) {
        expect(JSON.parse(build({ body }, { a, b }).body)).toEqual({ say: `"${a}"`, b });
      }
      const form = build({ content_type: FORM, body: "say={{a}}" }, { a, b }).body;
      expect([...new URLSearchParams(form)].flat()).toEqual(["say", a, "b", b]);
    });
  });
});
