import { describe, expect, test } from "vitest";
import type { Message, ModelReply } from "../../shared/protocols/protocol.ts";
import { readReply } from "../../shared/protocols/protocols.ts";
import { responses } from "../../shared/protocols/responses.ts";
import { callItem, messageItem, reasoningItem, responds, sse } from "../support/model-wire.ts";

const read = (body: object | string) =>
  readReply("responses", typeof body === "string" ? body : JSON.stringify(body)) as ModelReply;
const write = (messages: Message[], prompt = {}, model = "m1") =>
  JSON.parse(responses.write({ messages, tools: [], ...prompt }, { api: "responses", model }));
const commentary = messageItem("I will look.", { phase: "commentary" });

describe("a request", () => {
  test("has flat tools and paired calls, also from another protocol's turn, and stores nothing at the provider", () => {
    const tool = { name: "order", parameters: { type: "object" } };
    const calls = [{ id: "a", name: "order", arguments: "{}", native: '{"signature":"s"}' }];
    const messages: Message[] = [
      { role: "user", text: "Go." },
      { role: "assistant", api: "chat", text: "Looking.", calls, native: '{"reasoning_content":"Hm."}' },
      { role: "tool", id: "a", text: "Found." },
    ];
    expect(write(messages, { tools: [tool], maxTokens: 9 })).toEqual({
      model: "m1",
      max_output_tokens: 9,
      store: false,
      include: ["reasoning.encrypted_content"],
      tools: [{ type: "function", ...tool, strict: false }],
      input: [
        { role: "user", content: "Go." },
        { role: "assistant", content: "Looking." },
        { type: "function_call", call_id: "a", name: "order", arguments: "{}" },
        { type: "function_call_output", call_id: "a", output: "Found." },
      ],
    });
  });

  test.each(["gpt-4", "gpt-4o-mini", "ft:gpt-4.1:acme"])(
    "does not ask %s for reasoning, which it would refuse",
    (model) => {
      expect(write([], {}, model)).toEqual({ model, store: false });
    },
  );

  test.each([
    ["reasoning, text and calls", [reasoningItem("Hm."), commentary, callItem("a", "f"), callItem("b", "g", { n: 1 })]],
    ["two messages", [messageItem("One. "), callItem("a", "f"), messageItem("Two.")]],
    ["commentary and an answer", [commentary, messageItem("Done.", { phase: "final_answer" })]],
    ["an item of an unknown type", [{ type: "novelty", content: [1] }, callItem("a", "f")]],
  ])("gives back %s as they came", (_, output) => {
    expect(write([{ role: "assistant", api: "responses", ...read(responds(...output)) }]).input).toEqual(output);
  });
});

describe("a reply", () => {
  test("gives its text, calls, usage and reasoning", () => {
    const reply = read(responds(reasoningItem("Hm."), commentary, callItem("a", "order", { id: 1 })));
    expect(reply).toMatchObject({
      text: "I will look.",
      calls: [{ id: "a", name: "order", arguments: '{"id":1}' }],
      tokens: { input: 100, output: 20 },
    });
    expect(responses.reasoning(reply.native ?? "")).toBe("Hm.");
  });

  test("never passes commentary off as its answer", () => {
    expect(read(responds(commentary, messageItem("Done.")))).toMatchObject({ text: "Done.", finish: "stop" });
    expect(read(responds(commentary)).finish).toBe("calls");
  });

  test.each([
    [{ status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }, "cut"],
    [{ status: "incomplete", incomplete_details: { reason: "content_filter" } }, "refused"],
    [{ output: [{ type: "message", content: [{ type: "refusal", refusal: "No." }] }] }, "refused"],
  ])("with %j counts as %s", (fields, finish) => {
    expect(read({ ...responds(messageItem("Hal")), ...fields }).finish).toBe(finish);
  });

  test.each([
    [{ status: "failed", error: { code: "server_error", message: "Broke" } }, "Broke"],
    [{ status: "in_progress" }, "in_progress"],
    [{ output: null }, "no output"],
  ])("with %j is an error", (fields, words) => {
    const reply = read({ ...responds(messageItem("Hal")), ...fields });
    expect(reply).toMatchObject({ error: { message: expect.stringContaining(words) } });
  });
});

describe("a stream", () => {
  const item = { type: "response.output_item.done", item: messageItem("Hal") };

  test("is cut if its last event says so, even where the response in it does not", () => {
    expect(read(sse(item, { type: "response.incomplete", response: {} }))).toMatchObject({
      text: "Hal",
      finish: "cut",
    });
  });

  test.each([
    ["just stops", "[DONE]", "ended before"],
    ["ends in a bare error", { type: "error", code: "server_error", message: "Broke" }, "Broke"],
    ["ends in a wrapped error", { type: "error", error: { message: "Broke" } }, "Broke"],
    ["fails with a cause", { type: "response.failed", response: { error: { message: "Broke" } } }, "Broke"],
    ["fails without one", { type: "response.failed", response: {} }, "failed"],
  ])("that %s is an error", (_, last, words) => {
    expect(read(sse(item, last))).toMatchObject({ error: { message: expect.stringContaining(words) } });
  });
});
