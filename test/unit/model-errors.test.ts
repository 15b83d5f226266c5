import { APIError } from "openai";
import { expect, test } from "vitest";
import { troubleFromError, troubleFromReply } from "../../services/worker/models/trouble.ts";
import { readErrorBody, readReply } from "../../shared/protocols/protocols.ts";
import { says } from "../support/replies.ts";

/** The code that an error gets under this status. */
function codeOf(status: number, said: string | object) {
  const body = readErrorBody(JSON.stringify({ error: typeof said === "string" ? { message: said } : said }));
  if (status === 200) return troubleFromReply(body).code;
  return troubleFromError(APIError.generate(status, body, undefined, new Headers()), 0).code;
}

// As users of each provider have reported them.
test.each([
  ["OpenAI", "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens."],
  ["OpenAI's Responses", "Your input exceeds the context window of this model"],
  ["OpenAI's input limit", "Input tokens exceed the configured limit"],
  ["Anthropic", "prompt is too long: 213462 tokens > 200000 maximum"],
  ["Anthropic, with max_tokens", "input length and `max_tokens` exceed context limit: 178902 + 32000 > 200000"],
  ["Bedrock", "Input is too long for requested model"],
  ["Gemini", "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)"],
  ["xAI", "This model's maximum prompt length is 131072 but the request contains 537812 tokens"],
  ["Groq", "Please reduce the length of the messages or completion"],
  ["Mistral", "too large for model with 32768 maximum context length"],
  ["Kimi", "exceeded model token limit"],
  ["Qwen", "Range of input length should be [1, 30720]"],
  ["Poolside", "exceeds the maximum allowed input length of 131,040 tokens"],
  ["llama.cpp", "the request exceeds the available context size, try increasing it"],
  ["LM Studio", "tokens to keep from the initial prompt is greater than the context length"],
  ["Ollama", "prompt too long; exceeded max context length"],
  ["vLLM", "Input prompt (36893 tokens) is too long and exceeds limit of 1000"],
  ["TGI", "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096"],
  ["a gateway that has only a type", { type: "context_window_exceeded", code: 400, message: "请求超出模型上下文限制" }],
  ["OpenRouter, for another", { message: "Provider returned error", metadata: { raw: "prompt is too long" } }],
])("a request is too long in the words of %s, under any status but 429", (_, said) => {
  expect([400, 500, 200, 429].map((status) => codeOf(status, said))).toEqual([
    ...Array(3).fill("context_too_long"),
    "rate_limited",
  ]);
});

test("a reply that ran into the window is too long, and no answer", () => {
  const reply = readReply("chat", JSON.stringify(says({ content: "Hal" }, "model_context_window_exceeded")));
  expect(troubleFromReply(reply).code).toBe("context_too_long");
});

const OVERSIZED = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 342389.";

test.each([
  [429, { code: "rate_limit_exceeded", message: OVERSIZED }, "context_too_long"],
  [200, { code: "rate_limit_exceeded", message: OVERSIZED }, "context_too_long"],
  [200, { code: "rate_limit_exceeded", message: "Too many tokens" }, "rate_limited"],
  [200, { code: "slow_down", message: "Wait" }, "rate_limited"],
  [200, { code: 429, message: "Wait" }, "rate_limited"],
  [200, { code: 402, message: "Add credit" }, "insufficient_quota"],
  [402, "Prompt tokens limit exceeded: 270000 > 9000", "insufficient_quota"],
  [429, { code: "credit_balance_exhausted", message: "No" }, "insufficient_quota"],
  [429, { code: "organization_spend_limit_exceeded", message: "No" }, "insufficient_quota"],
  [429, { code: "organization_usage_limit_exceeded", message: "No" }, "insufficient_quota"],
  [200, { code: 502, message: "No upstream" }, "provider_error"],
  [408, "Timeout", "provider_unavailable"],
  [409, "Busy", "provider_unavailable"],
  [400, { code: "content_filter", message: "The prompt was filtered" }, "provider_rejected"],
  [400, "Invalid 'tools[0].function.name': string too long", "provider_rejected"],
])("status %i with %j is %s", (status, said, code) => {
  expect(codeOf(status, said)).toBe(code);
});
