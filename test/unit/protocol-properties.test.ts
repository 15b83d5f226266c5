import fc from "fast-check";
import { expect, test } from "vitest";
import type { Api } from "../../shared/protocols/protocol.ts";
import { PROTOCOLS, readReply } from "../../shared/protocols/protocols.ts";
import { callItem, callPiece, delta, messageItem, reasoningItem, responds, sse } from "../support/model-wire.ts";
import { says } from "../support/replies.ts";

const SEEDED = { seed: 1729, numRuns: 300 };

const text = fc.string({ unit: fc.constantFrom("a", " ", "{", "}", "}{", '"', "\\", "\n", "é", "😀", "data:") });
const replies = fc.record({
  content: text,
  reasoning: text,
  calls: fc.array(
    fc.record({ name: fc.constantFrom("find", "send"), args: fc.dictionary(text, text, { maxKeys: 2 }) }),
    { maxLength: 4 },
  ),
});
const pieceSizes = fc.infiniteStream(fc.integer({ min: 1, max: 6 }));

/** Cuts anywhere, even through a surrogate pair. */
function cut(whole: string, sizes: Iterator<number>) {
  const pieces = [""];
  for (let rest = whole; rest; rest = rest.slice(pieces.at(-1)?.length)) pieces.push(rest.slice(0, sizes.next().value));
  return pieces;
}

/** How servers mark the pieces of a call. */
const dialects = fc.record({
  index: fc.constantFrom("counted", "zero", "none"),
  laterId: fc.constantFrom("same", "", undefined),
  laterName: fc.constantFrom("same", "", undefined),
});

test("a chat reply cut into any pieces, in any dialect, assembles to the same reply, and to none without its end", () => {
  const property = fc.property(replies, pieceSizes, dialects, ({ content, reasoning, calls }, sizes, dialect) => {
    const tool_calls = calls.map(({ name, args }, n) => ({
      id: `c${n}`,
      function: { name, arguments: JSON.stringify(args) },
    }));
    const whole = says({ reasoning_content: reasoning, content, tool_calls });
    const pieces = [
      ...cut(reasoning, sizes).map((piece) => delta({ role: "assistant", reasoning_content: piece, content: null })),
      ...cut(content, sizes).map((piece) => delta({ content: piece })),
      ...tool_calls.flatMap(({ id, function: called }, n) =>
        cut(called.arguments, sizes).map((piece, place) => {
          const label = (first: string, later?: string) => (place === 0 || later === "same" ? first : later);
          const index = { counted: n, zero: 0, none: undefined }[dialect.index];
          return callPiece({ index, id: label(id, dialect.laterId) }, label(called.name, dialect.laterName), piece);
        }),
      ),
    ];

    const streamed = sse(...pieces, delta({}, "stop"), { choices: [], usage: whole.usage }, "[DONE]");
    expect(readReply("chat", streamed)).toEqual(readReply("chat", JSON.stringify(whole)));
    expect(readReply("chat", sse(...pieces, "[DONE]"))).toHaveProperty("error");
  });
  fc.assert(property, SEEDED);
});

test("a Responses stream assembles to the same reply, and to none if it is broken off anywhere", () => {
  const property = fc.property(replies, pieceSizes, fc.boolean(), fc.nat(), (reply, sizes, endsBare, breakAt) => {
    const calls = reply.calls.map(({ name, args }, n) => callItem(`c${n}`, name, args));
    const whole = responds(reasoningItem(reply.reasoning), messageItem(reply.content), ...calls);
    const streamed = sse(
      { type: "response.created", response: { ...responds(), status: "in_progress" } },
      ...cut(reply.content, sizes).map((piece) => ({ type: "response.output_text.delta", delta: piece })),
      ...whole.output.map((item) => ({ type: "response.output_item.done", item })),
      { type: "response.completed", response: endsBare ? responds() : whole },
    ).trimEnd();

    expect(readReply("responses", streamed)).toEqual(readReply("responses", JSON.stringify(whole)));
    expect(readReply("responses", streamed.slice(0, breakAt % streamed.length))).toHaveProperty("error");
  });
  fc.assert(property, SEEDED);
});

/** Mostly the right shape, so that the wrong value turns up at every depth. */
const junk = fc.jsonValue({ maxDepth: 2 });
const mostly = (right: fc.Arbitrary<unknown>) => fc.oneof({ arbitrary: right, weight: 5 }, junk);
const word = (...words: string[]) => mostly(fc.constantFrom(...words));
const shaped = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  mostly(fc.record(fields, { requiredKeys: Object.keys(fields).slice(0, 1) }));
const listOf = (item: fc.Arbitrary<unknown>) => mostly(fc.array(item, { minLength: 1, maxLength: 3 }));

const parts = listOf(shaped({ type: word("text", "output_text", "refusal", "thinking"), text: junk, thinking: junk }));
const call = shaped({
  function: shaped({ name: word("f"), arguments: junk }),
  id: word("a"),
  index: junk,
  valueOf: junk,
});
const message = shaped({
  content: fc.oneof(text, parts),
  tool_calls: listOf(call),
  function_call: junk,
  toString: word(""),
});
const item = shaped({
  type: word("message", "function_call", "reasoning"),
  content: parts,
  summary: parts,
  arguments: junk,
});
const response = shaped({ output: listOf(item), status: word("completed", "incomplete"), usage: junk });
const choices = (field: string) =>
  shaped({ choices: listOf(shaped({ [field]: message, finish_reason: word("stop") })), usage: junk });

const bodies = (whole: fc.Arbitrary<unknown>, event: fc.Arbitrary<unknown>) =>
  fc.oneof(
    whole.map((value) => JSON.stringify(value)),
    fc.array(event, { maxLength: 3 }).map((events) => sse(...events.map((value) => JSON.stringify(value)))),
  );

test.each<[Api, fc.Arbitrary<string>]>([
  ["chat", bodies(choices("message"), choices("delta"))],
  [
    "responses",
    bodies(response, shaped({ type: word("response.completed", "response.output_item.done"), response, item })),
  ],
])("any JSON is read by %s as an error, or as a reply that can be shown and sent back", (api, body) => {
  const { write, reasoning } = PROTOCOLS[api];
  let replyCount = 0;
  const property = fc.property(body, (given) => {
    const reply = readReply(api, given);
    if ("error" in reply) return void expect(reply.error.message).toBeTypeOf("string");
    replyCount++;
    if (reply.native) expect(reasoning(reply.native)).toBeTypeOf("string");
    const request = write({ messages: [{ role: "assistant", api, ...reply }], tools: [] }, { api, model: "m1" });
    expect(JSON.parse(request).model).toBe("m1");
  });
  fc.assert(property, { ...SEEDED, numRuns: 1_000 });
  expect(replyCount).toBeGreaterThan(200);
});
