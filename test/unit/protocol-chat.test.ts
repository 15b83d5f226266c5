import { describe, expect, test } from "vitest";
import { chat } from "../../shared/protocols/chat.ts";
import type { Message, ModelReply } from "../../shared/protocols/protocol.ts";
import { readErrorBody, readReply } from "../../shared/protocols/protocols.ts";
import { callPiece, delta, sse } from "../support/model-wire.ts";
import { answers, callsTools, says } from "../support/replies.ts";

const read = (body: object | string) =>
  readReply("chat", typeof body === "string" ? body : JSON.stringify(body)) as ModelReply;
const write = (messages: Message[], prompt = {}, to = {}) =>
  chat.write({ messages, tools: [], ...prompt }, { api: "chat", model: "m1", ...to }).toString();
const sendBack = (reply: ModelReply) => write([{ role: "assistant", api: "chat", ...reply }]);
const error = (words: string) => ({ error: { message: expect.stringContaining(words) } });

describe("a request", () => {
  test("holds the conversation and the tools, and no setting that nobody asked for", () => {
    const tool = { name: "order", description: "Finds one.", parameters: { type: "object" } };
    const messages: Message[] = [
      { role: "system", text: "Be brief." },
      { role: "assistant", api: "chat", text: "", calls: [{ id: "a", name: "order", arguments: "{}" }] },
      { role: "tool", id: "a", text: 'It said "no".' },
    ];
    expect(JSON.parse(write(messages, { tools: [tool] }))).toEqual({
      model: "m1",
      tools: [{ type: "function", function: tool }],
      messages: [
        { role: "system", content: "Be brief." },
        {
          role: "assistant",
          content: null,
          tool_calls: [{ id: "a", type: "function", function: { name: "order", arguments: "{}" } }],
        },
        { role: "tool", tool_call_id: "a", content: 'It said "no".' },
      ],
    });
  });

  test.each([
    [{}, { max_completion_tokens: 9 }],
    [{ legacyMaxTokens: true }, { max_tokens: 9 }],
    [{ stream: true }, { max_completion_tokens: 9, stream: true, stream_options: { include_usage: true } }],
  ])("to %o carries %o", (to, settings) => {
    const { messages, ...rest } = JSON.parse(
      write([{ role: "user", text: "Hi" }], { maxTokens: 9, temperature: 0 }, to),
    );
    expect(rest).toEqual({ model: "m1", temperature: 0, ...settings });
  });

  test("leaves out what another protocol wanted back", () => {
    const body = write([{ role: "assistant", api: "responses", text: "Hi", calls: [], native: '[{"id":"rs_1"}]' }]);
    expect(JSON.parse(body).messages).toEqual([{ role: "assistant", content: "Hi" }]);
  });
});

describe("a reply", () => {
  test.each([
    ["stop", "stop"],
    [null, "stop"],
    ["tool_calls", "calls"],
    ["length", "cut"],
    ["MAX_TOKENS", "cut"],
    ["content_filter", "refused"],
    ["content_filter: RECITATION", "refused"],
    ["sensitive", "refused"],
  ])("that finishes with %s counts as %s", (reason, finish) => {
    expect(read(says({ content: "Hi" }, reason))).toMatchObject({ text: "Hi", finish });
  });

  test("that a filter has left without a message is a refusal", () => {
    const reply = read({ choices: [{ finish_reason: "content_filter: PROHIBITED_CONTENT" }] });
    expect(reply).toMatchObject({ text: "", calls: [], finish: "refused" });
  });

  test.each([
    ["a legacy function_call", says({ function_call: { name: "order", arguments: '{"id":1}' } })],
    ["a custom call", callsTools({ type: "custom", custom: { name: "order", input: '{"id":1}' } })],
    ["arguments as an object", callsTools({ function: { name: "order", arguments: { id: 1 } } })],
  ])("with %s has a call", (_, body) => {
    expect(read(body).calls).toEqual([{ id: "", name: "order", arguments: '{"id":1}' }]);
  });

  test("in parts gives its text, and its thinking apart", () => {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: "Easy." }] };
    const reply = read(says({ content: [thinking, { type: "text", text: "Four" }, { type: "text", text: "." }] }));
    expect([reply.text, chat.reasoning(reply.native ?? "")]).toEqual(["Four.", "Easy."]);
  });

  test.each([
    ['{"prompt_tokens":7,"completion_tokens":3}', { input: 7, output: 3 }],
    ['{"prompt_tokens":7,"completion_tokens":3,"total_tokens":50}', { input: 7, output: 43 }],
    ['{"prompt_tokens":-7,"completion_tokens":"many"}', { input: 0, output: 0 }],
    ['{"prompt_tokens":1e999,"total_tokens":1e999}', { input: 0, output: 0 }],
    ["null", { input: 0, output: 0 }],
  ])("with the usage %s counts %o", (usage, tokens) => {
    expect(read(`{"choices":[{"message":{"content":"Hi"}}],"usage":${usage}}`).tokens).toEqual(tokens);
  });

  test.each([
    ["arguments", '{"tool_calls":[{"function":{"name":"order","arguments":{"id":9007199254740993}}}]}'],
    ["a vendor's field", '{"content":"Hi","ticket":9007199254740993}'],
  ])("keeps every digit in %s", (_, message) => {
    expect(sendBack(read(`{"choices":[{"message":${message}}]}`))).toContain(":9007199254740993}");
  });

  test.each([
    ["no choices", { choices: [] }, "no choices"],
    ["an error", { error: { message: "Upstream down" } }, "Upstream down"],
    ["an error in its choice", { choices: [{ message: { content: "Hal" }, error: "Lost" }] }, "Lost"],
    ["a failure as its finish", says({ content: "Hal" }, "error"), '"error"'],
    ["a lost connection as its finish", says({ content: "Hal" }, "network_error"), "network_error"],
    ["a miswritten call", says({ content: "I will" }, "function_call_filter: MALFORMED_FUNCTION_CALL"), "MALFORMED"],
    ["a relayed error", { error: { message: "Provider returned error", metadata: { raw: "No GPU" } } }, "No GPU"],
    ["HTML", "<html>Please sign in</html>", "Please sign in"],
    ["nothing", "", "empty"],
    ["more nesting than can be stored", says({ deep: JSON.parse("[".repeat(200) + "]".repeat(200)) }), "deep"],
  ])("with %s is an error", (_, body, words) => {
    expect(read(body)).toMatchObject(error(words));
  });

  test.each([
    '{"error":{"message":"No."}}',
    '[{"error":{"message":"No."}}]',
    '{"error":"No."}',
    '{"message":"No."}',
    "No.\n",
  ])("that fails with %j gives its message", (body) => expect(readErrorBody(body).error.message).toBe("No."));
});

