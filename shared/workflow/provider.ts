import { z } from "zod";
import type { Problem } from "../errors.ts";
import { APIS } from "../protocols/protocol.ts";
import { apiKey, baseUrl, json, modelName, name, timeoutMs } from "./fields.ts";

export const DEFAULT_PROVIDER = "default";
export const DEFAULT_MODEL_TIMEOUT_MS = 600_000;

const scriptedReply = z.union(
  [
    z.string(),
    z.strictObject({
      content: z.string().optional(),
      tool_calls: z.array(z.strictObject({ name: z.string(), arguments: json.optional() })).optional(),
    }),
  ],
  "must be text, or {content?, tool_calls?: [{name, arguments}]}",
);

const price = z.strictObject({
  input: z.number().min(0),
  output: z.number().min(0),
  cached_input: z.number().min(0).optional(),
});

export type Price = z.output<typeof price>;

const perMinute = z.int().min(1).optional().describe("Across all workers. Calls are spread evenly over the minute.");

export const providerSchema = z.strictObject({
  name,
  api: z.enum([...APIS, "script"]).optional(),
  base_url: baseUrl.optional(),
  api_key: apiKey,
  aliases: z.record(modelName, modelName).optional(),
  prices: z.record(modelName, price).optional().describe("USD per million tokens."),
  stream: z
    .boolean()
    .optional()
    .describe("Always ask for streamed replies, or never. By default, only while someone follows the run's events."),
  timeout_ms: timeoutMs.optional().describe("The deadline of one model call, its whole body included."),
  replies: z.array(scriptedReply).min(1).optional().describe("What a script provider plays to each run, in order."),
  native_tools: z.boolean().optional().describe("False if it has no tool calling: calls are then written in the text."),
  context_window: z.int().min(100).optional().describe("In tokens. Near it, an agent's older turns are summarised."),
  requests_per_minute: perMinute,
  tokens_per_minute: perMinute,
});

export type Provider = z.output<typeof providerSchema>;

/** What is wrong with a provider beyond the types of its fields. */
export function checkProvider(provider: Provider): Problem[] {
  const isScript = provider.api === "script";
  const needed = isScript ? "replies" : "base_url";
  const useless = isScript ? (["base_url", "api_key", "stream", "timeout_ms"] as const) : (["replies"] as const);
  const unless = `${isScript ? "when" : "unless"} api is "script"`;
  return [
    ...(provider[needed] ? [] : [{ field: needed, message: `is required ${unless}` }]),
    ...useless
      .filter((field) => field in provider)
      .map((field) => ({ field, message: `has no use ${unless}: remove it` })),
  ];
}

/** `provider::model`, or a bare model of the default provider. */
export function splitModel(reference: string): { provider: string; model: string } {
  const at = reference.indexOf("::");
  if (at < 0) return { provider: DEFAULT_PROVIDER, model: reference };
  return { provider: reference.slice(0, at), model: reference.slice(at + 2) };
}

export function lacksFunctionCalling({ name }: Provider): string {
  return `the provider "${name}" has native_tools: false, so it cannot do function calling: set use_function_calling to false or leave it out, or choose a provider with native tools`;
}

export function checkModel(reference: string, providers: ReadonlyMap<string, Provider>): string | undefined {
  const { provider, model } = splitModel(reference);
  if (!model) return `"${reference}" names no model: write provider::model`;
  if (provider === DEFAULT_PROVIDER || providers.has(provider)) return undefined;
  return `there is no provider "${provider}": create it with POST /providers`;
}
