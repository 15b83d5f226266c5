import fc from "fast-check";
import { expect, test } from "vitest";
import { toJson, toText } from "../../shared/json.ts";
import { readFragments } from "../../shared/protocols/fragments.ts";
import { promptInText, withCallFromText } from "../../shared/protocols/in-text.ts";
import type { Api, ModelReply } from "../../shared/protocols/protocol.ts";
import { PROTOCOLS, readReply, writeRequest } from "../../shared/protocols/protocols.ts";
import { effort, expectVariety, PATIENCE } from "../fuzz/effort.ts";
import { mutated, objectOf, oddJson, oddName, oddText } from "../fuzz/values.ts";
import { callItem, callPiece, delta, messageItem, reasoningItem, responds, sse } from "../support/model-wire.ts";
import type { Wire } from "../support/valid-history.ts";
import { upTo } from "../support/workflows.ts";

const APIS: Api[] = ["chat", "responses"];
const TOOLS = [{ name: "find", parameters: {} }];

/** The events of a reply that says these words and makes two calls. */
const EVENTS = {
  chat: (words: string[]) => [
    delta({ reasoning_content: "Hm", reasoning_details: [{ type: "reasoning.text", text: "Hm", index: 0 }] }),
    ...words.map((content) => delta({ content })),
    ...upTo(2).flatMap((index) => [
      callPiece({ index, id: `c${index}` }, "find", '{"a":'),
      callPiece({ index }, undefined, "1}"),
    ]),
    { ...delta({}, "tool_calls"), usage: { prompt_tokens: 9, completion_tokens: 2 } },
  ],
  responses: (words: string[]) => [
    ...words.map((word) => ({ type: "response.output_text.delta", delta: word })),
    { type: "response.output_item.done", item: callItem("c0", "find") },
    {
      type: "response.completed",
      response: responds(
        reasoningItem("Hm"),
        messageItem(words.join("")),
        callItem("c0", "find"),
        callItem("c1", "find"),
      ),
    },
  ],
};
const sentences = fc.array(oddText, { maxLength: 3 });

test.for(APIS)("a damaged %s stream is an error, or a reply that either protocol can send back", PATIENCE, (api) => {
  const outcomes = [];
  const property = fc.property(
    mutated(sentences.map<Wire>(EVENTS[api])),
    fc.nat(),
    fc.option(oddText, { freq: 2 }),
    (events, at, noise) => {
      const whole = sse(...[events].flat().map(toJson));
      const body = whole.slice(0, at % 1_000) + (noise ?? "") + whole.slice(at % 1_000);
      readFragments(api, (fragment) => expect(fragment).toBeTypeOf("string"))(Buffer.from(body));
      const reply = readReply(api, body);
      outcomes.push("error" in reply ? "error" : "reply");
      if ("error" in reply) return;
      expect(
        [reply.tokens.input, reply.tokens.output].every((count) => Number.isSafeInteger(count) && count >= 0),
      ).toBe(true);
      if (reply.native) expect(PROTOCOLS[api].reasoning(reply.native)).toBeTypeOf("string");
      const messages = [{ role: "assistant", api, provider: "p", ...reply } as const];
      for (const other of APIS)
        JSON.parse(`${writeRequest({ messages, tools: [] }, { provider: "p", api: other, model: "m" })}`);
    },
  );
  fc.assert(property, effort(150));
  expectVariety(outcomes, "error", "reply");
});

test.for(APIS)("however the bytes of a %s stream arrive, what is heard is the reply's text", PATIENCE, (api) => {
  const lineEnds = fc.constantFrom("\n", "\r\n");
  const property = fc.property(sentences, lineEnds, fc.array(fc.nat(600)), (words, lineEnd, cuts) => {
    const body = sse(...EVENTS[api](words), "[DONE]").replaceAll("\n", lineEnd);
    const bytes = Buffer.from(body);
    let heard = "";
    const feed = readFragments(api, (fragment) => (heard += fragment));
    const starts = [0, ...cuts.toSorted((a, b) => a - b)];
    for (const [n, start] of starts.entries()) feed(bytes.subarray(start, starts[n + 1]));
    expect([heard, (readReply(api, body) as ModelReply).text]).toEqual([words.join(""), words.join("")]);
  });
  fc.assert(property, effort(100));
});

// In quadratic time, each takes longer than a test may.
test.for([
  ["calls", (n: number) => ({ id: `c${n}` }), 40_000],
  ["braces in a string", (n: number) => ({ function: { name: "find", arguments: n ? "{aaaaaaa}" : '{"a":"' } }), 1],
] as const)("a stream of very many %s is read", ([, piece, calls]) => {
  const reply = readReply("chat", sse(delta({ tool_calls: upTo(40_000).map(piece) }, "stop"))) as ModelReply;
  expect(reply.calls.length).toBe(calls);
});

const read = (text: string) =>
  withCallFromText({ text, calls: [], finish: "stop", tokens: { input: 0, output: 0 } }, TOOLS);

test("a call that is spelt out as text is read back as it was", PATIENCE, () => {
  const property = fc.property(oddText, objectOf(oddName, oddJson), (text, args) => {
    const calls = [{ id: "", name: "find", arguments: toJson(args) }];
    const said = { role: "assistant", api: "chat", text, calls } as const;
    const [, spelt] = promptInText({ messages: [{ role: "system", text: "" }, said], tools: TOOLS }).messages;
    expect(read(spelt.text)).toMatchObject({ text, calls });
  });
  fc.assert(property, effort(200));
});

test("a damaged call in text is no call, or one that reads the same from what is kept of the reply", PATIENCE, () => {
  const outcomes = [];
  const calls = mutated(fc.constant({ thought: "Why", action: "find", action_input: { a: [1] } })).map(toJson);
  const wrapping = fc.oneof(oddText, fc.constantFrom("```json\n", "\n```", "<think>a</think>", "<tool_call>", '{"a":'));
  const property = fc.property(wrapping, mutated(calls), wrapping, (before, call, after) => {
    const { calls, written } = read(before + toText(call) + after);
    outcomes.push(`${calls.length} calls`);
    if (calls.length > 0) expect(read(written).calls[0].name).toBe(calls[0].name);
  });
  fc.assert(property, effort(300));
  expectVariety(outcomes, "0 calls", "1 calls");
});
