import { asObject, asString, isObject, type Json, type JsonObject, parseStored } from "../json.ts";
import { memoize } from "../memoize.ts";
import { encodeItems, requestBody } from "./body.ts";
import { assembleChat } from "./chat-stream.ts";
import { asArguments, asCached, asCount, asObjects, keep, noReply, readError, textOf } from "./loose.ts";
import type { Addressee, Message, ModelReply, NoReply, Prompt, Protocol, ToolCall, ToolSpec } from "./protocol.ts";

type Finish = ModelReply["finish"] | "broken";

const FINISHES = new Map<string, Finish>([
  ["stop", "stop"],
  ["tool_calls", "calls"],
  ["function_call", "calls"],
  ["length", "cut"],
  ["max_tokens", "cut"],
  ["model_length", "cut"],
  ["content_filter", "refused"],
  ["refusal", "refused"],
  ["safety", "refused"],
  ["recitation", "refused"],
  ["sensitive", "refused"],
  ["error", "broken"],
  ["abort", "broken"],
  ["network_error", "broken"],
  ["insufficient_system_resource", "broken"],
  ["function_call_filter", "broken"],
  ["model_context_window_exceeded", "broken"],
]);

/** Some come in capitals, and Gemini adds a cause: "content_filter: RECITATION". */
const oddFinish = (reason: string): Finish => FINISHES.get(reason.replace(/:.*/s, "").toLowerCase()) ?? "stop";

function toWire(message: Message): object {
  if (message.role === "tool") return { role: "tool", tool_call_id: message.id, content: message.text };
  if (message.role !== "assistant") return { role: message.role, content: message.text };
  const native = (json: string | undefined): JsonObject => (json && message.api === "chat" ? parseStored(json) : {});
  const calls = message.calls.map((call) => {
    const { function: inner, ...outer } = native(call.native);
    const called = { name: call.name, arguments: call.arguments, ...asObject(inner) };
    return { id: call.id, type: "function", function: called, ...outer };
  });
  const tool_calls = calls.length > 0 ? calls : undefined;
  return { role: "assistant", content: message.text || null, tool_calls, ...native(message.native) };
}

const encodeMessage = memoize((message: Message) => encodeItems([toWire(message)]));
const encodeTools = memoize((tools: ToolSpec[]) =>
  encodeItems(tools.map((tool) => ({ type: "function", function: tool }))),
);

function write(
  { messages, tools, maxTokens, temperature }: Prompt,
  { model, stream, legacyMaxTokens, withoutTemperature }: Addressee,
): Buffer {
  const settings = {
    model,
    temperature: withoutTemperature ? undefined : temperature,
    [legacyMaxTokens ? "max_tokens" : "max_completion_tokens"]: maxTokens,
    ...(stream && { stream, stream_options: { include_usage: true } }),
  };
  return requestBody(settings, { messages: messages.map(encodeMessage), tools: [encodeTools(tools)] });
}

function read(document: JsonObject): ModelReply | NoReply {
  const [choice] = asObjects(document.choices);
  const error = document.error ?? choice?.error;
  if (error) return readError(error);

  const reason = asString(choice?.finish_reason);
  const finish = FINISHES.get(reason) ?? oddFinish(reason);
  if (finish === "broken") return noReply(`the reply ended with finish_reason "${reason}"`);
  if (!isObject(choice?.message) && finish !== "refused") return noReply("the reply has no choices with a message");

  const { role, content, refusal, tool_calls, function_call, ...vendor } = asObject(choice?.message);
  const calls = asObjects(tool_calls);
  const usage = asObject(document.usage);
  const input = asCount(usage.prompt_tokens);
  const cached = asCached(asObject(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens, input);
  return {
    text: asString(refusal) || asString(content) || textOf(content, "text"),
    calls: (calls.length === 0 && isObject(function_call) ? [{ function: function_call }] : calls).map(readCall),
    native: keep(Array.isArray(content) ? { ...vendor, content } : vendor),
    finish: refusal || textOf(content, "refusal", "refusal") ? "refused" : finish,
    // Some providers count reasoning in the total alone, and bill it as output.
    tokens: { input, output: Math.max(asCount(usage.completion_tokens), asCount(usage.total_tokens) - input), cached },
  };
}

function readCall({ id, type, index, function: called, custom, ...outer }: JsonObject): ToolCall {
  const { name, arguments: args, input, ...inner } = asObject(called ?? custom);
  return {
    id: asString(id),
    name: asString(name),
    arguments: asArguments(args ?? input),
    native: keep(Object.keys(inner).length > 0 ? { ...outer, function: inner } : outer),
  };
}

function fragment({ choices }: JsonObject): string {
  const { content } = asObject(asObjects(choices)[0]?.delta);
  return asString(content) || textOf(content, "text");
}

function reasoning(native: string): string {
  const { reasoning_content, reasoning, content } = parseStored<JsonObject>(native);
  const thinking = (part: JsonObject): Json => asString(part.thinking) || textOf(part.thinking, "text");
  return asString(reasoning_content) || asString(reasoning) || asObjects(content).map(thinking).join("");
}

/** OpenAI's Chat Completions, as the many servers that imitate it really speak it. */
export const chat: Protocol = { path: "/chat/completions", write, read, assemble: assembleChat, fragment, reasoning };