describe("a stream", () => {
  const [one, two] = ['{"n":1}', '{"n":2}'];

  test.each([
    [
      "interleaved by index",
      [
        callPiece({ index: 0, id: "a" }, "f", '{"n"'),
        callPiece({ index: 1, id: "b" }, "f", two),
        callPiece({ index: 0 }, undefined, ":1}"),
      ],
      [`a f ${one}`, `b f ${two}`],
    ],
    [
      "all at index 0",
      [callPiece({ index: 0, id: "a" }, "f", one), callPiece({ index: 0, id: "b" }, "f", two)],
      [`a f ${one}`, `b f ${two}`],
    ],
    ["with neither id nor index", [callPiece({}, "f", one), callPiece({}, "f", one)], [` f ${one}`, ` f ${one}`]],
    [
      "that share an id",
      [callPiece({ id: "a" }, "f", one), callPiece({ id: "a" }, "f", two)],
      [`a f ${one}`, `a f ${two}`],
    ],
    [
      "of which only the second has an id",
      [callPiece({}, "f", one), callPiece({ id: "b" }, "f", ""), callPiece({}, undefined, two)],
      [` f ${one}`, `b f ${two}`],
    ],
    [
      "whose id comes late",
      [callPiece({ index: 0 }, "f", ""), callPiece({ index: 0, id: "a" }, "", one)],
      [`a f ${one}`],
    ],
    [
      "cut between two braces in a string",
      [callPiece({ id: "a" }, "f", '{"s":"{x}'), callPiece({ id: "a" }, "f", '{y}"}')],
      ['a f {"s":"{x}{y}"}'],
    ],
    [
      "repeated whole at the end",
      [callPiece({ id: "a" }, "f", '{"n"'), callPiece({}, undefined, ":1}"), callPiece({ id: "a" }, "f", one)],
      [`a f ${one}`],
    ],
  ])("assembles calls %s", (_, pieces, calls) => {
    const reply = read(sse(...pieces, delta({}, "tool_calls"), "[DONE]"));
    expect(reply.calls.map((call) => `${call.id} ${call.name} ${call.arguments}`)).toEqual(calls);
  });

  test("may have comments, CRLF, chunks with no choice or delta, and usage at its end", () => {
    const { usage } = answers("");
    const body = `: waiting\n\n${sse({}, { choices: [{}] }, delta({ content: "Hi" }, "stop"), { choices: [], usage })}`;
    expect(read(body.trimEnd().replaceAll("\n", "\r\n"))).toEqual(read(answers("Hi")));
  });

  test("gives vendor fields back joined, whatever they are named, and without the marks of the stream", () => {
    const pieces = ["Let me ", "see."].map((reasoning) => delta({ reasoning, channel: "analysis", constructor: "" }));
    expect(JSON.parse(sendBack(read(sse(...pieces, delta({ content: "Hi" }, "stop"))))).messages).toEqual([
      { role: "assistant", content: "Hi", reasoning: "Let me see.", constructor: "" },
    ]);
  });

  test("gives each block of reasoning_details back whole, with its own signature", () => {
    const block = (fields: object) => ({ type: "reasoning.text", format: "v1", index: 0, ...fields });
    const sealed = ["YQ==", "Yg=="].map((data) => block({ type: "reasoning.encrypted", data }));
    const pieces = [
      ...[{ text: "Let " }, { text: "me.", signature: "" }, { signature: "one" }].map(block),
      ...[{ text: "Again." }, { text: "Else", index: 1 }, { text: "where.", index: 1 }].map(block),
      ...sealed,
    ];
    const reply = read(sse(...pieces.map((piece) => delta({ reasoning_details: [piece] })), delta({}, "stop")));
    expect(JSON.parse(sendBack(reply)).messages[0].reasoning_details).toEqual([
      ...[{ text: "Let me.", signature: "one" }, { text: "Again." }, { text: "Elsewhere.", index: 1 }].map(block),
      ...sealed,
    ]);
  });

  test.each([
    ["has no finish reason", ["[DONE]"], "ended before"],
    ["reports an error", [{ error: { message: "Overloaded" } }, delta({}, "stop")], "Overloaded"],
    ["has a damaged event", ['{"choices":[{"del', delta({}, "stop")], "not JSON"],
  ])("that %s is an error", (_, rest, words) => {
    expect(read(sse(delta({ content: "Half" }), ...rest))).toMatchObject(error(words));
  });
});
