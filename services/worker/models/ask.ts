import type { Addressee, ModelReply, Prompt, Tokens } from "../../../shared/protocols/protocol.ts";
import { misconfiguredTrouble, type Trouble } from "../../../shared/run/backoff.ts";
import type { ReplyEntry, Spend } from "../../../shared/run/entries.ts";
import type { Call, Run } from "../../../shared/run/state.ts";
import { quote } from "../../../shared/text.ts";
import { type Provider, splitModel } from "../../../shared/workflow/provider.ts";
import type { WorkerContext } from "../context.ts";
import { endpointFor, providerFor } from "./endpoint.ts";
import { askRemote } from "./remote.ts";
import { playScript } from "./script.ts";

export interface Question {
  run: Run;
  /** `provider::model`, or a model of the default provider. */
  model: string;
  prompt: Prompt;
  /** The call of an `llm` tool that asks, and its deadline. Without them it is the agent. */
  call?: Call;
  deadline?: number;
}

export type Source = Addressee & Pick<ReplyEntry, "provider">;

export type ModelOutcome = { reply: ModelReply; source: Source; spend: Spend } | { trouble: Trouble };

/** One model call, with no retry. The provider's settings and key are looked up now, not when the run began. */
export async function askModel(context: WorkerContext, question: Question): Promise<ModelOutcome> {
  const { run, prompt } = question;
  const connections = await context.catalog.connections(run.org);
  const asked = splitModel(question.model);
  try {
    const provider = providerFor(context, connections, asked.provider);
    const model = own(provider.aliases, asked.model) ?? asked.model;
    const endpoint = provider.api === "script" ? undefined : endpointFor(context, connections, run.org, provider);
    const hear = question.call || provider.stream === false ? undefined : context.live.hearerOf(run);
    const to: Addressee = { model, api: endpoint?.api ?? "chat", stream: hear && endpoint ? true : provider.stream };

    const { outcome: reply, addressee } = endpoint
      ? await askRemote(endpoint, prompt, to, question.deadline, hear)
      : { outcome: playScript(provider, question, hear), addressee: to };
    // The last tokens must be on their way before the reply is recorded.
    if (hear) await context.live.flush();
    const source: Source = { provider: provider.name, ...addressee };
    if ("finish" in reply) return { reply, source, spend: priced(reply.tokens, provider, model, asked.model) };
    const message = quote(connections.vault.redact(reply.message, endpoint?.secrets));
    return { trouble: { ...reply, message: `Provider "${provider.name}": ${message}` } };
  } catch (error) {
    return { trouble: misconfiguredTrouble(error) };
  }
}

function priced(tokens: Tokens, { prices }: Provider, sent: string, asked: string): Spend {
  const price = own(prices, sent) ?? own(prices, asked);
  return { ...tokens, usd: price ? (tokens.input * price.input + tokens.output * price.output) / 1e6 : null };
}

function own<T>(table: Record<string, T> | undefined, key: string): T | undefined {
  return table && Object.hasOwn(table, key) ? table[key] : undefined;
}
